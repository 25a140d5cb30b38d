"""The target's mean and the rows' count for each value of a category, a code or a cross of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from evoens.inputs.block import Block, Cells, OnnxInputs
from evoens.kernels.scaling import combine_keys, write_found
from evoens.onnx_graph import Tensor, total
from evoens.stored import stored


def key_ranges(X: np.ndarray, columns: Sequence[int]) -> np.ndarray:
    """(2, columns): the lowest whole number in each, and how many there are from there on."""
    cells = np.floor(X[:, list(columns)])
    low, high = np.fmin.reduce(cells), np.fmax.reduce(cells)
    return np.array([low, high - low + 1], np.int64)


def keys_of(X: np.ndarray, columns: Sequence[int], ranges: np.ndarray) -> np.ndarray:
    keys = np.empty(len(X), np.int64)
    combine_keys(keys, X, np.array(columns, np.int64), ranges)
    return keys


@stored
@dataclass(frozen=True, eq=False)
class Lookup(Block):
    """A key that is not known gives zeros."""

    columns: tuple[int, ...]  # encoded columns that hold codes or whole numbers
    ranges: np.ndarray
    keys: np.ndarray  # int64, ascending
    table: np.ndarray  # float32 (keys, columns that it writes)
    roles: tuple[str, ...]  # "mean", "count" or "score"

    def __post_init__(self) -> None:
        fitting = self.table.shape == (len(self.keys), len(self.roles)) and self.keys.ndim == 1
        if not (fitting and self.ranges.shape == (2, len(self.columns))):
            raise ValueError("The arrays of a look-up do not fit together.")

    @property
    def width(self) -> int:
        return len(self.roles)

    @property
    def parents(self) -> list[tuple[int, ...]]:
        return [self.columns] * self.width

    @property
    def costs(self) -> np.ndarray:
        return np.full(self.width, len(self.keys))

    @property
    def shared_cost(self) -> int:
        return len(self.keys) + self.ranges.size

    def describe(self, table_names: Sequence[str], earlier: Sequence[str]) -> list[str]:
        key = " & ".join(earlier[column] for column in self.columns)
        return [f"{role} by {key}" for role in self.roles]

    def keeping(self, kept: np.ndarray, position: np.ndarray) -> Lookup:
        columns = tuple(position[list(self.columns)].tolist())
        roles = tuple(compress(self.roles, kept))
        return replace(self, columns=columns, table=self.table.compress(kept, axis=1), roles=roles)

    def write(self, X: np.ndarray, start: int, cells: Cells | None) -> None:
        write_found(X, start, keys_of(X, self.columns, self.ranges), self.keys, self.table)

    def export(self, inputs: OnnxInputs) -> Tensor:
        low, count = self.ranges.astype(np.float64)
        digits = inputs.encoded(self.columns).cast(np.float64).floor() - low
        inside = digits.apply("GreaterOrEqual", 0, dtype=bool).apply(
            "And", digits.apply("Less", count, dtype=bool)
        )
        radix = np.append(np.cumprod(self.ranges[1, :0:-1] + 1)[::-1], 1)
        keys = inside.where(digits, count).cast(np.int64).apply("MatMul", radix)
        rows = keys.looked_up(
            {-1: -1} | {key: row for row, key in enumerate(self.keys.tolist())}, -1
        )
        return inputs.graph.constant(np.pad(self.table, ((0, 1), (0, 0)))).apply("Gather", rows)


@stored
@dataclass(frozen=True, eq=False)
class LookupSum(Block):
    """A linear model over many crosses: each gives a weight for its key, and they are added."""

    parts: tuple[Lookup, ...]

    def __post_init__(self) -> None:
        if len({each.width for each in self.parts}) != 1:
            raise ValueError("The arrays of a look-up do not fit together.")

    @property
    def width(self) -> int:
        return self.parts[0].width

    @cached_property
    def parents(self) -> list[tuple[int, ...]]:
        return [tuple(sorted({at for each in self.parts for at in each.columns}))] * self.width

    @property
    def costs(self) -> np.ndarray:
        return np.sum([each.costs for each in self.parts], axis=0)

    @property
    def shared_cost(self) -> int:
        return sum(each.shared_cost for each in self.parts)

    def describe(self, table_names: Sequence[str], earlier: Sequence[str]) -> list[str]:
        names = ", ".join(earlier[column] for column in self.parents[0])
        return [f"score by crosses of {names}"] * self.width

    def keeping(self, kept: np.ndarray, position: np.ndarray) -> LookupSum:
        return LookupSum(tuple(each.keeping(kept, position) for each in self.parts))

    def write(self, X: np.ndarray, start: int, cells: Cells | None) -> None:
        for each in self.parts:
            each.write(X, start, cells)

    def export(self, inputs: OnnxInputs) -> Tensor:
        return total(each.export(inputs) for each in self.parts)
