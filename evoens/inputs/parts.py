"""The parts of a number or a date. Each formula serves NumPy's arrays and ONNX's tensors alike."""

from collections.abc import Callable
from typing import Any

import numpy as np

_HOUR, _DAY, _YEAR = 3600, 86_400, 365.2425 * 86_400
_DAYS_BEFORE_1970 = 719_468  # from 1 March of the year 0, a Wednesday


def _days(seconds: Any, xp: Any) -> Any:
    return xp.astype(xp.floor(seconds / _DAY) + _DAYS_BEFORE_1970, np.int64)


def _day_from_march(seconds: Any, xp: Any) -> Any:
    """Gregorian arithmetic on years that start in March, so that leap days come last."""
    day = _days(seconds, xp) % 146_097  # within the calendar's cycle of 400 years
    year = (day - day // 1460 + day // 36_524 - day // 146_096) // 365
    return day - (year * 365 + year // 4 - year // 100)


def _turn(period: float, wave: str) -> Callable[[Any, Any], Any]:
    def part(seconds: Any, xp: Any) -> Any:
        share = xp.astype(seconds / period - xp.floor(seconds / period), np.float32)
        return getattr(xp, wave)(share * (2 * np.pi))

    return part


# From seconds since 1970, in UTC.
DATE_PARTS: dict[str, Callable[[Any, Any], Any]] = {
    "seconds": lambda seconds, xp: seconds,
    "month": lambda seconds, xp: ((_day_from_march(seconds, xp) * 5 + 2) // 153 + 2) % 12 + 1,
    "day_of_week": lambda seconds, xp: (_days(seconds, xp) + 2) % 7,
    "hour": lambda seconds, xp: xp.floor(seconds / _HOUR) - xp.floor(seconds / _DAY) * 24,
    "day": lambda seconds, xp: (_day_from_march(seconds, xp) * 5 + 2) % 153 // 5 + 1,
    "year_sine": _turn(_YEAR, "sin"),
    "year_cosine": _turn(_YEAR, "cos"),
    "day_sine": _turn(_DAY, "sin"),
    "day_cosine": _turn(_DAY, "cos"),
}
DATE_COUNTS: dict[str, Callable[[Any, Any], Any]] = {
    "days": lambda seconds, xp: seconds / _DAY,
    "hours": lambda seconds, xp: seconds / _HOUR,
}


def part_of(values: Any, part: str | float, xp: Any) -> Any:
    """A date's part by its name. A number stands for logs that level off at that size."""
    if isinstance(part, str):
        return xp.astype((DATE_PARTS | DATE_COUNTS)[part](values, xp), np.float64)
    return xp.sign(values) * (xp.log(xp.abs(values) + part) - float(np.log(part)))
