"""From a table's columns to the float32 matrix that networks read. Never sees the target."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

MAX_LEVELS = 256  # one-hot inputs per column; rarer categories share the all-zero code
LINEAR_RANGE = 1.5  # scaled values are compressed by asinh beyond about this many deviations
_STATISTICS_ROWS = 100_000
_CELLS_PER_BLOCK, _MOST_CELLS_PER_BLOCK = 1 << 16, 1 << 23
_FARTHEST = 1e6  # in deviations from the median; stand-ins such as -3.4e38 are clipped to it
_LARGEST = 1e300
_EPOCH = pd.Timestamp(0, tz="UTC").as_unit("s")  # nanoseconds would overflow in the year 9999
_NUMBER_KINDS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
_NUMBER_KINDS |= {"timedelta", "timedelta64"}
_DATE_KINDS = {"datetime", "datetime64", "date"}
DATE_PARTS = ("seconds", "month", "day_of_week", "hour")


@dataclass(frozen=True, eq=False)
class Encoder:
    """Scales numbers, marks missing cells and spreads categories one-hot.

    The output holds the scaled numbers, then the missing marks, then the categories. A date
    counts as one number for each of DATE_PARTS. Constant and empty columns yield nothing.
    """

    names: tuple[str, ...]
    kinds: tuple[str, ...]  # per column: "number", "date" or "category"
    number_source: np.ndarray  # per number, its column
    statistics: np.ndarray  # (4, numbers): median, scale, lowest and highest value admitted
    marked: np.ndarray  # the numbers that have a missing mark
    levels: dict[int, tuple[str | None, ...]]  # per category column; None is "missing"
    needed: tuple[int, ...]  # the columns that `transform` reads

    @classmethod
    def fit(cls, table: pd.DataFrame | np.ndarray, names: tuple[str, ...]) -> Encoder:
        source: list[int] = []
        kinds, statistics, marked, levels = [], [], [], {}
        for index, name in enumerate(names):
            column = _column(table, index)
            kinds.append(_kind(column))
            if kinds[-1] == "category":
                if found := _frequent_levels(column):
                    levels[index] = found
                continue
            parts = _numbers(column, kinds[-1], name)
            if np.isinf(parts).any():
                raise _infinity_error(name)
            described = [_describe(part) for part in parts]
            gaps = np.isnan(parts[0])
            has_gaps = bool(gaps.any() and not gaps.all())
            if has_gaps or any(low < high for _, _, low, high in described):
                marked += [len(source)] * has_gaps
                source += [index] * len(parts)
                statistics += described
        return cls(
            names=names,
            kinds=tuple(kinds),
            number_source=np.array(source, np.int64),
            statistics=np.array(statistics, np.float64).reshape(-1, 4).T.copy(),
            marked=np.array(marked, np.int64),
            levels=levels,
            needed=tuple(sorted({*source, *levels})),
        )

    @cached_property
    def source(self) -> np.ndarray:
        """For each encoded column, the table column it comes from."""
        spread = [index for index, levels in self.levels.items() for _ in levels]
        parts = [self.number_source, self.number_source[self.marked], np.array(spread, np.int64)]
        return np.concatenate(parts)

    def reading_only(self, columns: Collection[int]) -> Encoder:
        """An encoder with the same layout that leaves every other column's outputs at zero."""
        return replace(self, needed=tuple(sorted(int(index) for index in columns)))

    def transform(
        self, table: pd.DataFrame | np.ndarray, position: dict[int, int] | None = None
    ) -> np.ndarray:
        """`position` says where each needed column is in `table`, if not where it was in fit."""
        position = position or {index: index for index in self.needed}
        # One spare column keeps the matrix valid when nothing varies.
        out = np.zeros((len(table), max(len(self.source), 1)), np.float32)
        if isinstance(table, pd.DataFrame) and len(table) <= 32 and "date" not in self.kinds:
            table = table.to_numpy(dtype=object)  # far quicker than a Series per column
        step = max(_CELLS_PER_BLOCK // out.shape[1], 8192) * (1 + 7 * hasattr(table, "iloc"))
        step = min(step, max(_MOST_CELLS_PER_BLOCK // out.shape[1], 1024))
        for start in range(0, len(table), step):
            rows = table if step >= len(table) else _rows(table, slice(start, start + step))
            self._write_numbers(out[start : start + step], rows, position)
            self._write_categories(out[start : start + step], rows, position)
        return out

    def _write_numbers(self, out: np.ndarray, table: Any, position: dict[int, int]) -> None:
        median, scale, low, high = self.statistics
        values = np.repeat(median[:, None], len(table), axis=1)  # (numbers, rows)
        slots = self._number_slots
        if isinstance(table, np.ndarray) and table.dtype != object and "date" not in self.kinds:
            values[list(slots.values())] = table[:, [position[index] for index in slots]].T
        else:
            for index, slot in slots.items():
                column = _column(table, position[index])
                parts = _numbers(column, self.kinds[index], self.names[index])
                values[slot : slot + len(parts)] = parts
        if np.isinf(values).any():
            raise _infinity_error(self.names[self.number_source[np.isinf(values).any(axis=1)][0]])
        gaps = np.isnan(values)
        np.clip(values, low[:, None], high[:, None], out=values)
        values -= median[:, None]
        values /= scale[:, None] * LINEAR_RANGE
        values[gaps] = 0
        out[:, : len(values)] = (LINEAR_RANGE * np.arcsinh(values.astype(np.float32))).T
        out[:, len(values) : len(values) + len(self.marked)] = gaps[self.marked].T

    def _write_categories(self, out: np.ndarray, table: Any, position: dict[int, int]) -> None:
        alone = table[0] if len(table) == 1 and isinstance(table, np.ndarray) else None
        for index, slot_of in self._category_slots.items():
            if alone is not None and type(cell := alone[position[index]]) is str:
                if cell in slot_of:  # factorising one cell would take longer than the networks
                    out[0, slot_of[cell]] = 1
                continue
            codes, texts = _factorize(_column(table, position[index]))
            slots = np.array([slot_of.get(text, -1) for text in texts])[codes]
            known = np.flatnonzero(slots >= 0)
            out[known, slots[known]] = 1

    @cached_property
    def _number_slots(self) -> dict[int, int]:
        indices, slots = np.unique(self.number_source, return_index=True)
        needed = set(self.needed)
        return {int(i): int(slot) for i, slot in zip(indices, slots, strict=True) if i in needed}

    @cached_property
    def _category_slots(self) -> dict[int, dict[str | None, int]]:
        slots, start = {}, len(self.number_source) + len(self.marked)
        for index, levels in self.levels.items():
            if index in self.needed:
                slots[index] = {level: start + rank for rank, level in enumerate(levels)}
            start += len(levels)
        return slots


def category_text(value: Any) -> str:
    """A category's key: 3, 3.0 and "3" are one category, as gaps turn integers into floats."""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return str(value)


def _infinity_error(name: str) -> ValueError:
    return ValueError(f"Column {name!r} contains infinity. Leave such cells empty.")


def _column(table: Any, index: int) -> Any:
    return table.iloc[:, index] if isinstance(table, pd.DataFrame) else table[:, index]


def _rows(table: Any, rows: slice) -> Any:
    return table.iloc[rows] if isinstance(table, pd.DataFrame) else table[rows]


def _kind(column: Any) -> str:
    found = pd.api.types.infer_dtype(column, skipna=True)
    if found == "complex":
        raise ValueError("Complex data not supported.")
    if found in _NUMBER_KINDS or column.dtype.kind == "m":
        return "number"
    return "date" if found in _DATE_KINDS else "category"


def _numbers(column: Any, kind: str, name: str) -> np.ndarray:
    """(1, rows), or (DATE_PARTS, rows) for a date; NaN where missing."""
    try:
        if kind == "date":
            dates = pd.DatetimeIndex(pd.to_datetime(column, utc=True, format="ISO8601"))
            seconds = (dates - _EPOCH).total_seconds()
            return np.array([seconds, *(getattr(dates, part) for part in DATE_PARTS[1:])], float)
        values = np.asarray(column)
        if values.dtype.kind in "Mc":
            raise TypeError(f"it now holds {values.dtype}")
        if values.dtype.kind == "m":
            values = values / np.timedelta64(1, "s")
        elif values.dtype == object:
            cells = [c.total_seconds() if isinstance(c, timedelta) else c for c in values]
            values = np.where(pd.isna(values), np.nan, np.array(cells, object))
        return values.astype(np.float64)[None]
    except (ValueError, TypeError) as error:
        raise ValueError(f"Column {name!r} held {kind}s in training, but: {error}") from error


def _describe(values: np.ndarray) -> tuple[float, float, float, float]:
    values = np.clip(values[np.isfinite(values)], -_LARGEST, _LARGEST)
    if not len(values):
        return 0.0, 1.0, 0.0, 0.0
    low, high = values.min(), values.max()
    sample = np.sort(values[:: len(values) // _STATISTICS_ROWS + 1])
    lower, median, upper = sample[(np.array([0.1, 0.5, 0.9]) * len(sample)).astype(int)]
    # In a column that is mostly one value, the spread of the others sets the scale.
    others = np.abs(sample[sample != median] - median)
    scale = (upper - lower) / 2.56 or (np.median(others) if len(others) else high - low) or 1.0
    margin = (high - low) / 2  # how far the networks may extrapolate
    reach = _FARTHEST * scale
    return median, scale, max(low - margin, median - reach), min(high + margin, median + reach)


def _factorize(column: Any) -> tuple[np.ndarray, list[str | None]]:
    """Codes into a list of texts; code -1, the last text, is a missing cell."""
    try:
        codes, values = pd.factorize(column)
    except TypeError as error:
        raise TypeError(
            f"Each cell of the X argument must be a string, a number or a date ({error})."
        ) from error
    return codes, [*(category_text(value) for value in values.tolist()), None]


def _frequent_levels(column: Any) -> tuple[str | None, ...]:
    codes, texts = _factorize(column)
    counts: Counter[str | None] = Counter()
    for text, count in zip(texts, np.bincount(codes % len(texts)).tolist(), strict=False):
        counts[text] += count
    ranked = sorted(+counts, key=lambda text: (-counts[text], text or ""))
    if len(ranked) <= 2:  # one input tells two categories apart
        return tuple(ranked[1:])
    least = 1 if len(ranked) <= 16 else 2 if len(ranked) <= MAX_LEVELS else 5
    return tuple(text for text in ranked[:MAX_LEVELS] if counts[text] >= least)
