"""A fitted ensemble: members, and the rule that joins their outputs."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from evoens.networks.family import Model
from evoens.networks.links import PROBABILITY_FLOOR, to_outputs, to_predictions


class Rule(Protocol):
    def combine(self, outputs: Iterable[np.ndarray], X: np.ndarray) -> np.ndarray:
        """The ensemble's outputs from its members', each (outputs, rows), for the encoded X."""


@dataclass(frozen=True, eq=False)
class WeightedSum:
    """Adds up outputs. On logits that is a geometric mean, the natural one for cross-entropy."""

    weights: np.ndarray  # float32, with the temperatures folded in

    def combine(self, outputs: Iterable[np.ndarray], X: np.ndarray) -> np.ndarray:
        return sum(w * member for w, member in zip(self.weights, outputs, strict=True))  # type: ignore[return-value]


@dataclass(frozen=True, eq=False)
class WeightedMean:
    """Averages probabilities, or values."""

    weights: np.ndarray  # float32, summing to 1
    classify: bool

    def combine(self, outputs: Iterable[np.ndarray], X: np.ndarray) -> np.ndarray:
        predictions = (to_predictions(member, self.classify) for member in outputs)
        mean = WeightedSum(self.weights).combine(predictions, X)
        return to_outputs(mean, self.classify, floor=PROBABILITY_FLOOR**2)


@dataclass(frozen=True, eq=False)
class Ensemble:
    member_ids: tuple[int, ...]
    members: tuple[tuple[Model, ...], ...]  # per member, the twins that ship
    shares: np.ndarray  # the members' weights as users see them; they sum to 1
    rule: Rule
    bias: np.ndarray  # float32 (outputs,): moves the decision threshold
    corrections: tuple[tuple[Model, ...], ...] = ()  # the rule takes them after the members

    @property
    def models(self) -> list[Model]:
        return [twin for twins in (*self.members, *self.corrections) for twin in twins]

    @cached_property
    def columns(self) -> np.ndarray:
        """The encoded columns that it reads."""
        readers = [*self.models, self.rule]
        return np.unique(np.concatenate([r.columns for r in readers if hasattr(r, "columns")]))

    def join(self, outputs: Iterable[np.ndarray], X: np.ndarray) -> np.ndarray:
        return self.rule.combine(outputs, X) + self.bias[:, None]

    def outputs(self, X: np.ndarray) -> np.ndarray:
        parts = (*self.members, *self.corrections)
        return self.join((mean_outputs(twins, X) for twins in parts), X)


def mean_outputs(twins: tuple[Model, ...], X: np.ndarray) -> np.ndarray:
    rows = np.arange(len(X), dtype=np.int32)
    total = twins[0].outputs(X, rows)
    for twin in twins[1:]:
        total += twin.outputs(X, rows)
    return total / np.float32(len(twins))
