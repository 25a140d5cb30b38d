"""Logistic or linear regression on members' outputs, with no negative weight."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import nnls

from evoens.networks.links import Truth, to_chances

MAX_CORRECTIONS = 2
_LEAST_NATS, _LEAST_SHARE = 1.0, 1e-3  # of the loss: what a correction must save to be kept
_MAX_CELLS = 160_000  # rows times outputs


@dataclass(frozen=True)
class LinearFit:
    """Newton's method on the summed negative log likelihood."""

    stack: np.ndarray  # (members, outputs, rows)
    truth: Truth
    start: np.ndarray
    prior: float  # pulls the weights towards `start`, as firmly as so many rows would

    def solve(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """From a first guess to the best weights, the loss's Hessian there, and the loss."""
        n_rows = len(self.truth.y)
        # A squared error is measured against the start's own, which stands in for the noise.
        noise = 1.0 if self.truth.n_classes else 2 * self._loss(self.start) + 1e-12
        scale, pull = n_rows / noise, self.prior * np.eye(len(weights))

        def cost(point: np.ndarray) -> float:
            return scale * self._loss(point) + self.prior * np.square(point - self.start).sum() / 2

        least = cost(weights)
        for _ in range(12):
            slope, hessian = self._derivatives(weights)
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
        return np.tensordot(weights.astype(np.float32), self.stack, 1)

    def _loss(self, weights: np.ndarray) -> float:
        outputs = self._outputs(weights)
        return float(self.truth.loss(outputs) + self.truth.caution(outputs))

    def _derivatives(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        stack, truth = self.stack, self.truth
        flat, outputs = stack.reshape(len(stack), -1), self._outputs(weights)
        if not truth.n_classes:
            weighted = 2 * flat.astype(float) * truth.weight
            return weighted @ (outputs[0] - truth.y), weighted @ flat.T
        chances = to_chances(outputs)
        hits = truth.y == np.arange(truth.n_classes)[-len(outputs) :, None]
        weighted = stack * chances
        means = weighted.sum(axis=1)
        weighted *= truth.weight
        hessian = weighted.reshape(flat.shape) @ flat.T - (means * truth.weight) @ means.T
        slope = flat @ ((chances - hits) * truth.weight).ravel() + truth.caution(stack)
        return slope.astype(float), hessian.astype(float)


def choose_corrections(
    outputs: np.ndarray, corrections: Sequence[np.ndarray], truth: Truth
) -> tuple[list[int], np.ndarray]:
    """The positions of those worth keeping, the most useful first, and the weights for a sum.

    The first weight is that of the ensemble's own `outputs`.
    """
    rows = slice(None, None, -(-outputs.size // _MAX_CELLS))
    stack, truth = np.stack([each[:, rows] for each in (outputs, *corrections)]), truth.subset(rows)
    kept, pinned = np.arange(len(stack)), truth.refitted and not truth.n_classes
    if pinned:  # the ensemble keeps its weight of 1, and the corrections explain the rest
        truth, stack[0] = replace(truth, y=truth.y - stack[0, 0]), 0
    weights = start = (kept == 0).astype(float)
    while len(kept) > 1:
        weights, hessian, loss = LinearFit(stack[kept], truth, start[kept], 1.0).solve(weights)
        # Wald's estimate of what the loss would rise by without each.
        worth = (weights**2 / np.linalg.inv(hessian).diagonal() / 2)[1:]
        if len(worth) <= MAX_CORRECTIONS and worth.min() > max(_LEAST_NATS, _LEAST_SHARE * loss):
            order = np.argsort(-worth, kind="stable")
            return (kept[1:][order] - 1).tolist(), np.append(weights[0], weights[1:][order])
        stays = np.append(True, (worth > 0) & (np.arange(len(worth)) != worth.argmin()))
        kept, weights = kept[stays], weights[stays]
    return [], np.ones(1)
