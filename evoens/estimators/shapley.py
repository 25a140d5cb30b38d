"""Shapley values of a table's columns, against a few background rows.

A row's columns replace a background row's one at a time, in a random order and in its reverse.
Such a pair is exact for effects of up to two columns. All rows take the same orders, so a row's
values do not depend on which others are explained with it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evoens.inputs.encoder import Encoder

_WORK_PER_ROW, _LEAST_SIZE, _MOST_ROUNDS = 1e8, 20_000, 24  # work is evaluations times parameters
_CELLS_AT_ONCE = 1 << 21


@dataclass(frozen=True)
class Shapley:
    encoder: Encoder
    background: np.ndarray  # encoded
    values: Callable[[np.ndarray], np.ndarray]  # of encoded rows, as (outputs, rows)
    n_parameters: int

    @cached_property
    def _group(self) -> np.ndarray:
        """Per encoded column, its table column's place among the needed ones."""
        return np.searchsorted(self.encoder.needed, self.encoder.source)

    @cached_property
    def _orders(self) -> np.ndarray:
        """(walks, columns). Walk k starts from background row k modulo their number."""
        count, n_rows = len(self.encoder.needed), len(self.background)
        work = 2 * n_rows * count * max(self.n_parameters, _LEAST_SIZE)
        n_rounds = int(np.clip(_WORK_PER_ROW // max(work, 1), 1, _MOST_ROUNDS))
        forwards = np.random.default_rng(0).random((n_rounds * n_rows, count)).argsort(axis=1)
        return np.vstack([forwards, forwards[:, ::-1]])

    @cached_property
    def starts(self) -> np.ndarray:
        """The background rows' values."""
        return self.values(self.background)

    @property
    def rows_at_once(self) -> int:
        return max(8192 // max(self._orders.size, 1), 1)

    def of(self, X: np.ndarray, output: np.ndarray) -> np.ndarray:
        """(rows, needed columns), for each row's own `output`."""
        orders, encoder = self._orders, self.encoder
        origin, count = np.arange(len(orders)) % len(self.background), orders.shape[1]
        unequal = (X[:, None] != self.background) & ~(
            np.isnan(X[:, None]) & np.isnan(self.background)
        )
        unequal[..., list(encoder.parents)] = False
        by_group = np.argsort(self._group, kind="stable")
        differs = np.logical_or.reduceat(
            unequal[..., by_group], np.searchsorted(self._group[by_group], np.arange(count)), axis=2
        )
        # Only the steps that change something are evaluated.
        row, walk, step = np.nonzero(differs[:, origin[:, None], orders])
        turn = orders.argsort(axis=1).astype(np.int32)[:, self._group]
        values = np.empty(len(row))
        for at in np.array_split(np.arange(len(row)), len(row) * X.shape[1] // _CELLS_AT_ONCE + 1):
            if len(at):
                mixed = np.where(
                    turn[walk[at]] <= step[at, None], X[row[at]], self.background[origin[walk[at]]]
                )
                encoder.derive(mixed)
                values[at] = self.values(mixed)[output[row[at]], np.arange(len(at))]
        opens = np.diff(row * len(orders) + walk, prepend=-1) != 0
        before = np.where(opens, self.starts[output[row], origin[walk]], np.roll(values, 1))
        sums = np.bincount(row * count + orders[walk, step], values - before, len(X) * count)
        return sums.reshape(len(X), count) / len(orders)
