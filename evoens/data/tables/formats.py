"""Opening a table by its file type."""

import csv
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree.ElementTree import ParseError

import pyarrow as pa
import xlrd

from evoens.data.tables.arff import read_arff
from evoens.data.tables.delimited import COMPRESSIONS, read_delimited
from evoens.data.tables.grid import Grid
from evoens.data.tables.options import ReadOptions
from evoens.data.tables.parquet import read_parquet


def read_excel(path: Path, options: ReadOptions, known: Collection[str]) -> Grid:
    from evoens.data.tables import excel  # openpyxl is slow to import

    return excel.read_excel(path, options, known)


_READERS = {
    ".arff": read_arff,
    **dict.fromkeys([".parquet", ".pq"], read_parquet),
    **dict.fromkeys([".xls", ".xlsx", ".xlsm"], read_excel),
}
_DAMAGED = (csv.Error, pa.ArrowInvalid, ParseError, xlrd.compdoc.CompDocError, zipfile.BadZipFile)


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
