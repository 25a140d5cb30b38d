"""Writing CSV that a spreadsheet opens without running anything."""

import csv
import os
import re
from collections.abc import Iterable
from io import TextIOWrapper
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from evoens.files import replacing

_FORMULA = re.compile(r"\s*[-+=@]|[\t\r]")
_HARMLESS = re.compile(r" *(?:[-+]+|[-+](?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?%?) *")


def write_csv(
    frames: pd.DataFrame | Iterable[pd.DataFrame],
    destination: str | os.PathLike[str] | TextIO,
    *,
    index: bool = False,
) -> int:
    """Write a frame, or chunks with the same columns, and return the number of rows.

    Text that a spreadsheet would take for a formula gets a leading apostrophe. A file is
    replaced only once every chunk has been written.
    """
    chunks = [frames] if isinstance(frames, pd.DataFrame) else frames
    if not isinstance(destination, str | os.PathLike):
        return _write(chunks, destination, index)
    path = Path(destination)
    if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
        with path.open("w", encoding="utf-8", newline="") as stream:
            return _write(chunks, stream, index)
    path = path.resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {str(path.parent)!r} to write into.")
    with replacing(path) as draft:
        if path.exists():
            Path(draft.name).chmod(path.stat().st_mode)
        rows = _write(chunks, text := TextIOWrapper(draft, "utf-8", newline=""), index)
        text.detach()  # flushes, and leaves the closing to `replacing`
    return rows


def _as_text(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _HARMLESS.fullmatch(cell)
    return f"'{cell}" if is_formula else cell


def _write(chunks: Iterable[pd.DataFrame], stream: TextIO, index: bool) -> int:
    rows = 0
    for number, chunk in enumerate(chunks):
        safe = (chunk.reset_index() if index else chunk).rename(columns=_as_text)
        texts = [str(name) for name in safe.columns]
        for position, dtype in enumerate(safe.dtypes):
            if dtype.kind in "OU":
                cells = [_as_text(cell) for cell in safe.iloc[:, position].tolist()]
                safe.isetitem(position, pd.array(cells, dtype=object))
                texts += [cell for cell in cells if isinstance(cell, str)]
        # Before Python 3.13 a lone carriage return goes unquoted, and would start a new row.
        has_return = any("\r" in text for text in texts)
        safe.to_csv(
            stream,
            header=number == 0,
            index=False,
            lineterminator="\n",
            quoting=csv.QUOTE_NONNUMERIC if has_return else csv.QUOTE_MINIMAL,
        )
        rows += len(safe)
    return rows
