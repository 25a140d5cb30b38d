"""Counts and amounts, under a Tweedie deviance with a log link."""

from typing import Any, ClassVar, Self

import numpy as np

from evoens.onnx_graph import Tensor
from evoens.stored import stored
from evoens.targets.base import Truth
from evoens.targets.values import Values

_REACH = 20.0  # of the outputs


@stored
class Tweedie(Values):
    """Values are cut by their mean, and outputs are the logs of that."""

    metric, option, usual_setting = "tweedie_deviance", "power", 1.5
    asked_by: ClassVar = {"mean_tweedie_deviance": "power", "d2_tweedie_score": "power"}
    lowest, drifts = 0.0, True

    @classmethod
    def fit(cls, y: np.ndarray, weight: np.ndarray, setting: float = 1.5) -> Self:
        if y.min() < 0 or not y.any() or (setting == 2 and not y.all()):
            wanted = "above 0" if setting == 2 else "of 0 or more, not all 0"
            raise ValueError(f"The {cls.metric} needs targets {wanted}, but y holds {y.min():g}.")
        return cls(0.0, super().fit(y, weight).mean, setting)

    @staticmethod
    def slope(output: Any, goal: Any, setting: Any) -> Any:
        held = np.minimum(np.maximum(output, -_REACH), _REACH)
        return (np.exp(held) - goal) * np.exp((1 - setting) * held)

    def curvature(self, outputs: np.ndarray, goals: np.ndarray) -> np.ndarray:
        """Fisher's, or more where a step would pass the goal by far."""
        means = self.means(outputs)
        return np.maximum(means, goals / 4) * means ** np.float32(1 - self.setting)

    def soft_losses(self, outputs: np.ndarray, goals: np.ndarray) -> np.ndarray:
        logs, y = np.clip(outputs[..., 0], -_REACH, _REACH), goals[:, 0]
        own, power = np.log(np.maximum(y, np.float32(1e-30))), self.setting

        def rise(exponent: float, weights: Any) -> Any:  # of exp(exponent * x) / exponent
            if not exponent:
                return weights * (logs - own)
            return (weights * np.exp(exponent * logs) - weights * np.exp(exponent * own)) / exponent

        return 2 * (rise(2 - power, 1) - rise(1 - power, y))

    def as_metric(self, loss: float) -> float:
        return float(loss * self.scale ** (2 - self.setting))

    def means(self, outputs: np.ndarray) -> np.ndarray:
        return np.exp(np.clip(outputs, -_REACH, _REACH))

    def outputs(self, predictions: np.ndarray, floor: float = 1e-4) -> np.ndarray:
        return np.log(np.maximum(predictions.T, floor)).astype(np.float32)

    def best_shift(self, outputs: np.ndarray, truth: Truth) -> float:
        factors = (means := self.means(outputs[0])) ** (1 - self.setting)
        return float(np.log(truth.mean(truth.y * factors) / truth.mean(means * factors) + 1e-9))

    def exported_means(self, outputs: Tensor) -> Tensor:
        return outputs.apply("Clip", -_REACH, _REACH).apply("Exp")

    def exported_mean(self, weights: list[float], members: list[Tensor]) -> Tensor:
        return super().exported_mean(weights, list(map(self.exported_means, members))).log()


@stored
class Poisson(Tweedie):
    metric, option, usual_setting = "poisson_deviance", "", 1.0
    asked_by: ClassVar = {"mean_poisson_deviance": ""}


@stored
class Gamma(Tweedie):
    metric, option, usual_setting = "gamma_deviance", "", 2.0
    asked_by: ClassVar = {"mean_gamma_deviance": ""}
