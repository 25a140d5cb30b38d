"""The values in a workbook's cells. pandas would hide their formulas and number formats."""

import datetime
import io
import warnings
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any
from xml.etree import ElementTree

import pandas as pd
import xlrd
from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.numbers import is_timedelta_format
from openpyxl.utils.cell import coordinate_to_tuple, rows_from_range
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel, to_excel

_Rows = list[list[Any]]


@dataclass(frozen=True)
class Uncalculated:
    """A formula whose result is not in the file."""

    address: str


def read_sheets(path: Path) -> dict[str, pd.DataFrame]:
    """Each sheet's cells from A1 on, as Python values. An empty cell or an error is ""."""
    read = _xlsx_sheets if xlrd.inspect_format(path) == "xlsx" else _xls_sheets
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
        return {name: _rectangle(rows) for name, rows in read(path)}


def _rectangle(rows: _Rows) -> pd.DataFrame:
    """Formatting alone can stretch a sheet far beyond its values."""
    for row in rows:
        while row and row[-1] == "":
            row.pop()
    while rows and not rows[-1]:
        rows.pop()
    width = max(map(len, rows), default=0)
    return pd.DataFrame([row + [""] * (width - len(row)) for row in rows], dtype=object)


def _plain(value: Any, number_format: str, epoch: datetime.datetime) -> Any:
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if type(value) is datetime.date:
        return datetime.datetime.combine(value, datetime.time())
    # From 24 hours on, a duration in a format such as h:mm passes for one of the first dates.
    if type(value) is datetime.datetime and value.year < 1910 and "y" not in number_format.lower():
        return from_excel(to_excel(value, epoch), timedelta=True)
    return value


def _xlsx_sheets(path: Path) -> Iterator[tuple[str, _Rows]]:
    def value(cell: Any) -> Any:
        if cell.value is None or cell.data_type == "e":
            return ""
        return _plain(cell.value, cell.number_format if cell.data_type == "d" else "", book.epoch)

    with path.open("rb") as file:  # given a path, openpyxl would judge by its ending
        reader = ExcelReader(file, read_only=True, data_only=True, keep_links=False)
        reader.read()
        with closing(reader.wb) as book:
            parts = {sheet.name: link.target for sheet, link in reader.parser.find_sheets()}
            # openpyxl reports this flag as set wherever the file leaves it out.
            settings = ElementTree.XML(reader.archive.read(reader.parser.workbook_part_name))
            flags = {calc.get("fullCalcOnLoad") for calc in settings.iterfind("{*}calcPr")}
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # some programs save a wrong size
                rows = [[value(cell) for cell in row] for row in sheet.rows]
                with reader.archive.open(parts[sheet.title]) as xml:
                    for address in _uncalculated(xml, bool(flags & {"1", "true"})):
                        row, column = coordinate_to_tuple(address)
                        rows += [[] for _ in range(row - len(rows))]
                        rows[row - 1] += [""] * (column - len(rows[row - 1]))
                        rows[row - 1][column - 1] = Uncalculated(address)
                yield sheet.title, rows


def _uncalculated(xml: IO[bytes], awaits_calculation: bool) -> Iterator[str]:
    """The addresses of formulas without a result, which openpyxl cannot tell from empty cells."""
    results = {}
    for _, row in ElementTree.iterparse(xml):
        if row.tag.endswith("}row"):
            space = row.tag.removesuffix("row")
            for cell in row:
                if (formula := cell.find(f"{space}f")) is not None:
                    result = cell.findtext(f"{space}v")
                    span = formula.get("ref") if formula.get("t") == "array" else cell.get("r")
                    results[span] = result if cell.get("t") == "str" else result or None
            row.clear()
    # XlsxWriter saves 0 for every result, and asks the next program to calculate.
    are_stand_ins = awaits_calculation and {*results.values()} <= {"0", None}
    for span, result in results.items():
        if span and (result is None or are_stand_ins):
            for addresses in rows_from_range(span):
                yield from addresses


def _xls_sheets(path: Path) -> Iterator[tuple[str, _Rows]]:
    def value(cell: xlrd.sheet.Cell) -> Any:
        if cell.ctype == xlrd.XL_CELL_DATE:
            shown = book.format_map[book.xf_list[cell.xf_index].format_key].format_str or "y"
            try:
                return _plain(
                    from_excel(cell.value, epoch, is_timedelta_format(shown)), shown, epoch
                )
            except OverflowError, ValueError:  # too large for a date
                pass
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return bool(cell.value)
        return "" if cell.ctype == xlrd.XL_CELL_ERROR else _plain(cell.value, "", epoch)

    # xlrd would print its warnings among the predictions.
    book = xlrd.open_workbook(path, formatting_info=True, logfile=io.StringIO())
    epoch = MAC_EPOCH if book.datemode else WINDOWS_EPOCH
    for sheet in book.sheets():
        yield sheet.name, [[value(cell) for cell in row] for row in sheet.get_rows()]
