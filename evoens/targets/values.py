"""Numbers as the target, under any loss."""

from abc import abstractmethod
from dataclasses import dataclass
from operator import mul
from typing import Any, ClassVar, Self

import numpy as np
from scipy.optimize import minimize_scalar

from evoens.kernels.descent import IDENTITY, Examples
from evoens.kernels.slopes import compiled_slope
from evoens.onnx_graph import Tensor, total
from evoens.stored import stored
from evoens.targets.base import Target, Truth

_ROWS_TO_CALIBRATE = 8192


@dataclass(frozen=True, eq=False)
class Values(Target):
    """Networks see them shifted by `mean` and cut by `scale`.

    A loss is a subclass with `soft_losses`, `slope`, `curvature` and `as_metric`. It is convex in
    the outputs, and `fit` places the target so that outputs of zero are the best constant.
    """

    mean: float = 0.0
    scale: float = 1.0
    setting: float = 0.0  # of the loss, such as its quantile
    classes, link = None, IDENTITY
    option: ClassVar[str] = ""  # the estimator's parameter that gives the setting
    usual_setting: ClassVar[float | None] = 0.0
    # The metrics that call for this loss, each with the argument that holds the setting, if any.
    asked_by: ClassVar[dict[str, str]] = {}
    lowest: ClassVar[float] = -np.inf  # of the goals

    @staticmethod
    @abstractmethod
    def slope(output: Any, goal: Any, setting: Any) -> Any:
        """Half the loss's derivative. It must suit NumPy's arrays and Numba's scalars alike."""

    @abstractmethod
    def curvature(self, outputs: np.ndarray, goals: np.ndarray) -> np.ndarray:
        """The slope's derivative, or a positive stand-in under which Newton's steps are safe."""

    @classmethod
    def fit(cls, y: np.ndarray, weight: np.ndarray, setting: float = 0.0) -> Self:
        if np.abs(y).max() > 1e150:
            raise ValueError("The target y has values beyond 1e150. Scale it down.")
        mean = float(np.average(y, weights=weight))
        reach = float(np.abs(y - mean).max()) or 1.0  # keeps the squares within range
        spread = np.sqrt(np.average(((y - mean) / reach) ** 2, weights=weight)) * reach
        return cls(mean, float(spread) or max(abs(mean), 1.0) * 1e-12, setting)

    def encode(self, y: np.ndarray) -> np.ndarray:
        return ((y - self.mean) / self.scale).astype(np.float32)

    def decode(self, predictions: np.ndarray) -> np.ndarray:
        return self.in_units(predictions[:, 0])

    def in_units(self, predictions: np.ndarray) -> np.ndarray:
        return predictions.astype(np.float64) * self.scale + self.mean

    def goals(self, y: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(y[:, None], np.float32)

    def baseline(self, mean_goal: np.ndarray) -> np.ndarray:
        return 0 * mean_goal

    def means(self, outputs: np.ndarray) -> np.ndarray:
        return outputs

    def outputs(self, predictions: np.ndarray, floor: float = 1e-4) -> np.ndarray:
        return predictions.T.astype(np.float32)

    def examples(self, X: np.ndarray, goals: np.ndarray, weight: np.ndarray) -> Examples:
        plain = super().examples(X, goals, weight)
        return plain._replace(slope=compiled_slope(self.slope), setting=float(self.setting))

    def row_losses(self, outputs: np.ndarray, truth: Truth) -> np.ndarray:
        return self.soft_losses(np.swapaxes(outputs, -1, -2), truth.y[:, None])

    def slopes(self, outputs: np.ndarray, goals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        slope = self.slope(outputs, goals, np.float32(self.setting))
        return -slope.astype(np.float32), self.curvature(outputs, goals).astype(np.float32)

    def linearised(self, outputs: np.ndarray, goals: np.ndarray) -> tuple[Any, np.ndarray]:
        gradient, curvature = self.slopes(outputs.T, goals)
        return curvature[:, 0] / curvature.mean(), outputs.T + gradient / curvature

    def derivatives(
        self, stack: np.ndarray, outputs: np.ndarray, truth: Truth
    ) -> tuple[np.ndarray, np.ndarray]:
        gradient, curvature = self.slopes(outputs[0], truth.y)
        weighted = 2 * stack[:, 0].astype(float) * truth.weight
        return -weighted @ gradient, (weighted * curvature) @ stack[:, 0].T

    def dispersion(self, loss: float) -> float:
        return 2 * loss + 1e-12

    def best_scale(self, outputs: np.ndarray, truth: Truth) -> float:
        if truth.refitted:
            return 1.0
        rows = slice(None, None, len(truth.y) // _ROWS_TO_CALIBRATE + 1)
        few, outputs = truth.subset(rows), outputs[:, rows]
        pull = 0.5 * float(few.loss(outputs)) / len(few.y)  # towards 1

        def loss(scale: float) -> float:
            return float(few.loss(outputs * np.float32(scale))) + pull * (scale - 1) ** 2

        return float(minimize_scalar(loss, bounds=(0.01, 2), options={"xatol": 2e-3}).x)

    def exported_means(self, outputs: Tensor) -> Tensor:
        return outputs

    def exported_mean(self, weights: list[float], members: list[Tensor]) -> Tensor:
        return total(map(mul, members, weights, strict=True))

    def export(self, outputs: Tensor, deciding: Tensor) -> dict[str, str]:
        self.export_values("value", self.exported_means(outputs))
        return {}

    def export_values(self, name: str, means: Tensor) -> None:
        values = means.cast(np.float64) * self.scale + self.mean
        means.graph.output(name, values.apply("Squeeze", np.array([1], np.int64)))


@stored
class SquaredError(Values):
    """The trainer's own loss, and much about it has a closed form."""

    metric, error_power = "rmse", 0.5
    examples = Target.examples

    @staticmethod
    def slope(output: Any, goal: Any, setting: Any) -> Any:
        return output - goal

    def curvature(self, outputs: np.ndarray, goals: np.ndarray) -> np.ndarray:
        return np.ones_like(goals)

    def soft_losses(self, outputs: np.ndarray, goals: np.ndarray) -> np.ndarray:
        return np.square(outputs - goals)[..., 0]

    def as_metric(self, loss: float) -> float:
        return float(loss**0.5 * self.scale)

    def baseline(self, mean_goal: np.ndarray) -> np.ndarray:
        return mean_goal

    def best_scale(self, outputs: np.ndarray, truth: Truth) -> float:
        pull = 2 / len(truth.y)  # towards 1, for outputs that are all but zero
        slope = (truth.mean(outputs[0] * truth.y) + pull) / (truth.mean(outputs[0] ** 2) + pull)
        return 1.0 if truth.refitted else max(float(slope), 0.01)
