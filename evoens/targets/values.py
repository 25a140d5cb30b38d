"""Numbers as the target."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from evoens.kernels.descent import IDENTITY
from evoens.onnx_graph import Tensor
from evoens.stored import stored
from evoens.targets.base import Target, Truth


@dataclass(frozen=True, eq=False)
class Values(Target):
    """Networks see them shifted by `mean` and cut by `scale`."""

    mean: float = 0.0
    scale: float = 1.0
    classes, link = None, IDENTITY

    @classmethod
    def fit(cls, y: np.ndarray, weight: np.ndarray) -> Self:
        if np.abs(y).max() > 1e150:
            raise ValueError("The target y has values beyond 1e150. Scale it down.")
        mean = float(np.average(y, weights=weight))
        reach = float(np.abs(y - mean).max()) or 1.0  # keeps the squares within range
        spread = np.sqrt(np.average(((y - mean) / reach) ** 2, weights=weight)) * reach
        return cls(mean, float(spread) or max(abs(mean), 1.0) * 1e-12)

    def encode(self, y: np.ndarray) -> np.ndarray:
        return ((y - self.mean) / self.scale).astype(np.float32)

    def decode(self, predictions: np.ndarray) -> np.ndarray:
        return self.in_units(predictions[:, 0])

    def in_units(self, predictions: np.ndarray) -> np.ndarray:
        return predictions.astype(np.float64) * self.scale + self.mean

    def goals(self, y: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(y[:, None], np.float32)

    def means(self, outputs: np.ndarray) -> np.ndarray:
        return outputs

    def outputs(self, predictions: np.ndarray, floor: float = 1e-4) -> np.ndarray:
        return predictions.T.astype(np.float32)

    def export(self, outputs: Tensor) -> dict[str, str]:
        values = outputs.cast(np.float64) * self.scale + self.mean
        outputs.graph.output("value", values.apply("Squeeze", np.array([1], np.int64)))
        return {}


@stored
class SquaredError(Values):
    metric = "rmse"

    def baseline(self, mean_goal: np.ndarray) -> np.ndarray:
        return mean_goal

    def row_losses(self, outputs: np.ndarray, truth: Truth) -> np.ndarray:
        return np.square(outputs[..., 0, :] - truth.y)

    def soft_losses(self, outputs: np.ndarray, goals: np.ndarray) -> np.ndarray:
        return np.square(outputs - goals)[:, 0]

    def slopes(self, outputs: np.ndarray, goals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return goals - outputs, np.ones_like(goals)

    def linearised(self, outputs: np.ndarray, goals: np.ndarray) -> tuple[Any, np.ndarray]:
        return 1, goals

    def derivatives(
        self, stack: np.ndarray, outputs: np.ndarray, truth: Truth
    ) -> tuple[np.ndarray, np.ndarray]:
        weighted = 2 * stack[:, 0].astype(float) * truth.weight
        return weighted @ (outputs[0] - truth.y), weighted @ stack[:, 0].T

    def dispersion(self, loss: float) -> float:
        return 2 * loss + 1e-12

    def best_scale(self, outputs: np.ndarray, truth: Truth) -> float:
        pull = 2 / len(truth.y)  # towards 1, for outputs that are all but zero
        slope = (truth.mean(outputs[0] * truth.y) + pull) / (truth.mean(outputs[0] ** 2) + pull)
        return 1.0 if truth.refitted else max(float(slope), 0.01)
