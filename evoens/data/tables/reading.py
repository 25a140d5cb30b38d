"""Reading a whole table to fit on."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from evoens.data.tables.cells import Cells
from evoens.data.tables.formats import open_grid
from evoens.data.tables.grid import Grid, is_blank, unnamed
from evoens.data.tables.inference import as_categories, as_numbers, infer_column
from evoens.data.tables.names import find_column
from evoens.data.tables.numbers import find_decimal
from evoens.data.tables.options import ReadOptions
from evoens.data.tables.schema import Column, Schema
from evoens.data.tables.screening import reason_to_drop

Columns = Sequence[str | int]


@dataclass(frozen=True, eq=False)
class Table:
    """A typed table and what was understood of it. `frame` still holds the `dropped` columns."""

    frame: pd.DataFrame
    schema: Schema
    dropped: dict[str, str]  # column: reason
    notes: tuple[str, ...]

    @property
    def target(self) -> str | None:
        return self.schema.target

    @property
    def n_rows(self) -> int:
        return len(self.frame)

    @property
    def kinds(self) -> dict[str, str]:
        return {column.name: column.kind for column in self.schema.columns}

    @property
    def features(self) -> list[str]:
        return [name for name in self.kinds if name != self.target and name not in self.dropped]

    @property
    def X(self) -> pd.DataFrame:
        return self.frame[self.features]

    @property
    def y(self) -> pd.Series:
        if self.target is None:
            raise ValueError("The table was read without a target.")
        return self.frame[self.target]


def read_table(
    path: str | os.PathLike[str],
    *,
    target: str | int | None = None,
    categories: Columns = (),
    numbers: Columns = (),
    ignore: Columns = (),
    **options: Any,
) -> Table:
    """Read CSV, TSV, aligned text, Excel, Parquet or ARFF; `options` are those of `ReadOptions`.

    Columns are given by name or by position (1 is the first, -1 the last). Those in `categories`
    or `numbers` get that type and are never taken for ids. Those in `ignore` stay as written.
    """
    settings = ReadOptions(**options)
    # A position says nothing about the header, but a name does, even a year.
    is_name = isinstance(target, str) and not re.fullmatch(r"\s*-?\d{1,3}\s*", target)
    with open_grid(Path(path), settings, [str(target)] if is_name else []) as grid:
        return _understand(grid, settings, target, categories, numbers, ignore)


def table_from_frame(
    frame: pd.DataFrame,
    *,
    target: str | int | None = None,
    categories: Columns = (),
    numbers: Columns = (),
    ignore: Columns = (),
    **options: Any,
) -> Table:
    """What `read_table` would give for this frame saved as Parquet."""
    batch = pa.Table.from_pandas(frame, preserve_index=False)
    grid = Grid(batch.column_names, iter([batch]))
    return _understand(grid, ReadOptions(**options), target, categories, numbers, ignore)


def _whole_columns(grid: Grid, options: ReadOptions) -> dict[str, Cells]:
    batches = [batch for batch in grid.batches if len(batch)]
    if not batches:
        raise ValueError("The table has no data rows.")
    columns = dict(zip(grid.names, pa.concat_tables(batches).columns, strict=True))
    # A separator at the end of each line adds a column with neither name nor values.
    for index, name in reversed(list(enumerate(grid.names))):
        if index == 0 or name != unnamed(index) or not is_blank(columns[name]).all():
            break
        del columns[name]
    batches.clear()
    return {
        name: Cells(name, columns.pop(name).combine_chunks(), missing=options.missing)
        for name in list(columns)
    }


def _understand(
    grid: Grid,
    options: ReadOptions,
    wanted: str | int | None,
    categories: Columns,
    numbers: Columns,
    ignore: Columns,
) -> Table:
    raw = _whole_columns(grid, options)
    names, notes = list(raw), grid.notes
    target = None if wanted is None else find_column(wanted, names, grid.aside)
    told: dict[str, str] = {}
    for option, listed in {"categories": categories, "numbers": numbers, "ignore": ignore}.items():
        for column in [listed] if isinstance(listed, str | int) else listed:
            name = find_column(column, names, grid.aside)
            if told.setdefault(name, option) != option:
                raise ValueError(f"Column {name!r} is listed under {told[name]} and {option}.")
    if target is not None and told.get(target) == "ignore":
        raise ValueError(f"The target {target!r} cannot be ignored.")
    aside = {name: why for name, why in grid.aside.items() if name not in (target, *told)}
    told |= {name: "ignore" for name in aside if not raw[name].is_numeric}
    undecided = (raw[name] for name in names if told.get(name, "numbers") == "numbers")
    decimal = options.decimal or find_decimal(undecided, distrust_points=grid.separator == ";")
    if decimal == ",":
        notes.append("Numbers are read with a decimal comma.")

    columns, values = {}, {}
    for name in names:
        cells = raw.pop(name)
        match told.get(name):
            case "ignore":
                typed = Column(name, "text"), cells.values.to_pandas()
            case "categories":
                typed = as_categories(cells, notes, exact=True)
            case "numbers":
                typed = as_numbers(cells, decimal, notes)
            case _:
                typed = infer_column(cells, decimal, options.day_first, name == target, notes)
        columns[name], values[name] = typed
    frame = pd.DataFrame(values)
    if target is not None:
        frame = _labelled_rows(frame, columns[target], notes)

    dropped = {name: "ignored" for name in names if told.get(name) == "ignore"} | aside
    for name in names:
        is_open = name != target and name not in told and name not in aside
        if is_open and (reason := reason_to_drop(columns[name], frame[name], grid.header, notes)):
            dropped[name] = reason
            columns[name] = replace(columns[name], categories=())  # no ids in a saved model
    schema = Schema(
        tuple(columns.values()), target, grid.header, grid.separator, decimal, (*options.missing,)
    )
    schema = replace(schema, aside=tuple(name for name in grid.aside if name in dropped))
    return Table(frame, schema, dropped, tuple(notes))


def _labelled_rows(frame: pd.DataFrame, target: Column, notes: list[str]) -> pd.DataFrame:
    """The rows that have a target, with the target in the plain type that labels come back in."""
    labelled = frame[target.name].notna()
    if not labelled.any():
        raise ValueError(f"The target {target.name!r} has no values.")
    if not labelled.all():
        notes.append(f"Rows left out because {target.name!r} is missing: {(~labelled).sum()}.")
        frame = frame[labelled].reset_index(drop=True)
    y = frame[target.name]
    if target.kind == "number":
        if ((y % 1 == 0) & (y.abs() <= 2**53)).all():
            frame[target.name] = y.astype("int64")
    elif target.kind != "date":
        frame[target.name] = y.astype(bool if target.kind == "boolean" else str)
    return frame
