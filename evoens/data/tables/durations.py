"""Durations and times of day, both read as seconds."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evoens.data.tables.cells import Cells, as_mask, matches

CLOCK = "h:mm:ss"  # the unit of such a column
_PARTS = (
    r"^(?:(?P<days>-?\d+) days?,? \+?)?(?P<sign>-?)(?P<hours>\d+):(?P<minutes>[0-5]\d)"
    r"(?::(?P<seconds>[0-5]\d(?:[.,]\d+)?))?\pZ?(?P<half>(?:[AaPp][Mm])?)$"
)
_WITH_SECONDS = r".*:.*:.*"


def holds_durations(cells: Cells, most_labels: int = 0) -> bool:
    """Text counts only if it has more than `most_labels` different values."""
    if pa.types.is_duration(cells.values.type):
        return True
    if not (cells.is_text or pa.types.is_time(cells.values.type)):
        return False
    head = Cells(cells.name, cells.values.drop_null()[:1000], missing=cells.missing).filled()
    if not matches(head, _PARTS).any():
        return False
    text = cells.filled().drop_null()
    clock = matches(text, _PARTS)
    # Ratios and scores such as 1:20 have other shapes among them.
    is_regular = clock.all() or (clock & matches(text, _WITH_SECONDS)).mean() > 0.5
    return bool(is_regular) and len(text.unique()) > most_labels


def to_seconds(cells: Cells, lenient: bool) -> np.ndarray:
    text = cells.filled()
    days, sign, *clock, half = pc.extract_regex(text, _PARTS).flatten()
    days, hours, minutes, seconds = (
        pc.replace_substring(pc.utf8_lpad(part, 1, "0"), ",", ".")
        .cast(pa.float64())
        .to_numpy(zero_copy_only=False)
        for part in (days, *clock)
    )
    has_half = matches(half, ".+")
    hours = np.where(has_half, hours % 12 + 12 * matches(half, "[Pp]."), hours)
    values = 3600 * hours + 60 * minutes + seconds
    values = 86400 * days + np.where(matches(sign, "-"), -values, values)
    if not lenient:
        cells.refuse(
            np.isnan(values) & as_mask(text.is_valid()),
            "is not a time, but the column holds times or durations. "
            "Write it as 1:30:00, or list its text under the option missing.",
        )
    has_seconds = matches(text, _WITH_SECONDS)
    if has_seconds.any():
        cells.refuse(
            ~(has_seconds | has_half | np.isnan(values)),
            "could be hours and minutes, or minutes and seconds. Write it as 1:30:00.",
        )
    return values
