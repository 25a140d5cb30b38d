"""CSV, TSV and whitespace-aligned text."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from evoens.data.tables.grid import Grid, laid_out_grid, row_batches
from evoens.data.tables.layout import SAMPLE_ROWS, find_layout, usual_width
from evoens.data.tables.names import match_name
from evoens.data.tables.options import ReadOptions

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
# On a tie the earlier wins: commas and spaces also occur inside numbers.
_SEPARATORS = "\t;|, "


def _open_bytes(path: Path) -> Any:
    return pa.input_stream(path, compression=COMPRESSIONS.get(path.suffix.lower()))


def open_text(path: Path, encoding: str) -> io.TextIOWrapper:
    return io.TextIOWrapper(_open_bytes(path), "utf-8-sig" if encoding == "utf-8" else encoding)


def _split(lines: Iterable[str], separator: str) -> Any:
    if separator == " ":
        lines = (line.strip().replace("\t", " ") for line in lines)
    csv.field_size_limit(2**31 - 1)  # under a wrong separator, a whole row is one cell
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _find_separator(lines: Sequence[str], known: Collection[str]) -> str:
    lines = [line for line in lines if line.strip()]
    if not lines or (len(known) == 1 and match_name(lines[0].strip('"\n'), list(known))):
        return "\t"  # one column, whose cells may well hold commas and spaces
    lines = [line for line in lines if not line.startswith("#")] or lines

    def agreement(separator: str) -> float:
        rows = list(_split(lines, separator))
        width = usual_width(rows)
        share = sum(len(row) == width for row in rows) / len(rows)
        return share if width > 1 and share > (0.5 if separator == " " else 0.25) else 0

    return max(_SEPARATORS, key=agreement)


def read_delimited(path: Path, options: ReadOptions, known: Collection[str]) -> Grid:
    with open_text(path, options.encoding) as text:
        lines = list(islice(text, SAMPLE_ROWS + (options.skip_rows or 0)))
    separator = options.separator
    if lines and (hint := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):  # Excel's own first line
        separator, lines[0] = separator or hint[1], "\n"
    separator = separator or _find_separator(lines[options.skip_rows :], known)
    reader = _split(lines, separator)
    sample, ends = [], [0]  # a quoted cell may span lines
    for row in reader:
        sample.append(row)
        ends.append(reader.line_num)
    layout = find_layout(sample, options, known)
    skip = ends[layout.first_data_row]
    # Arrow is many times faster, but knows neither runs of spaces nor a space before a quote.
    needs_csv = separator == " " or any(f'{separator} "' in line for line in lines)
    read = _csv_batches if needs_csv or skip == len(lines) else _arrow_batches
    batches = read(path, options.encoding, separator, skip, layout.width)
    return laid_out_grid(layout, _closed_quotes(batches, separator), separator)


def _refuse_row(line: int, text: str, cells: int, width: int) -> NoReturn:
    raise ValueError(
        f"Row {line} ({text[:60]!r}) has {cells} cells, but the table has {width} columns. "
        "Correct or remove the row, and quote cells that hold the separator."
    )


def _csv_batches(
    path: Path, encoding: str, separator: str, skip: int, width: int, rows_done: int = 0
) -> Iterator[pa.Table]:
    def rows(reader: Any) -> Iterator[list[str]]:
        line = skip + 1  # where the row starts: after an open quote it ends far below
        for row in reader:
            if len(row) == width:
                yield row
            elif "".join(row).strip():
                _refuse_row(line, separator.join(row), len(row), width)
            line = skip + reader.line_num + 1

    with open_text(path, encoding) as text:
        reader = _split(islice(text, skip, None), separator)
        yield from row_batches(islice(rows(reader), rows_done, None), [pa.string()] * width)


def _arrow_batches(
    path: Path, encoding: str, separator: str, skip: int, width: int
) -> Iterator[pa.Table]:
    ragged, rows_done = [], 0

    def skip_if_blank(row: Any) -> str:
        if not row.text.replace(separator, "").strip(" \t\x1a"):
            return "skip"
        ragged.append(row)
        return "error"

    names = [str(index) for index in range(width)]
    try:
        # The stream is left to close itself. Arrow reads ahead in a thread, which would take bytes
        # from the next file to get this one's descriptor.
        for batch in pyarrow.csv.open_csv(
            _open_bytes(path),
            pyarrow.csv.ReadOptions(
                column_names=names,
                skip_rows=skip,
                encoding=encoding,
                block_size=max(1 << 21, 256 * width),
                use_threads=False,  # or Arrow cannot number a ragged row
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, invalid_row_handler=skip_if_blank
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        ):
            yield pa.Table.from_batches([batch])
            rows_done += len(batch)
    except pa.ArrowInvalid as error:
        if ragged:
            _refuse_row(ragged[0].number, ragged[0].text, ragged[0].actual_columns, width)
        if "invalid UTF8" in str(error):
            raise UnicodeError(str(error)) from error
        # Arrow gives up on a row or a header that is longer than its block.
        yield from _csv_batches(path, encoding, separator, skip, width, rows_done)


def _closed_quotes(batches: Iterable[pa.Table], separator: str) -> Iterator[pa.Table]:
    """A quote left open in the last column swallows rows without making any row ragged."""
    for batch in batches:
        cells, count = batch.columns[-1], batch.num_columns - 1
        mark = f"\\x{ord(separator):02x}"
        row = rf"(?:[^\n{mark}]*{mark}){{{min(count, 100)}}}[^\n]*\n"
        only_rows = rf"^[^\n]*\n(?:{row})+$|^[^\n]*\n{row}{row}(?:{row})+[^\n]*$"
        cells = cells.filter(pc.match_substring(cells, "\n"))
        if len(cells) and (
            swallowed := cells.filter(pc.match_substring_regex(cells, only_rows)).to_pylist()
        ):
            raise ValueError(
                f"The cell that begins {swallowed[0][:40]!r} opens a quote that runs on over "
                "the rows below. Close or remove the quote."
            )
        yield batch
