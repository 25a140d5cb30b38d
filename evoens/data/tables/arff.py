"""ARFF as Weka reads it. Python's libraries lack its dates, weights, tabs and comments."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from evoens.data.tables.cells import AsWritten
from evoens.data.tables.delimited import open_text
from evoens.data.tables.grid import ROW_WEIGHTS, Grid, row_batches
from evoens.data.tables.names import listing
from evoens.data.tables.options import ReadOptions

_EMPTY = r"(?:^|(?<=,))(?=\s*(?:,|%|$))"
_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
# Any % outside quotes starts a comment in Weka, but other programs write 50% and a%20b bare.
_TOKENS = [
    re.compile(rf"""[^\s,{{}}%'"][^\s,{{}}{stop}]*|{_QUOTED}|{_EMPTY}|%.*|[^\s,]""", re.ASCII)
    for stop in ("", "%")
]
_ESCAPE = re.compile(r"""\\([\\'"%tnr]|[0-7]{3}|u[0-9a-fA-F]{4})""")


class _Attribute(NamedTuple):
    name: str
    type: pa.DataType
    convert: Callable[[str], Any]
    omitted: Any  # its value where a sparse row leaves it out


def read_arff(path: Path, options: ReadOptions, known: Collection[str]) -> Grid:
    def lines(after: int = 0) -> Iterator[tuple[int, str]]:
        with open_text(path, options.encoding) as text:
            for number, line in enumerate(text, 1):
                if number > after and (line := line.strip()) and not line.startswith("%"):
                    yield number, line

    attributes, data_line = _read_header(lines())
    names, types = [a.name for a in attributes], [a.type for a in attributes]
    record = partial(_parse, partial(_record, attributes))
    rows = (record(*line) for line in lines(data_line))
    # Any row may be the first with a weight. The brace of a sparse row comes first in its line.
    if all(record(*line)[-1] == 1 for line in lines(data_line) if "{" in line[1][1:]):
        return Grid(names, row_batches((row[:-1] for row in rows), types))
    name = "instance_weight"
    while name in names:
        name += "_"
    return Grid(
        [*names, name],
        row_batches(rows, [*types, pa.float64()]),
        notes=[f"The weights of the rows are in the column {name!r}."],
        aside={name: ROW_WEIGHTS},
    )


def _parse[Parsed](parse: Callable[[list[str]], Parsed], number: int, line: str) -> Parsed:
    for pattern in _TOKENS:
        tokens = pattern.findall(line)
        if tokens and tokens[-1].startswith("%"):
            tokens.pop()
        try:
            return parse(tokens)
        except ValueError as error:
            if pattern is _TOKENS[0]:
                problem = "opens a quote and never closes it." if {"'", '"'} & {*tokens} else error
    raise ValueError(f"Line {number} ({line[:60]!r}) {problem}")


def _unquote(token: str) -> str:
    if token[0] not in "'\"":
        return token
    if len(token) == 1:
        raise ValueError("opens a quote.")
    return _ESCAPE.sub(
        lambda found: "%" if found[1] == "%" else found[0].encode().decode("unicode_escape"),
        token[1:-1],
    )


def _read_header(lines: Iterator[tuple[int, str]]) -> tuple[list[_Attribute], int]:
    """The attributes, and the number of the line that says @data."""
    attributes: list[_Attribute] = []
    for number, line in lines:
        if line.lower().startswith("@attribute"):
            attributes.append(_parse(_attribute, number, line))
        elif re.match(r"(?i)@data\W*(%|$)", line) and attributes:
            return attributes, number
    raise ValueError(
        "This is damaged or no ARFF: it lacks @attribute lines followed by @data. "
        "If it is a plain table, rename it to end in .csv."
    )


def _attribute(tokens: list[str]) -> _Attribute:
    words = [_unquote(token) for token in tokens[1:] if token]
    name, kind, *rest = words if len(words) > 1 else ("", "")
    match kind.lower():
        case "numeric" | "real" | "integer":  # Weka does not round an "integer"
            return _Attribute(name, pa.float64(), float, 0.0)
        case "string":
            return _Attribute(name, pa.string(), str, "0")
        case "date":
            pattern = re.split("[%{]", " ".join(rest))[0].strip()
            return _Attribute(name, AsWritten(pattern) if pattern else pa.string(), str, None)
        case "{" if "}" in rest:
            labels = {label: label for label in rest[: rest.index("}")]}
            nominal = pa.dictionary(pa.int32(), pa.string())
            return _Attribute(name, nominal, labels.__getitem__, next(iter(labels), None))
        case "relational":
            raise ValueError("declares a table inside the table. Save one row for each record.")
    raise ValueError(
        "needs a name, in quotes if it has spaces, and then numeric, string, date or {labels}."
    )


def _record(attributes: Sequence[_Attribute], tokens: list[str]) -> list[Any]:
    """A row's values, and its weight last."""
    weight = 1.0
    if len(tokens) > 3 and (tokens[-3], tokens[-1]) == ("{", "}"):
        weight, tokens = _value(_WEIGHT, tokens[-2]), tokens[:-3]
    if tokens[0] == "{":
        return [*_sparse_values(attributes, [*filter(None, tokens)]), weight]
    # To Weka a run of commas is one separator; other programs leave a missing value empty.
    cells = tokens if len(tokens) == len(attributes) else [*filter(None, tokens)]
    if len(cells) != len(attributes):
        raise ValueError(
            f"has {len(tokens)} values, but there are {len(attributes)} attributes. "
            "Correct or remove the row, and quote values that hold spaces or commas."
        )
    return [*map(_value, attributes, cells, strict=True), weight]


def _sparse_values(attributes: Sequence[_Attribute], tokens: list[str]) -> list[Any]:
    if tokens[-1] != "}" or len(tokens) % 2:
        raise ValueError("is no sparse row such as {0 1.5, 3 yes}.")
    values = [attribute.omitted for attribute in attributes]
    for index, token in zip(tokens[1:-1:2], tokens[2:-1:2], strict=True):
        if not index.isdecimal() or int(index) >= len(values):
            raise ValueError(f"has the index {index}, but they run from 0 to {len(values) - 1}.")
        values[int(index)] = _value(attributes[int(index)], token)
    return values


def _value(attribute: _Attribute, token: str) -> Any:
    if token in ("?", ""):
        return None
    try:
        return attribute.convert(_unquote(token))
    except (KeyError, ValueError) as error:
        expected = "one of its declared labels" if isinstance(error, KeyError) else "a number"
        raise ValueError(
            f"has {listing([token])} for {attribute.name!r}, which is not {expected}. "
            "Correct it, or write ? for a missing value."
        ) from None


_WEIGHT = _Attribute("weight", pa.float64(), float, 1.0)
