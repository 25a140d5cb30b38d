"""Logistic or linear regression on members' outputs, with no negative weight."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import nnls

from evoens.targets.base import Truth


@dataclass(frozen=True)
class LinearFit:
    """Newton's method on the summed negative log likelihood."""

    stack: np.ndarray  # (members, outputs, rows)
    truth: Truth
    start: np.ndarray
    prior: float  # pulls the weights towards `start`, as firmly as so many rows would
    offset: Any = 0.0  # is added to the weighted sum

    def solve(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """From a start to the best weights, the loss's Hessian there, and the loss."""
        target, pull = self.truth.target, self.prior * np.eye(len(weights))
        scale = len(self.truth.y) / target.dispersion(self._loss(self.start))

        def cost(point: np.ndarray) -> float:
            return scale * self._loss(point) + self.prior * np.square(point - self.start).sum() / 2

        least = cost(weights)
        for _ in range(12):
            slope, hessian = target.derivatives(self.stack, self._outputs(weights), self.truth)
            slope, hessian = scale * slope + pull @ (weights - self.start), scale * hessian + pull
            values, vectors = np.linalg.eigh(hessian)
            root = vectors.T * np.sqrt(np.maximum(values, self.prior))[:, None]
            step = nnls(root, root @ weights - np.linalg.solve(root.T, slope))[0] - weights
            if -slope @ step < 0.1:
                break
            while (trial := cost(weights + step)) > least and np.abs(step).max() > 1e-3:
                step /= 2
            weights, least = weights + step, trial
        return weights, root.T @ root, least

    def _outputs(self, weights: np.ndarray) -> np.ndarray:
        return np.tensordot(weights.astype(np.float32), self.stack, 1) + self.offset

    def _loss(self, weights: np.ndarray) -> float:
        outputs = self._outputs(weights)
        return float(self.truth.loss(outputs) + self.truth.target.caution(outputs, self.truth))
