"""One message for every misspelt name."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches


def unknown_name(kind: str, name: object, known: Iterable[str]) -> ValueError:
    known = list(known)
    close = get_close_matches(str(name), known, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    choices = ", ".join(known[:24]) + (", ..." if len(known) > 24 else "")
    return ValueError(f"Unknown {kind} {name!r}.{hint} Choose from: {choices}.")


def look_up[T](kind: str, name: str, table: Mapping[str, T]) -> T:
    if name not in table:
        raise unknown_name(kind, name, table)
    return table[name]
