"""Sums, differences, products and ratios of a table's numbers."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import compress
from typing import Any

import numpy as np

from evoens.inputs.block import Block, Cells, OnnxInputs
from evoens.inputs.numbers import export_scaled, statistics_of
from evoens.kernels.scaling import SCALED, write_numbers
from evoens.onnx_graph import Tensor
from evoens.stored import stored

# An encoded column that holds raw values, or (sign, left, right).
Formula = Any
OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def evaluate(formula: Formula, leaf: Callable[[int], Any]) -> Any:
    if not isinstance(formula, tuple):
        return leaf(formula)
    return OPERATIONS[formula[0]](evaluate(formula[1], leaf), evaluate(formula[2], leaf))


def leaves(formula: Formula) -> tuple[int, ...]:
    return leaves(formula[1]) + leaves(formula[2]) if isinstance(formula, tuple) else (formula,)


def _rebuilt(formula: Formula, leaf: Callable[[int], Any], join: Callable[..., Any]) -> Any:
    if not isinstance(formula, tuple):
        return leaf(formula)
    return join(formula[0], *(_rebuilt(side, leaf, join) for side in formula[1:]))


def _values(formulas: Sequence[Formula], X: np.ndarray) -> np.ndarray:
    """(formulas, rows). Nought over nought, like a missing cell, gives NaN."""
    leaf = cache(lambda column: X[:, column].astype(np.float64))
    with np.errstate(all="ignore"):
        return np.array([evaluate(formula, leaf) for formula in formulas])


@stored
@dataclass(frozen=True, eq=False)
class Formulas(Block):
    formulas: tuple[Formula, ...]
    statistics: np.ndarray  # as those of `Numbers`

    def __post_init__(self) -> None:
        if self.statistics.shape != (4, len(self.formulas)):
            raise ValueError("The encoder's formulas do not fit together.")

    @classmethod
    def fit(cls, formulas: Sequence[Formula], X: np.ndarray) -> Formulas:
        sample = _values(formulas, X[:: len(X) // 20_000 + 1])
        return cls(tuple(formulas), np.array([statistics_of(each) for each in sample]).T.copy())

    @property
    def width(self) -> int:
        return len(self.formulas)

    @property
    def parents(self) -> list[tuple[int, ...]]:
        return [leaves(formula) for formula in self.formulas]

    @property
    def costs(self) -> np.ndarray:
        return np.full(self.width, 4)

    def describe(self, table_names: Sequence[str], earlier: Sequence[str]) -> list[str]:
        texts = (_rebuilt(f, earlier.__getitem__, "({1} {0} {2})".format) for f in self.formulas)
        return [text[1:-1] for text in texts]

    def keeping(self, kept: np.ndarray, position: np.ndarray) -> Formulas:
        moved = (
            _rebuilt(f, position.item, lambda *node: node) for f in compress(self.formulas, kept)
        )
        return Formulas(tuple(moved), self.statistics.compress(kept, axis=1))

    def write(self, X: np.ndarray, start: int, cells: Cells | None) -> None:
        self.write_values(X, start, X)

    def write_values(self, out: np.ndarray, start: int, X: np.ndarray) -> None:
        places, modes = np.arange(self.width), np.full(self.width, SCALED, np.uint8)
        write_numbers(out, start, _values(self.formulas, X), places, modes, self.statistics)

    def export(self, inputs: OnnxInputs) -> Tensor:
        leaf = cache(lambda column: inputs.encoded([column]).cast(np.float64))
        values = Tensor.beside(*(evaluate(formula, leaf) for formula in self.formulas))
        return export_scaled(values, values.is_nan(), self.statistics)
