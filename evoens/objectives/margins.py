"""How far inside a constraint's bound a point must lie, for it to hold on new rows too.

A random quarter of the scored rows differs from them all as much as half as many new rows would.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evoens.objectives.candidate import Candidate, ScoredRows
from evoens.objectives.conditions import Condition
from evoens.objectives.objective import Objective, ObjectiveError
from evoens.stored import stored

_DEVIATIONS = 1.35  # nine times in ten
_ROUNDS = 8
# Shares of the bound: a margin above the first is given up, and the second is kept instead.
_TOO_WIDE, _INSTEAD = 0.8, 0.15


@stored
@dataclass(frozen=True)
class Margin:
    kept: float = 0.0
    needed: float = 0.0  # NaN if parts of the rows cannot be scored


class Resampling:
    def __init__(self, rows: ScoredRows, folds: Sequence[np.ndarray]) -> None:
        """`folds` are positions among the rows. They show how twins, or periods, differ."""
        self._rows, self._folds = rows, [each for each in folds if len(each)]

    @cached_property
    def _parts(self) -> list[tuple[np.ndarray, ScoredRows]]:
        rng, rows = np.random.default_rng(0), self._rows
        lots = (
            np.arange(len(rows.y_true))
            if rows.lots is None
            else np.unique(rows.lots, return_inverse=True)[1]
        )
        dealt = (rng.permutation(lots.max() + 1)[lots] % 4 for _ in range(_ROUNDS))
        quarters = [np.flatnonzero(each == quarter) for each in dealt for quarter in range(4)]
        return [(own, rows.subset(own)) for own in (*quarters, *self._folds) if len(own)]

    def values(self, objective: Objective, candidate: Candidate) -> tuple[np.ndarray, np.ndarray]:
        """On the quarters and on the folds. A total is scaled up to all the rows."""

        def value(rows: np.ndarray, scored: ScoredRows) -> float:
            try:
                return objective(candidate.on(rows, scored))
            except ObjectiveError:  # such as a group that this part lacks
                return np.nan

        with warnings.catch_warnings(action="ignore"):
            values = np.array([value(*part) for part in self._parts])
        whole = objective(candidate)
        shares = [len(rows) / len(self._rows.y_true) for rows, _ in self._parts]
        if abs(np.median(values / shares) - whole) < abs(np.median(values) - whole) / 3:
            values = values / shares
        return values[: -len(self._folds)], values[-len(self._folds) :]

    def margin(self, condition: Condition, objective: Objective, candidate: Candidate) -> Margin:
        quarters, folds = (own[np.isfinite(own)] for own in self.values(objective, candidate))
        needed = np.nan
        if len(quarters) > 2 * _ROUNDS:
            spread = max(quarters.std(ddof=1), folds.std() if len(folds) > 2 else 0)
            drift = condition.sign * (
                quarters.mean() - objective(candidate)
            )  # a gap grows with noise
            needed = float(max(drift, 0) + _DEVIATIONS * spread)
        reach = abs(condition.bound)
        return Margin(
            needed if needed <= _TOO_WIDE * (reach or np.inf) else _INSTEAD * reach, needed
        )
