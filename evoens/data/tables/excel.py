"""The table in an Excel workbook."""

import datetime
import re
import struct
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import xlrd

from evoens.data.tables.cells import MISSING_VALUE, AsWritten, clock_text
from evoens.data.tables.grid import Grid, blank_rows, laid_out_grid
from evoens.data.tables.layout import SAMPLE_ROWS, find_layout
from evoens.data.tables.names import find_column, fold, listing
from evoens.data.tables.options import ReadOptions
from evoens.data.tables.workbooks import Uncalculated, read_sheets

_UNCALCULATED = (
    "cell {} holds a formula whose result is not saved in the file. "
    "Open the workbook in a spreadsheet program, recalculate it and save it."
)


def read_excel(path: Path, options: ReadOptions, known: Collection[str]) -> Grid:
    try:
        sheets = read_sheets(path)
    except (LookupError, ValueError, struct.error, xlrd.XLRDError) as error:
        raise ValueError(
            "This is damaged, or no Excel workbook. If it is text, rename it to end in .csv. "
            "If it has a password, save it without."
        ) from error
    name = _choose_sheet(sheets, options.sheet, known)
    sheet = sheets[name]
    sheet = sheet.loc[:, (sheet != "").any().cummax()]  # a table need not start in column A
    text = sheet.map(_text)
    sample = text.head(SAMPLE_ROWS + (options.skip_rows or 0)).to_numpy().tolist()
    layout = find_layout(sample, options, known)
    start = layout.first_data_row
    if layout.header and (fault := _fault(sheet.iloc[start - 1])):
        raise ValueError(f"In the header, {fault}")
    written = pa.table({str(key): pa.array(text[key].iloc[start:], pa.string()) for key in text})
    grid = laid_out_grid(layout, [written], None)
    # Only the records decide a column's type: a row of totals has a label, and often formulas.
    records = sheet.iloc[start:][~blank_rows(written)].head(sum(map(len, grid.batches)))
    marks = {*MISSING_VALUE, *options.missing}
    grid.batches = iter([pa.table({str(key): _column(records[key], marks) for key in records})])
    if options.sheet is None and sum(not sheet.empty for sheet in sheets.values()) > 1:
        grid.notes.append(
            f"Read the sheet {name!r} of {listing(list(sheets))}. The option sheet picks another."
        )
    return grid


def _choose_sheet(
    sheets: dict[str, pd.DataFrame], wanted: str | int | None, known: Collection[str]
) -> str:
    if wanted is not None:
        try:
            return find_column(wanted, list(sheets))
        except ValueError:
            raise ValueError(f"There is no sheet {wanted!r} in {listing(list(sheets))}.") from None

    def names_found(name: str) -> int:
        rows = sheets[name].head(20).to_numpy()
        return max((len(keys & {fold(str(cell)) for cell in row}) for row in rows), default=0)

    keys = set(map(fold, known))
    return max(sheets, key=lambda name: (names_found(name), sheets[name].size))


def _text(value: Any) -> str:
    if isinstance(value, Uncalculated):
        return "?"
    return clock_text(value) if isinstance(value, datetime.timedelta) else str(value)


def _unmistakable(number: float) -> str:
    return re.sub(r"\.\d{3}$", r"\g<0>0", str(number))


def _fault(cells: pd.Series) -> str:
    addresses = (cell.address for cell in cells if isinstance(cell, Uncalculated))
    return next(map(_UNCALCULATED.format, addresses), "")


def _column(cells: pd.Series, marks: Collection[str]) -> pa.Array:
    values: list[Any] = [
        None if isinstance(cell, str) and cell.strip().lower() in marks else cell for cell in cells
    ]
    kinds = {type(value) for value in values if value is not None}
    # Beside whole numbers a mark such as None may be a label, which only the text can show.
    is_whole = kinds == {int} and values.count(None) == (cells == "").sum()
    if is_whole and all(abs(value or 0) < 2**63 for value in values):
        return pa.array(values, pa.int64())
    if is_whole or kinds - {int} == {float}:
        return pa.array([None if value is None else float(value) for value in values])
    if kinds == {datetime.datetime}:
        has_fractions = any(value and value.microsecond for value in values)
        return pa.array(values, pa.timestamp("us" if has_fractions else "s"))
    if kinds == {datetime.timedelta}:
        return pa.array(values)
    if kinds == {bool, int} and {*values} <= {0, 1, None}:
        cells = cells.map(lambda cell: cell if isinstance(cell, str) else bool(cell))
    texts = (value for value in values if isinstance(value, str))
    if float in kinds and all(re.fullmatch(r"[-+\d.,'\s]+", text) for text in texts):
        # Among numbers typed as text, a decimal comma must not turn a true 1.234 into 1234.
        cells = cells.map(lambda cell: _unmistakable(cell) if isinstance(cell, float) else cell)
    kind = AsWritten(fault=_fault(cells)) if Uncalculated in kinds else pa.string()
    return pa.array([_text(cell) or None for cell in cells], kind)
