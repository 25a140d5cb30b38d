"""Types the columns of a DataFrame or an array, by the code that types those of a file."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from evoens.data.tables.cells import Cells
from evoens.data.tables.dates import find_day_first
from evoens.data.tables.inference import converted, infer_column
from evoens.data.tables.numbers import find_decimal
from evoens.data.tables.reading import SCHEMA
from evoens.data.tables.schema import Column, Schema
from evoens.data.tables.screening import may_be_id, reason_to_drop
from evoens.stored import stored

_NUMBER_KINDS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_NUMBER_KINDS |= {"timedelta", "timedelta64"}
_DATE_KINDS = {"datetime", "datetime64", "date", "period"}
_IN_PYTHON = (
    " In Python there are no such options: convert the column, with astype('category'), "
    "pd.to_numeric or pd.to_datetime."
)


@stored
@dataclass(frozen=True)
class Writing:
    """How the training table wrote its cells as text, which later tables may do too."""

    columns: dict[int, Column] = field(default_factory=dict)  # those with a unit, say
    decimal: str | None = None

    def typed(self, values: Any, index: int, name: str, kind: str) -> Any:
        """A column of numbers or dates, read from its text if it has any."""
        if isinstance(values.dtype, pd.CategoricalDtype):
            values = np.asarray(values)
        if values.dtype.kind not in "OUT" or (held := held_kind(values)) not in ("text", "date"):
            return values
        if held == "date":
            return _dates(values)
        column, cells = self.columns.get(index, Column(name, kind)), _cells(name, values)  # type: ignore[arg-type]
        with _explained():
            decimal = find_decimal([cells], self.decimal) if kind == "number" else None
            order = find_day_first(cells, column.day_first) if kind == "date" else None
            return converted(column, cells, decimal, order)


@dataclass(frozen=True)
class TypedTable:
    """A table of numbers, dates and categories. A dropped column is empty."""

    values: pd.DataFrame | np.ndarray
    names: tuple[str, ...]
    writing: Writing = field(default_factory=Writing)
    dropped: dict[str, str] = field(default_factory=dict)  # column: reason
    spellings: dict[int, list[str]] = field(default_factory=dict)  # that are no label themselves
    memo: dict[Any, Any] = field(default_factory=dict)  # for work on its columns

    @classmethod
    def of(cls, table: pd.DataFrame | np.ndarray, names: tuple[str, ...]) -> TypedTable:
        if isinstance(table, np.ndarray) and table.dtype.kind in "biuf":
            return cls(table, names)
        frame = pd.DataFrame(table, copy=False).set_axis(range(len(names)), axis=1)
        read_as, frame.attrs = getattr(table, "attrs", {}).get(SCHEMA), {}
        frame = frame.reset_index(drop=True)
        kinds = [
            "number" if dtype.kind in "iuf" else held_kind(frame[index])
            for index, dtype in enumerate(frame.dtypes)
        ]
        columns = [Column(*pair) for pair in zip(names, kinds, strict=True)]  # type: ignore[arg-type]
        texts = {
            at: _cells(names[at], frame[at]) for at, kind in enumerate(kinds) if kind == "text"
        }
        with _explained():
            decimal = find_decimal(texts.values())
            for index, cells in texts.items():
                columns[index], frame[index] = infer_column(cells, decimal, None, "feature", [])
        dropped, spellings = {}, {}
        for index, cells in texts.items():
            if labels := columns[index].categories:
                spellings[index] = sorted(
                    {*cells.values.drop_null().unique().to_pylist()} - {*labels}
                )
        for index, column in enumerate(columns):
            if kinds[index] == "date":
                frame[index] = _dates(frame[index])
            elif not read_as and may_be_id(column):
                reason = reason_to_drop(column, frame[index], True, [])
                if reason and reason not in ("empty", "constant"):
                    dropped[column.name], frame[index] = reason, np.nan
        if read_as:
            schema = Schema.from_dict(json.loads(read_as))
            in_file = dict(zip(schema.names, schema.columns, strict=True))
            columns = [in_file.get(column.name, column) for column in columns]
            decimal = decimal or schema.decimal
        special = {index: column for index, column in enumerate(columns) if not column.is_plain}
        return cls(frame, names, Writing(special, decimal), dropped, spellings)

    def rows(self, kept: np.ndarray) -> TypedTable:
        return self if kept.all() else replace(self, values=self.values[kept], memo={})


def held_kind(column: Any) -> str:
    """What its type says that it holds. "text" may yet prove to be any of the others."""
    found = pd.api.types.infer_dtype(column, skipna=True)
    if found == "complex":
        raise ValueError("Complex data not supported.")
    if found in _NUMBER_KINDS or column.dtype.kind == "m":
        return "number"
    if found in _DATE_KINDS:
        return "date"
    return {"boolean": "boolean", "categorical": "category"}.get(found, "text")


def label_text(value: Any) -> str:
    """A cell as text. 3 and 3.0 are both "3", as gaps turn integers into floats."""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return str(value)


def factorized(column: Any) -> tuple[np.ndarray, list[str | None]]:
    """Codes into a list of texts; code -1, the last text, is a missing cell."""
    try:
        codes, values = pd.factorize(column)
    except TypeError as error:
        raise TypeError(
            f"Each cell of the X argument must be a string, a number or a date ({error})."
        ) from error
    return codes, [*(label_text(value) for value in values.tolist()), None]


def _cells(name: str, column: Any) -> Cells:
    if pd.api.types.infer_dtype(column, skipna=True) == "string":
        text = pa.table({name: pa.array(column, from_pandas=True)}).column(0)
        return Cells(name, text.combine_chunks().cast(pa.string()))
    codes, texts = factorized(column)
    return Cells(name, pa.array(texts, pa.string()).take(codes % len(texts)))


def _dates(column: Any) -> Any:
    """A period counts as its start."""
    if pd.api.types.infer_dtype(column, skipna=True) != "period":
        return column
    return pd.Series(pd.PeriodIndex(column).to_timestamp())


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{error}{_IN_PYTHON * ('option' in str(error))}") from error
