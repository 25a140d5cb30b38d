"""Reading a table of any length with the types of the training table."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

from evoens.data.tables.cells import Cells
from evoens.data.tables.dates import find_day_first
from evoens.data.tables.formats import open_grid
from evoens.data.tables.grid import Grid, is_blank
from evoens.data.tables.inference import converted
from evoens.data.tables.names import find_column, listing, match_name, suggestion
from evoens.data.tables.numbers import find_decimal
from evoens.data.tables.options import ReadOptions
from evoens.data.tables.schema import Column, Schema

CHUNK_CELLS = 1_000_000


class Chunk(NamedTuple):
    frame: pd.DataFrame  # indexed by row number in the file, from 0
    ids: pd.Series | None


class TableStream:
    """The rows of a file in order, as chunks with the names and types of `schema`.

    Only `columns` are needed (by default all but the target). `id_column` comes through as
    written. `options` are those of `ReadOptions`. `notes` is complete after the last chunk.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        schema: Schema,
        columns: Sequence[str] | None = None,
        *,
        id_column: str | int | None = None,
        chunk_rows: int | None = None,
        **options: Any,
    ) -> None:
        if chunk_rows is not None and chunk_rows < 1:
            raise ValueError(f"chunk_rows must be 1 or more, not {chunk_rows}.")
        if columns is None:
            columns = [name for name in schema.names if name not in (schema.target, *schema.aside)]
        by_name = dict(zip(schema.names, schema.columns, strict=True))
        self.columns = [by_name[find_column(name, schema.names)] for name in columns]
        self.path, self.schema = Path(path), schema
        self.id_column, self.chunk_rows = id_column, chunk_rows
        self.options = ReadOptions(**options)
        self.notes: list[str] = []

    def __iter__(self) -> Iterator[Chunk]:
        missing = (*self.schema.missing, *self.options.missing)
        self._day_first: dict[str, bool | None] = {}
        self._unseen: dict[str, list[str]] = {}
        with open_grid(self.path, self.options, [column.name for column in self.columns]) as grid:
            self.notes = grid.notes
            start, decimal = 0, self.options.decimal
            chunk_rows = self.chunk_rows or max(1, CHUNK_CELLS // len(grid.names))
            for batch in _even_batches(grid.batches, chunk_rows):
                if start == 0:
                    positions = self._positions(grid, batch)
                    id_name = self._id_name(grid)
                cells = [
                    Cells(column.name, batch.column(position).combine_chunks(), start + 1, missing)
                    for column, position in zip(self.columns, positions, strict=True)
                ]
                pairs = list(zip(self.columns, cells, strict=True))
                if start == 0 and decimal is None:
                    decimal = self._decimal(grid, [c for kept, c in pairs if kept.kind == "number"])
                frame = pd.DataFrame(
                    {column.name: self._convert(column, c, decimal) for column, c in pairs},
                    index=pd.RangeIndex(len(batch)),
                )
                frame.index += start
                ids = None
                if id_name is not None:
                    written = batch.column(grid.names.index(id_name)).combine_chunks()
                    text = Cells(id_name, written).text().fill_null("")
                    ids = text.to_pandas().set_axis(frame.index).rename(id_name)
                yield Chunk(frame, ids)
                start += len(batch)
            if start == 0:
                raise ValueError("The table has no data rows.")
        for name, labels in self._unseen.items():
            self.notes.append(f"Column {name!r} has labels new to the model: {listing(labels)}.")

    def _decimal(self, grid: Grid, numbers: list[Cells]) -> str | None:
        saved_alike = grid.separator == self.schema.separator
        return find_decimal(
            numbers,
            usual=self.schema.decimal if saved_alike else None,
            distrust_points=grid.separator == ";" or self.schema.decimal == ",",
        )

    def _id_name(self, grid: Grid) -> str | None:
        wanted = self.id_column
        return None if wanted is None else find_column(wanted, grid.names, grid.aside)

    def _positions(self, grid: Grid, first: pa.Table) -> list[int]:
        """Where each needed column is in this file."""
        wanted = [column.name for column in self.columns]
        if grid.header:
            # A name that the training table has exactly cannot stand in for another.
            spare = sorted(set(grid.names) - set(self.schema.names))
            found = [name if name in grid.names else match_name(name, spare) for name in wanted]
            absent = [name for name, match in zip(wanted, found, strict=True) if match is None]
            if not absent and len(set(found)) == len(found):
                return [grid.names.index(str(name)) for name in found]
            if self.schema.header:
                absent = absent or [name for name in wanted if name not in grid.names]
                raise ValueError(
                    f"The model needs the column {listing(absent)}, but the file has "
                    f"{listing(grid.names, 20)}.{suggestion(absent[0], spare)} If these are not "
                    "its column names, set the option header, separator or skip_rows."
                )
            labels = {label for column in self.columns for label in column.categories}
            if self.options.header is None and labels.intersection(grid.names):
                raise ValueError(
                    f"The first row ({listing(grid.names, 4)}) could be a header or a record. "
                    "Set the option header to true or false."
                )
            self.notes.append(
                f"The training file had no header, so {listing(grid.names, 3)} go by position."
            )
        names = [name for name in self.schema.names if name not in self.schema.aside]
        target, width = self.schema.target, len(grid.names) - len(grid.aside)
        ends_blank = is_blank(first.columns[width - 1]).all()
        if width == len(names) + 1 and ends_blank:
            width -= 1
        elif width == len(names) and ends_blank and target not in (None, names[-1]):
            raise ValueError(
                "The last column is empty, so it is unclear whether the file holds the target. "
                f"Add a header with the names {listing(names)}."
            )
        if width == len(names) - 1 and target not in wanted:
            names = [name for name in names if name != target]
        if width != len(names):
            raise ValueError(
                f"Columns go by position here, but the file has {width} and the training file "
                f"had {len(self.schema.names)}, counting the target. Give the same columns, with "
                f"or without the target, or a header with the names {listing(wanted)}."
            )
        return [names.index(name) for name in wanted]

    def _convert(self, column: Column, cells: Cells, decimal: str | None) -> Any:
        # Once settled, the order of day and month holds for the whole file.
        order = self._day_first.get(column.name, self.options.day_first)
        if column.kind == "date" and order is None:
            order = self._day_first[column.name] = find_day_first(cells, column.day_first)
        values = converted(column, cells, decimal, order)
        if column.categories and (new := list(values.categories[len(column.categories) :])):
            self._unseen.setdefault(column.name, new)
        return values


def _even_batches(batches: Iterable[pa.Table], rows: int) -> Iterator[pa.Table]:
    pending = None
    for batch in batches:
        pending = batch if pending is None else pa.concat_tables([pending, batch])
        while len(pending) >= rows:
            yield pending[:rows]
            pending = pending[rows:]
    if pending is not None and len(pending):
        yield pending
