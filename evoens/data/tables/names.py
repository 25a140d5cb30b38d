"""Matching names and labels whatever their letter case and spacing."""

import difflib
import re
import unicodedata
from collections.abc import Collection, Sequence


def tidy(text: str) -> str:
    """One spelling for texts that look the same on screen."""
    return unicodedata.normalize("NFC", text).strip().strip("\0\ufeff")


def fold(text: str) -> str:
    """The key under which spellings of one name or label meet."""
    return " ".join(tidy(text).casefold().split())


def listing(texts: Sequence[str], limit: int = 8) -> str:
    shown = ", ".join(repr(text[:60]) for text in texts[:limit])
    return shown if len(texts) <= limit else f"{shown} and {len(texts) - limit} more"


def match_name(wanted: str, names: Sequence[str]) -> str | None:
    if wanted in names:
        return wanted
    key = fold(wanted)
    matches = [name for name in names if fold(name) == key]
    if len(matches) > 1:
        raise ValueError(f"{wanted!r} could be any of {listing(matches)}. Spell it exactly.")
    return matches[0] if matches else None


def suggestion(wanted: str, names: Sequence[str]) -> str:
    by_key = {fold(name): name for name in names}
    close = difflib.get_close_matches(fold(wanted), by_key, n=1)
    return f" Did you mean {by_key[close[0]]!r}?" if close else ""


def find_column(wanted: str | int, names: Sequence[str], aside: Collection[str] = ()) -> str:
    """The column called `wanted`, or at that position: 1 is the first and -1 the last.

    Columns in `aside` have no position.
    """
    if isinstance(wanted, str):
        if (name := match_name(wanted, names)) is not None:
            return name
        if not re.fullmatch(r"\s*-?\d+\s*", wanted):
            raise ValueError(
                f"There is no column {wanted!r}.{suggestion(wanted, names)} The columns are "
                f"{listing(names, 20)}; a position such as 1 (first) or -1 (last) also works."
            )
    position, names = int(wanted), [name for name in names if name not in aside]
    if not 1 <= abs(position) <= len(names):
        raise ValueError(
            f"There is no column {position}: positions run from 1 to {len(names)}, "
            "or from -1 for the last."
        )
    return names[position - 1 if position > 0 else position]
