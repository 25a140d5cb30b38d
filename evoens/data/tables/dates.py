"""Dates in ISO form, with month names, or with day and month in either order."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evoens.data.tables.cells import Cells, as_mask, matches
from evoens.data.tables.date_patterns import parse_dates

_TIME = r"(?:,?[ T]+\d{1,2}:\d\d.*)?"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = "|".join(
    [
        r"\d{4}[-/.]\d\d?[-/.]\d\d?",
        r"\d{4}[01]\d[0-3]\dT[0-2]\d[0-5]\d[0-5]\dZ?",  # ISO 8601's basic format
        r"\d\d?[-/.]\d\d?[-/.]\d{4}",
        r"\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d",  # but 1.2.10 is a version
        rf"\d\d?\.?[- ]{_MONTH}[- ](?:\d\d|\d{{4}})",
        rf"{_MONTH} \d\d?,? \d{{4}}",
    ]
)
_PLAIN_ISO = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d)?)?"  # which Arrow reads far quicker
_YEAR_LAST = r"^(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)[-/.](?P<year>\d{4}|\d\d)"


def is_date(text: pa.Array) -> np.ndarray:
    return matches(text, f"(?:{_DATE}){_TIME}")


def is_typed_date(cells: Cells) -> bool:
    kind = cells.values.type
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind) or cells.date_pattern)


def find_day_first(cells: Cells, usual: bool | None = None) -> bool | None:
    """Whether the day leads in dates such as 01/02/2024; None if there is none to decide.

    `usual` is the answer where the cells allow both.
    """
    if not cells.is_text:
        return None
    distinct, places = cells.coded
    first, mark, second, _ = pc.extract_regex(distinct.filled(), _YEAR_LAST).flatten()
    first, second = (part.cast(pa.int8()).fill_null(0).to_numpy() for part in (first, second))
    if (first == second).all():
        return None
    if (first > 12).any() or (second > 12).any():
        return bool((first > 12).sum() >= (second > 12).sum())
    if as_mask(pc.equal(mark, ".")).any():
        return True
    if usual is None:
        cells.refuse(
            np.append(first != second, False)[places],
            "could have its day or its month first. Set the option day_first to true or false.",
        )
    return usual


def _year_first(date: re.Match[str], day_first: bool | None) -> str:
    day, month = date.group("first", "second") if day_first else date.group("second", "first")
    year = int(date["year"])
    century = 0 if year > 99 else 2000 if year < 69 else 1900  # as strptime's %y
    return f"{century + year}-{month:0>2}-{day:0>2}"


def to_dates(cells: Cells, day_first: bool | None) -> pd.Series:
    """Times without a zone, NaT where missing. Those that name a zone are moved to UTC."""
    if cells.date_pattern:
        written = cells.filled().to_pandas()
        dates = parse_dates(written, cells.date_pattern)
        cells.refuse(
            (dates.isna() & written.notna()).to_numpy(),
            f"cannot be read in the declared date format {cells.date_pattern!r}. "
            "Correct the cell or the format.",
        )
        return dates.dt.tz_localize(None)
    if is_typed_date(cells):
        return cells.values.cast(pa.timestamp("us"), safe=False).to_pandas()
    encoded = cells.filled().dictionary_encode()  # each distinct text is parsed once
    if matches(encoded.dictionary, _PLAIN_ISO).all():
        with suppress(pa.ArrowInvalid):  # such as 30 February
            return encoded.dictionary.cast(pa.timestamp("us")).take(encoded.indices).to_pandas()
    written = pc.if_else(is_date(encoded.dictionary), encoded.dictionary, None).to_pandas()
    written = written.str.replace(_YEAR_LAST, lambda date: _year_first(date, day_first), regex=True)
    dates = pd.to_datetime(written, format="ISO8601", errors="coerce", utc=True).dt.as_unit("us")
    # The lenient parser would read 2024-13-01 as 13 January, so it never sees such a month.
    no_month = written.str.match(r"\d{4}[-/.](?:1[3-9]|[2-9]\d)", na=False)
    rest = written[dates.isna() & written.notna() & ~no_month]
    if len(rest):
        others = pd.to_datetime(rest, format="mixed", errors="coerce", utc=True)
        dates = dates.fillna(others.dt.as_unit("us"))
    dates = pd.Series(dates.array.take(encoded.indices.fill_null(-1).to_numpy(), allow_fill=True))
    cells.refuse(
        dates.isna().to_numpy() & as_mask(encoded.is_valid()),
        "is not a date written like the others in this column of dates. "
        "Write it as 2024-01-31, or list its text under the option missing.",
    )
    return dates.dt.tz_localize(None)
