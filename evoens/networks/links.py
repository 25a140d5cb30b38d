"""From outputs to predictions and losses.

*Outputs* are (outputs, rows): logits, a single one for two classes, or a standard score.
*Predictions* are (rows, classes) probabilities, or (rows, 1) standard scores.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

PROBABILITY_FLOOR = 1e-7
SMOOTHED_ROWS = 1.5  # see `Truth.caution`


def to_predictions(outputs: np.ndarray, classify: bool) -> np.ndarray:
    if not classify:
        return outputs.T
    if len(outputs) == 1:
        outputs = np.concatenate([np.zeros_like(outputs), outputs])
    odds = np.exp(np.maximum(outputs - outputs.max(axis=0), -60))
    odds /= odds.sum(axis=0)
    return odds.T


def to_chances(logits: np.ndarray) -> np.ndarray:
    """Probabilities laid out as the logits are: (outputs, rows)."""
    return to_predictions(logits, True).T[-len(logits) :]


def to_outputs(predictions: np.ndarray, classify: bool, floor: float = 1e-4) -> np.ndarray:
    """The inverse of `to_predictions`, for members that give probabilities."""
    if not classify:
        return predictions.T.astype(np.float32)
    logs = np.log(predictions.T + floor).astype(np.float32)
    return logs[1:] - logs[:1] if len(logs) == 2 else logs - logs.mean(axis=0)


@dataclass(frozen=True, eq=False)
class Truth:
    """The targets of the scored rows: class codes or standard scores."""

    y: np.ndarray
    weight: np.ndarray  # float32, sums to 1
    n_classes: int  # 0 for regression
    # What ships is trained on all rows. A slope that made up for what the scored twins could not
    # know, such as a trend, would distort it.
    refitted: bool = False

    def subset(self, rows: np.ndarray | slice) -> Truth:
        weight = self.weight[rows]
        return replace(self, y=self.y[rows], weight=weight / weight.sum())

    @cached_property
    def _sign(self) -> np.ndarray:
        return (1 - 2 * self.y).astype(np.float32)

    @cached_property
    def _cells(self) -> np.ndarray:
        return self.y * len(self.y) + np.arange(len(self.y))

    def _right(self, outputs: np.ndarray) -> np.ndarray:
        """Each row's logit for its own class, from (..., classes, rows)."""
        return outputs.reshape(*outputs.shape[:-2], -1).take(self._cells, axis=-1)

    def mean(self, values: np.ndarray) -> Any:
        """The weighted mean along the last axis, by pairwise summation."""
        return (values * self.weight).sum(axis=-1)

    def loss(self, outputs: np.ndarray) -> np.ndarray:
        """Cross-entropy or mean squared error of (..., outputs, rows)."""
        return self.mean(self.row_losses(outputs))

    def row_losses(self, outputs: np.ndarray) -> np.ndarray:
        if not self.n_classes:
            return np.square(outputs[..., 0, :] - self.y)
        if self.n_classes == 2:
            wrong = outputs[..., 0, :] * self._sign
            losses = np.log(1 + np.exp(np.clip(wrong, -30, 30)))
        else:
            odds = outputs - self._right(outputs)[..., None, :]
            losses = np.log(np.exp(np.clip(odds, -30, 30, out=odds), out=odds).sum(axis=-2))
        return np.minimum(losses, np.float32(-np.log(PROBABILITY_FLOOR)))

    def caution(self, outputs: np.ndarray) -> np.ndarray:
        """What it adds to the mean loss to spread SMOOTHED_ROWS labels evenly over the classes.

        As in Platt scaling, it keeps a fit from growing sure where it has seen few mistakes.
        It is linear in the outputs, which are (..., outputs, rows).
        """
        if self.n_classes == 2:
            margins = outputs[..., 0, :] * self._sign / -2
        elif self.n_classes:
            margins = self._right(outputs) - outputs.mean(axis=-2)
        else:
            return np.zeros(outputs.shape[:-2])
        return SMOOTHED_ROWS * self.mean(margins) / len(self.y)

    def best_scale(self, outputs: np.ndarray) -> float:
        """The factor on the outputs that minimises the loss; on logits, an inverse temperature."""
        pull = 2 / len(self.y)  # towards 1, for outputs that are all but zero
        if not self.n_classes:
            slope = (self.mean(outputs[0] * self.y) + pull) / (self.mean(outputs[0] ** 2) + pull)
            return 1.0 if self.refitted else max(float(slope), 0.01)
        caution, scale = self.caution(outputs), 1.0
        if self.n_classes == 2:
            outputs = np.concatenate([np.zeros_like(outputs), outputs])
        right = self._right(outputs)
        for _ in range(8):
            weighted = to_predictions(outputs * np.float32(scale), True).T * outputs
            expected = weighted.sum(axis=0)
            slope = self.mean(expected - right) + caution + pull * (scale - 1)
            curvature = self.mean((weighted * outputs).sum(axis=0) - expected**2) + pull
            step = float(np.clip(-slope / max(curvature, pull), -scale / 2, scale))
            scale += step
            if abs(step) < 0.05 * scale:
                break
        return scale
