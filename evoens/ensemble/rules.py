"""The rules that join members' outputs, and what a rule is fitted on."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from evoens.onnx_graph import Tensor
from evoens.stored import stored
from evoens.targets.base import Target, Truth
from evoens.targets.classes import PROBABILITY_FLOOR


@dataclass(frozen=True)
class Evidence:
    """What a rule is fitted on: the chosen members' out-of-fold outputs."""

    outputs: Sequence[np.ndarray]  # per member, (outputs, rows)
    scales: np.ndarray  # per member, the inverse temperature that calibrates it
    shares: np.ndarray  # per member, its proposed weight; they sum to 1
    truth: Truth
    X: np.ndarray  # the same rows, encoded


class Rule(ABC):
    @property
    def columns(self) -> np.ndarray:
        """The encoded columns that the rule itself reads."""
        return np.empty(0, int)

    def moved(self, position: np.ndarray) -> Rule:
        return self

    @abstractmethod
    def combine(self, outputs: Iterable[np.ndarray], X: np.ndarray, target: Any) -> np.ndarray:
        """The ensemble's outputs from its members', each (outputs, rows), for the encoded X."""

    def export(self, members: list[Tensor], target: Target) -> Tensor:
        raise ValueError(
            f"ONNX export covers weighted sums and means, not the rule {type(self).__name__}. "
            "Fit with combiner='greedy' or 'mean'."
        )


def weighted(weights: Iterable[Any], parts: Iterable[Any]) -> Any:
    return reduce(add, (part * weight for weight, part in zip(weights, parts, strict=True)))


@stored
@dataclass(frozen=True, eq=False)
class WeightedSum(Rule):
    """Adds up outputs. On logits that is a geometric mean, the natural one for cross-entropy."""

    weights: np.ndarray  # float32, with the temperatures folded in

    def combine(self, outputs: Iterable[np.ndarray], X: np.ndarray, target: Target) -> np.ndarray:
        return weighted(self.weights, outputs)

    def export(self, members: list[Tensor], target: Target) -> Tensor:
        return weighted(self.weights.tolist(), members)


class LocalMean(Rule):
    """Averages probabilities or values, with weights that may depend on the row."""

    @abstractmethod
    def weights_at(self, X: np.ndarray) -> np.ndarray:
        """(members, rows or 1); each column sums to 1."""

    def combine(self, outputs: Iterable[np.ndarray], X: np.ndarray, target: Target) -> np.ndarray:
        mean = weighted(self.weights_at(X)[:, :, None], map(target.predictions, outputs))
        return target.outputs(mean, floor=PROBABILITY_FLOOR**2)


@stored
@dataclass(frozen=True, eq=False)
class WeightedMean(LocalMean):
    weights: np.ndarray  # float32, summing to 1

    def weights_at(self, X: np.ndarray) -> np.ndarray:
        return self.weights[:, None]

    def export(self, members: list[Tensor], target: Target) -> Tensor:
        return target.exported_mean(self.weights.tolist(), members)
