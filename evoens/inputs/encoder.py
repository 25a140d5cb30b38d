"""From a table's columns to the float32 matrix that networks read. Never sees the target."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from evoens.data.frames import TypedTable, Writing, factorized, held_kind
from evoens.data.tables.labels import Spellings
from evoens.data.tables.names import listing
from evoens.limits import FEW_LABELS, LEAST_ROWS
from evoens.stored import stored

MAX_LEVELS = 256  # one-hot inputs per column; rarer categories share the all-zero code
LINEAR_RANGE = 1.5  # scaled values are compressed by asinh beyond about this many deviations
_STATISTICS_ROWS = 100_000
_CELLS_PER_BLOCK, _MOST_CELLS_PER_BLOCK = 1 << 16, 1 << 23
_FARTHEST = 1e6  # in deviations from the median; stand-ins such as -3.4e38 are clipped to it
_LARGEST = 1e300
_EPOCH = pd.Timestamp(0, tz="UTC").as_unit("s")  # nanoseconds would overflow in the year 9999
_DECADES = 1e3  # a column that spans this factor is also read in logs
_ROWS_TO_JUDGE = 20
_RARE_LABELS = (
    f" A model stores no label that fewer than {LEAST_ROWS} training rows have, unless it is "
    "fitted with keep_rows=True (--keep-rows)."
)
DATE_PARTS = ("seconds", "month", "day_of_week", "hour")


@stored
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
    writing: Writing = field(default_factory=Writing)
    finest: dict[int, float] = field(default_factory=dict)  # where a column's logs level off
    unmarked: dict[int, str | None] = field(default_factory=dict)  # of two labels, the commoner
    has_rare: tuple[int, ...] = ()  # the columns whose rarest labels are not kept
    aliases: dict[int, dict[str, str | None]] = field(default_factory=dict)  # spelling: its level

    @classmethod
    def fit(cls, table: TypedTable, keep_rows: bool, notes: list[str]) -> Encoder:
        """`notes` gains a sentence on each column that loses most of what it holds."""
        source: list[int] = []
        kinds, statistics, marked, has_rare = [], [], [], []
        levels, finest, unmarked, aliases = {}, {}, {}, {}
        for index, name in enumerate(table.names):
            column = _column(table.values, index)
            kinds.append(held_kind(column).replace("boolean", "number"))
            if kinds[-1] == "category":
                counts = label_counts(column)
                found = _kept_labels(name, counts, keep_rows, notes)
                has_rare += [index] * (len(found) < len(counts))
                if len(found) == len(counts) <= 2:  # one input tells two categories apart
                    unmarked[index], found = found[0], found[1:]
                if found:
                    levels[index], known = found, Spellings(filter(None, counts))
                    others = {text: known[text] for text in table.spellings.get(index, ())}
                    aliases[index] = {
                        text: label for text, label in others.items() if label in found
                    }
                continue
            parts = _numbers(column, kinds[-1], name)
            if kinds[-1] == "number" and (smallest := _smallest_of_many_decades(parts[0])):
                finest[index] = smallest
                parts = _with_logs(parts, smallest)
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
            names=table.names,
            kinds=tuple(kinds),
            number_source=np.array(source, np.int64),
            statistics=np.array(statistics, np.float64).reshape(-1, 4).T.copy(),
            marked=np.array(marked, np.int64),
            levels=levels,
            needed=tuple(sorted({*source, *levels})),
            writing=table.writing,
            finest=finest,
            unmarked={index: label for index, label in unmarked.items() if index in levels},
            has_rare=tuple(has_rare),
            aliases={index: others for index, others in aliases.items() if others},
        )

    @cached_property
    def source(self) -> np.ndarray:
        """For each encoded column, the table column it comes from."""
        spread = [index for index, levels in self.levels.items() for _ in levels]
        parts = [self.number_source, self.number_source[self.marked], np.array(spread, np.int64)]
        return np.concatenate(parts)

    @cached_property
    def input_names(self) -> np.ndarray:
        """A name for each encoded column."""
        columns, source = self.names, self.number_source
        parts = np.arange(len(source)) - np.searchsorted(source, source)
        names = [
            columns[index]
            + (f" ({DATE_PARTS[part]})" if self.kinds[index] == "date" else " (log)" * part)
            for index, part in zip(source, parts, strict=True)
        ]
        names += [f"{columns[index]} missing" for index in source[self.marked]]
        for index, levels in self.levels.items():
            names += [columns[index] + (" missing" if v is None else f" = {v}") for v in levels]
        return np.array(names or ["(no column varies)"], object)

    def labels(self, index: int) -> list[str]:
        """All that a category column is known to hold."""
        known = (*self.levels.get(index, ()), self.unmarked.get(index))
        return [label for label in known if label is not None]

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
        if (
            isinstance(table, np.ndarray)
            and table.dtype.kind in "biuf"
            and "date" not in self.kinds
        ):
            values[list(slots.values())] = table[:, [position[index] for index in slots]].T
        else:
            for index, slot in slots.items():
                name, kind = self.names[index], self.kinds[index]
                column = self.writing.typed(_column(table, position[index]), index, name, kind)
                parts = _numbers(column, kind, name)
                values[slot : slot + len(parts)] = parts
        for index in self.finest.keys() & slots:
            own = values[slots[index] : slots[index] + 2]
            own[:] = _with_logs(own[:1], self.finest[index])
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
            if (
                alone is not None
                and type(cell := alone[position[index]]) is str
                and cell in slot_of
            ):
                out[0, slot_of[cell]] = (
                    1  # factorising one cell would take longer than the networks
                )
                continue
            codes, texts = factorized(_column(table, position[index]))
            labels = [text if text is None else self._spellings[index][text] for text in texts]
            self._warn_if_all_new(index, labels[:-1], len(table))
            slots = np.array([slot_of.get(label, -1) for label in labels])[codes]
            known = np.flatnonzero(slots >= 0)
            out[known, slots[known]] = 1

    def _warn_if_all_new(self, index: int, labels: list[str | None], n_rows: int) -> None:
        """New labels are usual in a column that had rare ones, so a few rows prove nothing."""
        found, known = set(labels) - {None}, self.labels(index)
        is_usual = index in self.has_rare and (n_rows < _ROWS_TO_JUDGE or len(found) > n_rows / 4)
        # A model of format 2 does not know the commoner of two labels.
        is_usual |= len(self.levels[index]) == 1 == len(found) and index not in self.unmarked
        if found and found.isdisjoint(known) and not is_usual:
            warnings.warn(
                f"Column {self.names[index]!r} holds only labels that the model does not know, "
                f"such as {min(map(str, found))[:60]!r}. It knows {listing(known, 4)}.",
                stacklevel=2,
            )

    @cached_property
    def _spellings(self) -> dict[int, Spellings]:
        return {index: Spellings(self.labels(index)) for index in self.levels}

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


def _infinity_error(name: str) -> ValueError:
    return ValueError(f"Column {name!r} contains infinity. Leave such cells empty.")


def _column(table: Any, index: int) -> Any:
    return table.iloc[:, index] if isinstance(table, pd.DataFrame) else table[:, index]


def _rows(table: Any, rows: slice) -> Any:
    return table.iloc[rows] if isinstance(table, pd.DataFrame) else table[rows]


def _numbers(column: Any, kind: str, name: str) -> np.ndarray:
    """(1, rows), or (DATE_PARTS, rows) for a date; NaN where missing."""
    try:
        if kind == "date":
            dates = pd.DatetimeIndex(pd.to_datetime(column, utc=True, format="ISO8601"))
            seconds = (dates.as_unit("us") - _EPOCH).total_seconds()
            return np.array([seconds, *(getattr(dates, part) for part in DATE_PARTS[1:])], float)
        values = (
            column.to_numpy(float, na_value=np.nan) if _is_masked(column) else np.asarray(column)
        )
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


def _is_masked(column: Any) -> bool:
    return not isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf"


def _smallest_of_many_decades(values: np.ndarray) -> float:
    """Zero, unless a linear scale would squash the smaller values together."""
    sample = np.abs(values[:: len(values) // 4096 + 1])
    if len(sizes := np.unique(sample[(sample > 0) & (sample < np.inf)])) < 5:
        return 0.0
    low, high = sizes[len(sizes) // 10], np.nanquantile(sample, 0.9, method="lower")
    return float(sizes[len(sizes) // 100]) if high / _DECADES > low else 0.0


def _with_logs(values: np.ndarray, finest: float) -> np.ndarray:
    logs = np.log(np.abs(values) + finest) - np.log(finest)
    return np.vstack([values, np.sign(values) * logs])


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


def label_counts(column: Any) -> dict[str | None, int]:
    """From the commonest label to the rarest. None is "missing"."""
    codes, texts = factorized(column)
    counts: Counter[str | None] = Counter()
    for text, count in zip(texts, np.bincount(codes % len(texts)).tolist(), strict=False):
        counts[text] += count
    return dict(sorted((+counts).items(), key=lambda pair: (-pair[1], pair[0] or "")))


def _kept_labels(
    name: str, counts: dict[str | None, int], keep_rows: bool, notes: list[str]
) -> tuple[str | None, ...]:
    few = len(counts.keys() - {None}) <= FEW_LABELS
    least = 1 if few else 2 if keep_rows else LEAST_ROWS
    kept = tuple(label for label, count in counts.items() if count >= least)[:MAX_LEVELS]
    n_filled = sum(counts.values()) - counts.get(None, 0)
    if (
        2 * (lost := n_filled - sum(counts[label] for label in kept if label is not None))
        > n_filled
    ):
        notes.append(
            f"Column {name!r} is unused in {lost / n_filled:.0%} of its rows, whose labels are too "
            "rare." + _RARE_LABELS * (not keep_rows)
        )
    return kept
