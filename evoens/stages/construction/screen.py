"""Scores candidate inputs against the residuals on one fold's training rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from evoens.inputs.dataset import Fold
from evoens.inputs.formulas import evaluate
from evoens.kernels.screening import N_EDGES, cells_by_key, cells_by_rank, saving
from evoens.members.family import Model

# A formula, (CROSS, encoded columns that hold codes...), or (JOINT, tuples of such columns...).
Spec = tuple[Any, ...]
CROSS, JOINT = "&", "&&"
_MOST_ROWS, _MOST_OUTPUTS = 32_768, 3
_SHARPNESS = 0.85  # on its training rows an ensemble is surer than it will be on new ones
_PRIOR_ROWS = 4
_TAKEN = 0.2  # of a cross's steps: its noisy means leave much to similar crosses


class Screen:
    """Savings are in nats."""

    def __init__(
        self, fold: Fold, team: Sequence[Model], columns: Sequence[int], rng: np.random.Generator
    ) -> None:
        data, target = fold.data, fold.data.target
        rows = rng.permutation(fold.train)[:_MOST_ROWS]
        outputs = np.mean([each.outputs(data.X, rows) for each in team], axis=0).T
        outputs *= np.float32(_SHARPNESS if target.n_classes else 1)
        goals, weight = data.goals[rows], data.weight[rows]
        gradient, curvature = (each.T * weight for each in target.slopes(outputs, goals))
        worst = np.argsort(-np.square(gradient).sum(axis=1), kind="stable")[:_MOST_OUTPUTS]
        gradient, curvature = gradient[worst], curvature[worst]
        # Outliers would decide alone, and then every saving is scaled to the noise that is left.
        reach = 6 * gradient.std() if not target.n_classes else np.inf
        gradient = gradient.clip(-reach, reach)
        unit = max(np.square(gradient).sum() / curvature.sum(), 0.5 if target.n_classes else 1e-20)
        self.gradient, self.curvature = (
            np.ascontiguousarray(each / unit, np.float32) for each in (gradient, curvature)
        )
        loss = float(weight @ target.soft_losses(outputs, goals))
        self.loss = loss / (1 if target.n_classes else 2 * unit)
        self._place = {column: at for at, column in enumerate(columns)}
        self.values = np.ascontiguousarray(data.X.take(rows, axis=0).take(columns, axis=1).T)
        self._codes = (
            np.floor(np.nan_to_num(self.values, nan=-7.0)).clip(-2e9, 2e9).astype(np.int32)
        )
        self._least_rows, self._n_bits = data.least_rows, len(rows).bit_length() + 1
        self._prior = _PRIOR_ROWS * float(self.curvature.mean())
        self._sums = np.zeros((max(1 << self._n_bits, 2 * N_EDGES + 2), 3), np.float32)
        self._cells, self._steps = np.empty(len(rows), np.int32), np.empty_like(self.gradient)

    def __len__(self) -> int:
        return len(self._cells)

    def saving(self, spec: Spec, n_rows: int | None = None) -> float:
        cells = self._cells[:n_rows]
        if spec[0] == CROSS:
            cells_by_key(
                cells, self._codes, np.array([self._place[c] for c in spec[1:]]), self._n_bits
            )
        else:
            values = evaluate(spec, lambda column: self.values[self._place[column], :n_rows])
            cells_by_rank(cells, values, np.sort(values[:127]))
        return float(
            saving(
                self._steps,
                cells,
                self.gradient,
                self.curvature,
                self._sums,
                self._prior,
                self._least_rows,
            )
        )

    def take(self, spec: Spec) -> None:
        """From now on only what this input leaves unexplained counts."""
        self.saving(spec)
        self.gradient -= self.curvature * self._steps * (_TAKEN if spec[0] == CROSS else 1)
