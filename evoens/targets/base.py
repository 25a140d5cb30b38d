"""What every target provides.

*Outputs* are (outputs, rows): logits, a single one for two classes, or a standard score.
*Goals* are what their means aim at, (rows, outputs). *Predictions* are (rows, classes)
probabilities, or (rows, 1) standard scores.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from evoens.kernels.descent import Examples
from evoens.onnx_graph import Tensor


class Target(ABC):
    link: ClassVar[int]  # as the kernels name it
    metric: ClassVar[str]  # the name of `as_metric`, which `error` stands for by default
    error_power: ClassVar[float] = 1.0  # that is about the mean loss to this power
    drifts: ClassVar[bool] = False  # whether a sum of members misses the level; see `best_shift`
    classes: np.ndarray | None

    @property
    def n_classes(self) -> int:
        return 0 if self.classes is None else len(self.classes)

    @abstractmethod
    def encode(self, y: np.ndarray) -> np.ndarray:
        """Class codes or standard scores, from the user's labels or units."""

    @abstractmethod
    def decode(self, predictions: np.ndarray) -> np.ndarray:
        """The user's labels or units."""

    @abstractmethod
    def goals(self, y: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def baseline(self, mean_goal: np.ndarray) -> np.ndarray:
        """The best constant output."""

    @abstractmethod
    def means(self, outputs: np.ndarray) -> np.ndarray:
        """The inverse link, laid out as the outputs are."""

    def predictions(self, outputs: np.ndarray) -> np.ndarray:
        return self.means(outputs).T

    @abstractmethod
    def outputs(self, predictions: np.ndarray, floor: float = 1e-4) -> np.ndarray:
        """The inverse of `predictions`. `floor` is added to probabilities."""

    def in_units(self, predictions: np.ndarray) -> np.ndarray:
        """Predictions as users read them, in the same layout."""
        return predictions

    def explained(self, outputs: np.ndarray) -> np.ndarray:
        """What explanations add up to, as (classes or 1, rows)."""
        return self.in_units(self.means(outputs))

    @abstractmethod
    def row_losses(self, outputs: np.ndarray, truth: Truth) -> np.ndarray:
        """From (..., outputs, rows) to (..., rows)."""

    @abstractmethod
    def soft_losses(self, outputs: np.ndarray, goals: np.ndarray) -> np.ndarray:
        """Per row, against goals that may be soft. Both are (rows, outputs)."""

    def examples(self, X: np.ndarray, goals: np.ndarray, weight: np.ndarray) -> Examples:
        """For the trainer."""
        return Examples.of(X, goals, self.link, weight)

    def imitating(self, X: np.ndarray, outputs: np.ndarray, weight: np.ndarray) -> Examples:
        """From which a student learns to give these outputs."""
        return self.examples(X, np.ascontiguousarray(self.means(outputs).T), weight)

    def divergence(self, outputs: np.ndarray, right: np.ndarray, truth: Truth) -> float:
        """What `outputs` would add to the mean loss, if the `right` ones were the truth."""
        goals = self.means(right).T
        added = self.soft_losses(outputs.T, goals) - self.soft_losses(right.T, goals)
        return max(float(truth.mean(added)), 0)

    def as_metric(self, loss: float) -> float:
        """A mean loss as users would compute it."""
        return loss

    @abstractmethod
    def slopes(self, outputs: np.ndarray, goals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The downhill gradient and the curvature. All are (rows, outputs)."""

    @abstractmethod
    def linearised(self, outputs: np.ndarray, goals: np.ndarray) -> tuple[Any, np.ndarray]:
        """Row weights and goals whose least-squares fit is a Newton step from the outputs."""

    @abstractmethod
    def derivatives(
        self, stack: np.ndarray, outputs: np.ndarray, truth: Truth
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean loss's gradient and Hessian in the weights that sum `stack` to `outputs`."""

    @abstractmethod
    def dispersion(self, loss: float) -> float:
        """What a loss is divided by to count in nats."""

    def caution(self, outputs: np.ndarray, truth: Truth) -> np.ndarray:
        """A term beside the mean loss that keeps a calibration from growing too sure."""
        return np.zeros(outputs.shape[:-2])

    @abstractmethod
    def best_scale(self, outputs: np.ndarray, truth: Truth) -> float:
        """The factor on the outputs that minimises the loss; on logits, an inverse temperature."""

    def best_shift(self, outputs: np.ndarray, truth: Truth) -> float:
        """The constant that minimises the loss when it is added to the outputs."""
        return 0.0

    @abstractmethod
    def export(self, outputs: Tensor, deciding: Tensor) -> dict[str, str]:
        """Add the graph's outputs, and return its metadata. Labels go by `deciding`."""

    @abstractmethod
    def exported_mean(self, weights: list[float], members: list[Tensor]) -> Tensor:
        """The outputs for a weighted mean of the members' predictions."""


@dataclass(frozen=True, eq=False)
class Truth:
    """The encoded target of the rows that are scored."""

    y: np.ndarray
    weight: np.ndarray  # float32, sums to 1
    target: Target
    # What ships is trained on all rows. A slope that made up for what the scored twins could not
    # know, such as a trend, would distort it.
    refitted: bool = False

    @property
    def n_classes(self) -> int:
        return self.target.n_classes

    def subset(self, rows: np.ndarray | slice) -> Truth:
        weight = self.weight[rows]
        return replace(self, y=self.y[rows], weight=weight / weight.sum())

    def mean(self, values: np.ndarray) -> Any:
        """The weighted mean along the last axis, by pairwise summation."""
        return (values * self.weight).sum(axis=-1)

    def loss(self, outputs: np.ndarray) -> np.ndarray:
        """The mean loss of (..., outputs, rows)."""
        return self.mean(self.target.row_losses(outputs, self))

    def best_scale(self, outputs: np.ndarray) -> float:
        return self.target.best_scale(outputs, self)

    @cached_property
    def signs(self) -> np.ndarray:
        """Of two classes: 1 for the first, and -1 for the second."""
        return (1 - 2 * self.y).astype(np.float32)

    def own_logits(self, outputs: np.ndarray) -> np.ndarray:
        """Each row's logit for its own class, from (..., classes, rows)."""
        return outputs.reshape(*outputs.shape[:-2], -1).take(self._cells, axis=-1)

    @cached_property
    def _cells(self) -> np.ndarray:
        return self.y * len(self.y) + np.arange(len(self.y))
