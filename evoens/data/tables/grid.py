"""A file's table as raw cells in batches, whatever its format."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evoens.data.tables.cells import as_mask
from evoens.data.tables.layout import Layout, is_word
from evoens.data.tables.names import listing, tidy

BATCH_CELLS = 200_000
ROW_WEIGHTS = "row weights"
_TOTAL = re.compile(r"(?i)(grand )?totals?:?")


@dataclass
class Grid:
    names: list[str]
    batches: Iterator[pa.Table]
    header: bool = True
    separator: str | None = None
    notes: list[str] = field(default_factory=list)
    # The last columns, if the file keeps them beside its table, each with what it is.
    aside: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.names = [tidy(name) or unnamed(index) for index, name in enumerate(self.names)]
        last = self.names[len(self.names) - len(self.aside) :]
        self.aside = dict(zip(last, self.aside.values(), strict=True))
        if repeated := [name for name, count in Counter(self.names).items() if count > 1]:
            raise ValueError(
                f"More than one column is called {listing(repeated)}. Rename them, or, if that "
                "row is not the header, set the option header or skip_rows."
            )


def unnamed(index: int) -> str:
    return f"column_{index + 1}"


def is_blank(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    if not pa.types.is_string(column.type):
        return as_mask(column.is_null())
    return ~as_mask(pc.not_equal(pc.utf8_trim_whitespace(column), ""))


def blank_rows(batch: pa.Table) -> np.ndarray:
    # With one column, an empty cell is a record whose value is missing.
    blank = np.full(len(batch), batch.num_columns > 1)
    for column in batch.columns:
        if not blank.any():
            break
        blank &= is_blank(column)
    return blank


def row_batches(rows: Iterable[Sequence[Any]], types: Sequence[pa.DataType]) -> Iterator[pa.Table]:
    rows = iter(rows)
    while batch := list(islice(rows, max(1, BATCH_CELLS // len(types)))):
        columns = zip(zip(*batch, strict=True), types, strict=True)
        yield pa.table({str(i): pa.array(cells, kind) for i, (cells, kind) in enumerate(columns)})


def laid_out_grid(layout: Layout, batches: Iterable[pa.Table], separator: str | None) -> Grid:
    """The grid of a text file or a sheet, where people add rows that are no records."""
    notes = []
    if layout.titles:
        notes.append(f"Skipped above the table: {listing(layout.titles, 3)}.")
    if layout.header is None:
        notes.append("The file has no header, so its columns go by position.")
    names = list(layout.header or [""] * layout.width)
    return Grid(names, _records(batches, notes), layout.header is not None, separator, notes)


def _records(batches: Iterable[pa.Table], notes: list[str]) -> Iterator[pa.Table]:
    last, n_blank = None, 0
    for batch in batches:
        blank = blank_rows(batch)
        n_blank += int(blank.sum())
        if not blank.all():
            if last is not None:
                yield last
            last = batch.filter(~blank) if blank.any() else batch
    if n_blank:
        notes.append(f"Rows skipped because every cell is empty: {n_blank}.")
    if last is not None:
        if _ends_with_totals(last):
            notes.append("Skipped the last row, which holds totals.")
            last = last[:-1]
        yield last


def _ends_with_totals(batch: pa.Table) -> bool:
    cells = [str(column[-1].as_py()).strip() for column in batch.columns]
    words = [index for index, cell in enumerate(cells) if is_word(cell)]
    if len(batch) < 3 or len(words) != 1 or not _TOTAL.fullmatch(cells[words[0]]):
        return False
    column = batch.column(words[0])
    return bool(as_mask(pc.equal(column, column[-1])).sum() == 1)
