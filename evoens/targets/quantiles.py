"""Quantiles under the pinball loss, and with the median the absolute error."""

from typing import Any, ClassVar, Self

import numpy as np

from evoens.kernels.descent import Examples
from evoens.stored import stored
from evoens.targets.base import Truth
from evoens.targets.values import Values


def weighted_quantile(values: np.ndarray, weight: np.ndarray, level: Any) -> Any:
    order = np.argsort(values)
    reached = np.cumsum(weight[order], dtype=float) - weight[order] / 2
    return np.interp(level, reached / weight.sum(dtype=float), values[order])


@stored
class Quantile(Values):
    metric, option = "pinball_loss", "quantile"
    usual_setting: ClassVar[float | None] = None
    drifts = True
    asked_by: ClassVar = {"mean_pinball_loss": "alpha", "d2_pinball_score": "alpha"}

    @classmethod
    def fit(cls, y: np.ndarray, weight: np.ndarray, setting: float = 0.5) -> Self:
        centre = float(weighted_quantile(y, weight, setting))
        return cls(centre, super().fit(y, weight).scale, setting)

    @staticmethod
    def slope(output: Any, goal: Any, setting: Any) -> Any:
        return (np.sign(output - goal) + 1) / 2 - setting

    def curvature(self, outputs: np.ndarray, goals: np.ndarray) -> np.ndarray:
        """As in iteratively reweighted least squares."""
        gaps = np.abs(outputs - goals)
        return (self.setting * (1 - self.setting)) ** 0.5 / (gaps + 0.3 * gaps.mean() + 1e-6)

    def soft_losses(self, outputs: np.ndarray, goals: np.ndarray) -> np.ndarray:
        gaps = (goals - outputs)[..., 0]
        return np.abs(gaps) + gaps * np.float32(2 * self.setting - 1)

    def as_metric(self, loss: float) -> float:
        return loss / 2 * self.scale

    def imitating(self, X: np.ndarray, outputs: np.ndarray, weight: np.ndarray) -> Examples:
        """By the median: the teacher's outputs are quantiles already."""
        return super().imitating(X, outputs, weight)._replace(setting=0.5)

    def divergence(self, outputs: np.ndarray, right: np.ndarray, truth: Truth) -> float:
        squares = np.square(outputs - right)[0]
        return float(truth.mean(squares * self.curvature(right[0], truth.y))) / 2

    def best_shift(self, outputs: np.ndarray, truth: Truth) -> float:
        misses = truth.y - outputs[0]
        return float(weighted_quantile(misses, truth.weight, self.setting))


@stored
class AbsoluteError(Quantile):
    metric, option, usual_setting = "mae", "", 0.5
    asked_by: ClassVar = dict.fromkeys(
        ["mae", "mean_absolute_error", "median_absolute_error", "d2_absolute_error_score"], ""
    )

    def as_metric(self, loss: float) -> float:
        return loss * self.scale
