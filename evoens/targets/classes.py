"""Classes, under cross-entropy."""

import json
from dataclasses import dataclass
from operator import mul
from typing import Any

import numpy as np

from evoens.kernels.descent import LOGISTIC, SOFTMAX
from evoens.onnx_graph import Tensor, total
from evoens.stored import stored
from evoens.targets.base import Target, Truth

PROBABILITY_FLOOR = 1e-7
SMOOTHED_ROWS = 1.5  # as in Platt scaling, so many rows' labels are spread over all classes
_MOST_LOSS = np.float32(-np.log(PROBABILITY_FLOOR))


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(np.maximum(logits - logits.max(axis=0), -60))
    odds /= odds.sum(axis=0)
    return odds


@stored
@dataclass(frozen=True, eq=False)
class Classes(Target):
    """A logit per class."""

    classes: np.ndarray
    link, metric = SOFTMAX, "log_loss"
    _curvature_bound = 2  # over the largest p(1 - p)

    def encode(self, y: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.classes, y)

    def decode(self, predictions: np.ndarray) -> np.ndarray:
        return self.classes[predictions.argmax(axis=1)]

    def decisions(self, outputs: np.ndarray) -> np.ndarray:
        """The code of the class that each row's logits favour."""
        return outputs.argmax(axis=0)

    def logits(self, outputs: np.ndarray) -> np.ndarray:
        """One for every class."""
        return outputs

    def explained(self, outputs: np.ndarray) -> np.ndarray:
        """Each class's log-odds against all the others."""
        shifted = np.maximum((logits := self.logits(outputs)) - logits.max(axis=0), -700)
        return shifted - np.log((1 - np.eye(len(logits))) @ np.exp(shifted))

    def goals(self, y: np.ndarray) -> np.ndarray:
        return self.goals_of(y[:, None] == np.arange(self.n_classes))

    def goals_of(self, shares: np.ndarray) -> np.ndarray:
        """From (rows, classes), and `shares` is the way back."""
        return np.ascontiguousarray(shares, np.float32)

    def shares(self, goals: np.ndarray) -> np.ndarray:
        return goals

    def baseline(self, mean_goal: np.ndarray) -> np.ndarray:
        logs = np.log(np.clip(mean_goal, 1e-4, 1 - 1e-4))
        return logs - logs.mean()

    def means(self, outputs: np.ndarray) -> np.ndarray:
        return softmax(self.logits(outputs))[-len(outputs) :]

    def predictions(self, outputs: np.ndarray) -> np.ndarray:
        return softmax(self.logits(outputs)).T

    def outputs(self, predictions: np.ndarray, floor: float = 1e-4) -> np.ndarray:
        logs = np.log(predictions.T + floor).astype(np.float32)
        return logs - logs.mean(axis=0)

    def row_losses(self, outputs: np.ndarray, truth: Truth) -> np.ndarray:
        odds = outputs - truth.own_logits(outputs)[..., None, :]
        losses = np.log(np.exp(np.clip(odds, -30, 30, out=odds), out=odds).sum(axis=-2))
        return np.minimum(losses, _MOST_LOSS)

    def soft_losses(self, outputs: np.ndarray, goals: np.ndarray) -> np.ndarray:
        logs = np.log(self.predictions(np.ascontiguousarray(outputs.T)))
        return -np.einsum("rk,rk->r", self.shares(goals), logs)

    def slopes(self, outputs: np.ndarray, goals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        odds = np.exp(np.clip(outputs, -30, 30))
        odds /= self._total(odds)
        return goals - odds, odds * (1 - odds)

    def _total(self, odds: np.ndarray) -> np.ndarray:
        return np.einsum("rk->r", odds)[:, None]

    def linearised(self, outputs: np.ndarray, goals: np.ndarray) -> tuple[Any, np.ndarray]:
        """All classes share the weights, and so one Gram matrix."""
        residuals = goals.T - (means := self.means(outputs))
        curvature = (means * (1 - means)).max(axis=0) * self._curvature_bound
        # A confident mistake has next to no curvature, and would ask for an enormous step.
        curvature = np.maximum(curvature, np.abs(residuals).max(axis=0) / 4) + np.float32(1e-5)
        return curvature, np.ascontiguousarray((outputs + residuals / curvature).T)

    def derivatives(
        self, stack: np.ndarray, outputs: np.ndarray, truth: Truth
    ) -> tuple[np.ndarray, np.ndarray]:
        flat, chances = stack.reshape(len(stack), -1), self.means(outputs)
        hits = truth.y == np.arange(self.n_classes)[-len(outputs) :, None]
        weighted = stack * chances
        means = weighted.sum(axis=1)
        weighted *= truth.weight
        hessian = weighted.reshape(flat.shape) @ flat.T - (means * truth.weight) @ means.T
        slope = flat @ ((chances - hits) * truth.weight).ravel() + self.caution(stack, truth)
        return slope.astype(float), hessian.astype(float)

    def dispersion(self, loss: float) -> float:
        return 1.0

    def caution(self, outputs: np.ndarray, truth: Truth) -> np.ndarray:
        """What smoothed labels add to the mean loss. It is linear in the outputs."""
        return SMOOTHED_ROWS * truth.mean(self._margins(outputs, truth)) / len(truth.y)

    def _margins(self, outputs: np.ndarray, truth: Truth) -> np.ndarray:
        return truth.own_logits(outputs) - outputs.mean(axis=-2)

    def best_scale(self, outputs: np.ndarray, truth: Truth) -> float:
        pull = 2 / len(truth.y)  # towards 1, for outputs that are all but zero
        caution, scale, logits = self.caution(outputs, truth), 1.0, self.logits(outputs)
        right = truth.own_logits(logits)
        for _ in range(8):
            weighted = softmax(logits * np.float32(scale)) * logits
            expected = weighted.sum(axis=0)
            slope = truth.mean(expected - right) + caution + pull * (scale - 1)
            curvature = truth.mean((weighted * logits).sum(axis=0) - expected**2) + pull
            step = float(np.clip(-slope / max(curvature, pull), -scale / 2, scale))
            scale += step
            if abs(step) < 0.05 * scale:
                break
        return scale

    def exported_logits(self, outputs: Tensor) -> Tensor:
        return outputs

    def exported_mean(self, weights: list[float], members: list[Tensor]) -> Tensor:
        chances = (self.exported_logits(each).apply("Softmax", axis=1) for each in members)
        logs = (total(map(mul, chances, weights, strict=True)) + PROBABILITY_FLOOR**2).log()
        to_outputs = self.outputs(np.exp(np.eye(self.n_classes)), floor=0)  # which is linear
        return logs.apply("MatMul", to_outputs.T)

    def export(self, outputs: Tensor, deciding: Tensor) -> dict[str, str]:
        kinds = {"b": bool, "i": np.int64, "u": np.int64, "f": np.float64}
        dtype, graph = kinds.get(self.classes.dtype.kind), outputs.graph
        labels = self.classes.astype(dtype) if dtype else self.classes.astype(str).astype(object)
        logits = self.exported_logits(outputs)
        leaning = logits if deciding is outputs else self.exported_logits(deciding)
        best = leaning.apply("ArgMax", axis=1, keepdims=0, dtype=np.int64)
        graph.output("label", graph.constant(labels).apply("Gather", best))
        graph.output("probabilities", logits.apply("Softmax", axis=1), len(labels))
        return {"classes": json.dumps(labels.tolist())}


@stored
class TwoClasses(Classes):
    """One output: the log-odds of the second class."""

    link, _curvature_bound = LOGISTIC, 1

    def decode(self, predictions: np.ndarray) -> np.ndarray:  # argmax is slow along a short axis
        return self.classes[(predictions[:, 1] > predictions[:, 0]).view(np.int8)]

    def decisions(self, outputs: np.ndarray) -> np.ndarray:
        return (outputs[0] > 0).astype(np.intp)

    def logits(self, outputs: np.ndarray) -> np.ndarray:
        return np.concatenate([np.zeros_like(outputs), outputs])

    def goals_of(self, shares: np.ndarray) -> np.ndarray:
        return super().goals_of(shares[:, 1:])

    def shares(self, goals: np.ndarray) -> np.ndarray:
        return np.hstack([1 - goals, goals])

    def baseline(self, mean_goal: np.ndarray) -> np.ndarray:
        share = np.clip(mean_goal, 1e-4, 1 - 1e-4)
        return np.log(share) - np.log1p(-share)

    def outputs(self, predictions: np.ndarray, floor: float = 1e-4) -> np.ndarray:
        logs = np.log(predictions.T + floor).astype(np.float32)
        return logs[1:] - logs[:1]

    def row_losses(self, outputs: np.ndarray, truth: Truth) -> np.ndarray:
        wrong = outputs[..., 0, :] * truth.signs
        return np.minimum(np.log(1 + np.exp(np.clip(wrong, -30, 30))), _MOST_LOSS)

    def _total(self, odds: np.ndarray) -> np.ndarray:
        return 1 + odds

    def _margins(self, outputs: np.ndarray, truth: Truth) -> np.ndarray:
        return outputs[..., 0, :] * truth.signs / -2

    def exported_logits(self, outputs: Tensor) -> Tensor:
        return outputs * np.array([0, 1], np.float32)
