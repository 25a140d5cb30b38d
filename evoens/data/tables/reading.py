"""Reading a whole table to fit on."""

import json
import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields, replace
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from evoens.data.tables.cells import Cells
from evoens.data.tables.formats import open_grid
from evoens.data.tables.grid import ROW_WEIGHTS, Grid, is_blank, unnamed
from evoens.data.tables.inference import Role, Typed, as_categories, as_numbers, infer_column
from evoens.data.tables.names import find_column
from evoens.data.tables.numbers import find_decimal
from evoens.data.tables.options import ReadOptions
from evoens.data.tables.schema import Column, Schema
from evoens.data.tables.screening import reason_to_drop

Columns = Sequence[str | int]
# In the `attrs` of a frame whose row ids are dropped already: how its file was written, as JSON.
SCHEMA = "evoens.schema"
_ROWS_FOR_THREADS = 20_000  # with fewer, they mostly wait for the interpreter
_TARGET_ROLES: dict[str | None, Role] = {
    None: "target",
    "classification": "classes",
    "regression": "values",
}


@dataclass(frozen=True, eq=False)
class Table:
    """A typed table and what was understood of it. `frame` still holds the `dropped` columns."""

    frame: pd.DataFrame
    schema: Schema
    dropped: dict[str, str]  # column: reason
    notes: tuple[str, ...]
    n_unlabelled: int = 0  # rows left out for want of a target
    weight: str | None = None  # the column of the rows' weights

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
        return self.columns(self.features)

    def columns(self, names: list[str]) -> pd.DataFrame:
        """These columns, as a frame that an estimator takes without screening it again."""
        X = self.frame[names]
        special = tuple(column for column in self.schema.columns if not column.is_plain)
        X.attrs[SCHEMA] = json.dumps(Schema(special, decimal=self.schema.decimal).to_dict())
        return X

    @property
    def y(self) -> pd.Series:
        if self.target is None:
            raise ValueError("The table was read without a target.")
        return self.frame[self.target]


@dataclass(frozen=True)
class Roles:
    """What the user says of a training table's columns."""

    target: str | int | None = None
    categories: Columns = ()
    numbers: Columns = ()
    ignore: Columns = ()
    weight: str | int | None = None
    task: str | None = None


def read_table(path: str | os.PathLike[str], **options: Any) -> Table:
    """Read CSV, TSV, aligned text, Excel, Parquet or ARFF, given `Roles` and `ReadOptions`.

    Columns are given by name or by position (1 is the first, -1 the last). Those in `categories`
    or `numbers` get that type and are never taken for ids. Those in `ignore` stay as written.
    """
    roles, settings = _sorted_out(options)
    # A position says nothing about the header, but a name does, even a year.
    is_name = isinstance(roles.target, str) and not re.fullmatch(r"\s*-?\d{1,3}\s*", roles.target)
    with open_grid(Path(path), settings, [str(roles.target)] if is_name else []) as grid:
        return _understand(grid, roles, settings)


def table_from_frame(frame: pd.DataFrame, **options: Any) -> Table:
    """What `read_table` would give for this frame saved as Parquet."""
    batch = pa.Table.from_pandas(frame, preserve_index=False)
    return _understand(Grid(batch.column_names, iter([batch])), *_sorted_out(options))


def _sorted_out(options: dict[str, Any]) -> tuple[Roles, ReadOptions]:
    roles = {each.name: options.pop(each.name) for each in fields(Roles) if each.name in options}
    return Roles(**roles), ReadOptions(**options)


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


def _understand(grid: Grid, roles: Roles, options: ReadOptions) -> Table:
    raw = _whole_columns(grid, options)
    names, notes = list(raw), grid.notes
    target = None if roles.target is None else find_column(roles.target, names, grid.aside)
    told: dict[str, str] = {}
    for option in ("categories", "numbers", "ignore"):
        listed = getattr(roles, option)
        for column in [listed] if isinstance(listed, str | int) else listed:
            name = find_column(column, names, grid.aside)
            if told.setdefault(name, option) != option:
                raise ValueError(f"Column {name!r} is listed under {told[name]} and {option}.")
    if target is not None and told.get(target) == "ignore":
        raise ValueError(f"The target {target!r} cannot be ignored.")
    aside = {name: why for name, why in grid.aside.items() if name not in (target, *told)}
    weight = next((name for name, why in aside.items() if why == ROW_WEIGHTS), None)
    weight = weight if roles.weight is None else find_column(roles.weight, names, grid.aside)
    told |= {name: "ignore" for name in aside if not raw[name].is_numeric}
    undecided = (raw[name] for name in names if told.get(name, "numbers") == "numbers")
    decimal = options.decimal or find_decimal(undecided, distrust_points=grid.separator == ";")
    if decimal == ",":
        notes.append("Numbers are read with a decimal comma.")

    def typed(name: str, kept: np.ndarray, notes: list[str]) -> Typed:
        cells = raw.pop(name)
        if not kept.all():  # blanked, so that messages still count the file's rows
            blanked = cells.values.take(pa.array(np.arange(len(kept)), mask=~kept))
            cells = replace(cells, values=blanked)
        match told.get(name):
            case "ignore":
                return Column(name, "text"), cells.values.to_pandas()
            case "categories":
                return as_categories(cells, notes, exact=True)
            case "numbers":
                return as_numbers(cells, decimal, notes)
        role = _TARGET_ROLES[roles.task] if name == target else "feature"
        return infer_column(cells, decimal, options.day_first, role, notes)

    # Rows without weight or target are left out, and so have no say in any other column's type.
    columns, values, kept = {}, {}, np.ones(len(raw[names[0]].values), bool)
    n_unlabelled = 0
    for name in dict.fromkeys(filter(None, [weight, target])):
        columns[name], values[name] = typed(name, kept, notes)
        if name == weight and columns[name].kind == "number" and np.any(values[name] != 0):
            kept = values[name] != 0
            notes += [f"Rows left out because their weight is zero: {(~kept).sum()}."] * (
                not kept.all()
            )
        if name == target and (n_unlabelled := int((pd.isna(values[name]) & kept).sum())):
            notes.append(f"Rows left out because {target!r} is missing: {n_unlabelled}.")
            kept = kept & np.asarray(pd.notna(values[name]))
    if not kept.any():
        raise ValueError(f"The target {target!r} has no values.")
    own_notes: dict[str, list[str]] = {name: [] for name in raw}
    with ThreadPoolExecutor(pa.cpu_count() if len(kept) >= _ROWS_FOR_THREADS else 1) as threads:
        found = threads.map(typed, own_notes, repeat(kept), own_notes.values())
        for name, (columns[name], values[name]) in zip(own_notes, found, strict=True):
            notes += own_notes[name]
    columns = {name: columns[name] for name in names}
    frame = pd.DataFrame({name: values.pop(name) for name in names}, copy=False)
    frame = frame if kept.all() else frame[kept].reset_index(drop=True)
    if target is not None:
        frame[target] = _plain_labels(frame[target], columns[target].kind)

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
    return Table(frame, schema, dropped, tuple(notes), n_unlabelled, weight)


def _plain_labels(y: pd.Series, kind: str) -> pd.Series:
    """The target in the plain type that labels come back in."""
    if kind == "number":
        return y.astype("int64") if ((y % 1 == 0) & (y.abs() <= 2**53)).all() else y
    return y if kind == "date" else y.astype(bool if kind == "boolean" else str)
