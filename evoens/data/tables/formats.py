"""Opening a table by its file type."""

import csv
import datetime
import re
import warnings
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import arff
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import xlrd

from evoens.data.tables.delimited import COMPRESSIONS, open_text, read_delimited
from evoens.data.tables.grid import BATCH_CELLS, Grid, laid_out_grid, row_batches
from evoens.data.tables.layout import SAMPLE_ROWS, find_layout
from evoens.data.tables.names import find_column, fold, listing
from evoens.data.tables.options import ReadOptions

_DAMAGED = (
    arff.ArffException,
    csv.Error,
    pa.ArrowInvalid,
    ParseError,
    xlrd.XLRDError,
    xlrd.compdoc.CompDocError,
    zipfile.BadZipFile,
)


@contextmanager
def open_grid(path: Path, options: ReadOptions, known: Collection[str]) -> Iterator[Grid]:
    """The file's cells. Whatever goes wrong while they are in use is told with the file's name."""
    if not path.is_file():
        if path.exists():
            raise OSError(f"{str(path)!r} is a folder or a pipe. Give the path of a saved table.")
        raise FileNotFoundError(f"There is no file {str(path)!r}.")
    unpacked = path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path
    if unpacked.suffix.lower() in (".json", ".jsonl", ".numbers", ".ods", ".xlsb", ".xz", ".zip"):
        raise ValueError(f"{path.name!r}: save the table as CSV, Excel (.xlsx), Parquet or ARFF.")
    read = _READERS.get(unpacked.suffix.lower(), read_delimited)
    try:
        yield read(path, options, known)
    except UnicodeError as error:
        raise ValueError(
            f"{path.name!r} is not {options.encoding} text. Set the option encoding (Western "
            "Windows saves 'cp1252', Excel's Unicode Text is 'utf-16'), or save it as UTF-8."
        ) from error
    except _DAMAGED as error:
        raise ValueError(
            f"{path.name!r} is damaged, or is not what its name says: {str(error)[:200]!r}"
        ) from error
    except (ValueError, OSError) as error:
        kind = OSError if isinstance(error, OSError) else ValueError
        raise kind(f"{path.name!r}: {error}") from error


def _read_parquet(path: Path, options: ReadOptions, known: Collection[str]) -> Grid:
    def batches() -> Iterator[pa.Table]:
        with pyarrow.parquet.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
            for batch in file.iter_batches(max(1, BATCH_CELLS // len(names))):
                yield pa.Table.from_batches([batch])

    names = pyarrow.parquet.read_schema(path).names
    return Grid(names, batches())


def _read_arff(path: Path, options: ReadOptions, known: Collection[str]) -> Grid:
    def lines() -> Iterator[str]:
        # liac-arff refuses dates and truncates "integer" values, which Weka reads as reals.
        declaration = r"""(?i)^\s*(@attribute)\s+('[^']*'|"[^"]*"|\S+)\s+(date\b.*|integer\b.*)"""
        with open_text(path, options.encoding) as text:
            for line in text:
                if found := re.match(declaration, line):
                    kind = "string" if found[3].lower().startswith("date") else "numeric"
                    line = f"{found[1]} {found[2]} {kind}"
                yield line

    content = arff.load(lines(), return_type=arff.DENSE_GEN)
    nominal = pa.dictionary(pa.int32(), pa.string())
    types = [
        nominal if isinstance(kind, list) else pa.string() if kind == "STRING" else pa.float64()
        for _, kind in content["attributes"]
    ]
    return Grid([name for name, _ in content["attributes"]], row_batches(content["data"], types))


def _read_excel(path: Path, options: ReadOptions, known: Collection[str]) -> Grid:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
            sheets = pd.read_excel(
                path, sheet_name=None, header=None, dtype=object, na_filter=False
            )
    except (KeyError, ValueError, ImportError) as error:  # how pandas refuses other formats
        raise ValueError(
            "This is no Excel workbook that can be read. If it is text, rename it to end in .csv."
        ) from error
    sheets = {name: sheet.fillna("") for name, sheet in sheets.items()}
    name = _choose_sheet(sheets, options.sheet, known)
    sheet = sheets[name]
    sheet = sheet.loc[:, (sheet != "").any().cummax()]  # a table need not start in column A
    sample = sheet.head(SAMPLE_ROWS + (options.skip_rows or 0)).map(str).to_numpy().tolist()
    layout = find_layout(sample, options, known)
    columns = {str(key): _sheet_column(sheet[key].iloc[layout.first_data_row :]) for key in sheet}
    grid = laid_out_grid(layout, [pa.table(columns)], None)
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


def _sheet_column(cells: pd.Series) -> pa.Array:
    values: list[Any] = [None if cell == "" else cell for cell in cells]
    kinds = {type(value) for value in values if value is not None}
    if kinds == {int} and all(abs(value or 0) < 2**63 for value in values):
        return pa.array(values, pa.int64())
    if kinds and kinds <= {int, float}:
        return pa.array([None if value is None else float(value) for value in values])
    if kinds == {datetime.datetime}:
        return pa.array(values, pa.timestamp("s"))
    return pa.array([None if value is None else str(value) for value in values], pa.string())


_READERS = {
    ".arff": _read_arff,
    **dict.fromkeys([".parquet", ".pq"], _read_parquet),
    **dict.fromkeys([".xls", ".xlsx", ".xlsm"], _read_excel),
}
