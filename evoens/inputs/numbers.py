"""Numbers and dates: centred, scaled and compressed, with marks where cells are missing."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from evoens.data.tables.wording import first_numbers
from evoens.inputs.block import Block, Cells, OnnxInputs
from evoens.inputs.parts import DATE_COUNTS, DATE_PARTS, part_of
from evoens.kernels.scaling import LINEAR_RANGE, MARK, RAW, SCALED, write_numbers
from evoens.onnx_graph import Tensor, as_columns
from evoens.stored import stored

_STATISTICS_ROWS = 100_000
_FARTHEST = 1e6  # in deviations from the median; stand-ins such as -3.4e38 are clipped to it
_LARGEST = 1e300
_DECADES = 1e3  # a column that spans this factor is also read in logs
_EPOCH = pd.Timestamp(0, tz="UTC").as_unit("s")  # nanoseconds would overflow in the year 9999
_AS_IT_IS = (0.0, 1.0, 0.0, 0.0)
# table column, part ("" for the whole), mode, statistics
Number = tuple[int, str | float, int, Any]


@stored
@dataclass(frozen=True, eq=False)
class Numbers(Block):
    columns: np.ndarray  # of the table
    modes: np.ndarray  # SCALED, MARK or RAW
    statistics: np.ndarray  # (4, numbers): median, scale, lowest and highest value admitted
    parts: dict[int, str | float]  # by place here, of those that are not the whole cell
    kinds: dict[int, str]  # of the table columns that are no plain numbers: "date" or "measure"

    def __post_init__(self) -> None:  # kernels check no bounds, and arrays may come from a file
        if (
            self.statistics.shape != (4, len(self.columns))
            or self.modes.shape != self.columns.shape
        ):
            raise ValueError("The encoder's numbers do not fit together.")

    @classmethod
    def of(cls, numbers: Sequence[Number], kinds: dict[int, str]) -> Numbers:
        columns, parts, modes, statistics = zip(*numbers, strict=True)
        return cls(
            np.array(columns, np.int32),
            np.array(modes, np.uint8),
            np.array(statistics, np.float64).T.copy(),
            {place: part for place, part in enumerate(parts) if part},
            {index: kind for index, kind in kinds.items() if index in columns},
        )

    @property
    def width(self) -> int:
        return len(self.columns)

    @property
    def sources(self) -> np.ndarray:
        return self.columns

    @property
    def hidden(self) -> np.ndarray:
        return self.modes == RAW

    @property
    def costs(self) -> np.ndarray:
        logs = [isinstance(self.parts.get(place), float) for place in range(self.width)]
        return np.array([4, 0, 1])[self.modes] + logs

    def describe(self, table_names: Sequence[str], earlier: Sequence[str]) -> list[str]:
        names = [table_names[index] for index in self.columns]
        for place, part in self.parts.items():
            names[place] += f" ({part if isinstance(part, str) else 'log'})"
        return [
            name + " missing" * (mode == MARK)
            for name, mode in zip(names, self.modes.tolist(), strict=True)
        ]

    def keeping(self, kept: np.ndarray, position: np.ndarray) -> Numbers:
        places = np.flatnonzero(kept).tolist()
        numbers = [
            (int(self.columns[at]), self.parts.get(at, ""), self.modes[at], self.statistics[:, at])
            for at in places
        ]
        return Numbers.of(numbers, self.kinds)

    @cached_property
    def _plan(self) -> tuple[list[int], np.ndarray]:
        """The table columns to read, and each number's row among those and then the parts."""
        read, places = np.unique(self.columns, return_inverse=True)
        places[list(self.parts)] = len(read) + np.arange(len(self.parts))
        return read.tolist(), places

    def write(self, X: np.ndarray, start: int, cells: Cells) -> None:
        read, places = self._plan
        values = np.empty((len(read) + len(self.parts), len(X)))
        if self.kinds or not _copied_at_once(values[: len(read)], cells, read):
            for row, index in enumerate(read):
                values[row] = read_numbers(cells, index, self.kinds.get(index, "number"))
        if np.isinf(values[: len(read)]).any():
            raise infinity_error(
                cells.names[read[np.isinf(values[: len(read)]).any(axis=1).argmax()]]
            )
        for place, part in self.parts.items():
            values[places[place]] = numbers_part(values[read.index(self.columns[place])], part)
        write_numbers(X, start, values, places, self.modes, self.statistics)

    def export(self, inputs: OnnxInputs) -> Tensor:
        (read, places), columns = self._plan, []
        for index in read:
            if (kind := self.kinds.get(index)) == "measure":
                raise inputs.refusal(index, "numbers within text")
            meaning = "Seconds since 1970-01-01 UTC" if kind else "A number"
            columns.append(inputs.column(index, np.float64, f"{meaning}; NaN if missing."))
        cells = as_columns(columns)
        gaps = cells.is_nan()
        whole = gaps.where(np.float64(0), cells)
        own = np.searchsorted(read, self.columns)
        parts = (part_of(whole.take(own[[at]]), part, Tensor) for at, part in self.parts.items())
        values, gaps = whole.beside(*parts).take(places), gaps.take(own)
        numbers = export_scaled(values, gaps, self.statistics)
        if self.hidden.any():
            raw = gaps.where(np.float32(np.nan), (values - self.statistics[0]).cast(np.float32))
            numbers = inputs.graph.constant(self.hidden).where(raw, numbers)
        return inputs.graph.constant(self.modes == MARK).where(gaps.cast(np.float32), numbers)


def export_scaled(values: Tensor, gaps: Tensor, statistics: np.ndarray) -> Tensor:
    """Through float64: onnxruntime's Asinh is often a bit off, which narrow Gaussians magnify."""
    median, scale, low, high = statistics
    x = (values.apply("Max", low).apply("Min", high) - median) / (scale * LINEAR_RANGE)
    asinh = (x.abs() + (x * x + 1).apply("Sqrt")).log() * x.sign()
    return gaps.where(np.float32(0), (asinh * LINEAR_RANGE).cast(np.float32))


def numbers_for(index: int, values: np.ndarray, kind: str, origin: float | None) -> list[Number]:
    """What a column yields. With an `origin` for dates it also yields raw values to derive from."""
    parts: list[str | float] = [*DATE_PARTS] if kind == "date" else ["", *_finest_size(values)]
    numbers: list[Number] = [
        (index, part, SCALED, statistics_of(numbers_part(values, part))) for part in parts
    ]
    numbers = [number for number in numbers if number[3][2] < number[3][3]]
    if numbers and origin is not None and kind == "date":
        numbers += [
            (index, part, RAW, (np.floor(part_of(np.array([origin]), part, np)[0]), *_AS_IT_IS[1:]))
            for part in DATE_COUNTS
        ]
    elif numbers and origin is not None and len(pd.unique(values[:: len(values) // 1024 + 1])) > 2:
        numbers.append((index, "", RAW, _AS_IT_IS))
    gaps = np.isnan(values)
    return numbers + [(index, "", MARK, _AS_IT_IS)] * bool(gaps.any() and not gaps.all())


def statistics_of(values: np.ndarray) -> tuple[float, float, float, float]:
    values = np.clip(values[np.isfinite(values)], -_LARGEST, _LARGEST)
    if not len(values):
        return _AS_IT_IS
    low, high = values.min(), values.max()
    sample = np.sort(values[:: len(values) // _STATISTICS_ROWS + 1])
    lower, median, upper = sample[(np.array([0.1, 0.5, 0.9]) * len(sample)).astype(int)]
    if not (scale := (upper - lower) / 2.56):  # mostly one value: the others set the scale
        others = np.abs(sample[sample != median] - median)
        scale = (np.median(others) if len(others) else high - low) or 1.0
    margin = (high - low) / 2  # how far the networks may extrapolate
    reach = _FARTHEST * scale
    return median, scale, max(low - margin, median - reach), min(high + margin, median + reach)


def infinity_error(name: str) -> ValueError:
    return ValueError(f"Column {name!r} contains infinity. Leave such cells empty.")


def read_numbers(cells: Cells, index: int, kind: str) -> np.ndarray:
    """Float64, NaN where missing. A date or a duration counts in seconds."""
    if kind == "measure":
        codes, texts = cells.texts(index)
        return first_numbers(texts, cells.writing.decimal)[codes]
    name = cells.names[index]
    column = cells.writing.typed(cells[index], index, name, kind)
    try:
        if kind == "date":
            dates = pd.DatetimeIndex(pd.to_datetime(column, utc=True, format="ISO8601"))
            return np.asarray((dates.as_unit("us") - _EPOCH).total_seconds())
        if not isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
            return column.to_numpy(float, na_value=np.nan)
        if (values := np.asarray(column)).dtype.kind in "Mc":
            raise TypeError(f"it now holds {values.dtype}")
        if values.dtype.kind == "m":
            values = values / np.timedelta64(1, "s")
        elif values.dtype == object:
            plain = [c.total_seconds() if isinstance(c, timedelta) else c for c in values]
            values = np.where(pd.isna(values), np.nan, np.array(plain, object))
        return values.astype(np.float64, copy=False)
    except (ValueError, TypeError) as error:
        raise ValueError(f"Column {name!r} held {kind}s in training, but: {error}") from error


def _copied_at_once(values: np.ndarray, cells: Cells, read: list[int]) -> bool:
    """The quick way, for columns that are plain numbers already."""
    table, places = cells.table, [cells.position[index] for index in read]
    if isinstance(table, pd.DataFrame):
        dtypes = table.dtypes.to_numpy()[places]
        if not all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
            return False
        part = table.take(places, axis=1).to_numpy(np.float64)
    elif (part := table[:, places]).dtype.kind not in "biuf" and not {*map(type, part.flat)} <= {
        float,
        int,
        bool,
    }:
        return False
    values[:] = part.T
    return True


def numbers_part(values: np.ndarray, part: str | float) -> np.ndarray:
    if not part:
        return values
    return np.where(gaps := np.isnan(values), np.nan, part_of(np.where(gaps, 0, values), part, np))


def _finest_size(values: np.ndarray) -> list[float]:
    """Where its logs level off, if a linear scale would squash the smaller values together."""
    sample = np.sort(np.abs(values[:: len(values) // 4096 + 1]))
    sample = sample[: np.searchsorted(sample, np.inf)]
    if len(sizes := pd.unique(sample[sample > 0])) < 5:
        return []
    spans = sample[len(sample) * 9 // 10] / _DECADES > sizes[len(sizes) // 10]
    return [float(sizes[len(sizes) // 100])] * bool(spans)
