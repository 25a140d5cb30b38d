"""Rules with a model of their own: stacking, RegionBoost, and the gate of a mixture of experts."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from evoens.ensemble.ensemble import WeightedSum
from evoens.ensemble.linear import LinearFit
from evoens.ensemble.voting import decisions
from evoens.limits import LEAST_ROWS
from evoens.networks.family import Model
from evoens.networks.links import PROBABILITY_FLOOR, to_outputs, to_predictions
from evoens.networks.pooling import pooled_centres

if TYPE_CHECKING:
    from evoens.ensemble.combiners import Evidence

MAX_ROWS = 8192  # a rule is refitted for every candidate ensemble, so it reads only this many
MAX_REGIONS, MIN_NEIGHBOURS = 128, 30
STACKING_PRIOR = 4.0  # in rows, towards the plain mean


def stacking(evidence: Evidence) -> WeightedSum:
    """Logistic or linear regression on the members' outputs, with no negative weight."""
    rows = _some_rows(len(evidence.X))
    stack = np.stack([each[:, rows] for each in evidence.outputs])
    start = evidence.shares * evidence.scales
    fit = LinearFit(stack, evidence.truth.subset(rows), start, STACKING_PRIOR)
    return WeightedSum(fit.solve(start)[0].astype(np.float32))


class LocalMean(ABC):
    """Averages probabilities or values, with weights that depend on the row."""

    classify: bool

    @abstractmethod
    def weights_at(self, X: np.ndarray) -> np.ndarray:
        """(members, rows); each column sums to 1."""

    def combine(self, outputs: Iterable[np.ndarray], X: np.ndarray) -> np.ndarray:
        predictions = (to_predictions(member, self.classify) for member in outputs)
        mean = WeightedSum(self.weights_at(X)[:, :, None]).combine(predictions, X)
        return to_outputs(mean, self.classify, floor=PROBABILITY_FLOOR**2)


@dataclass(frozen=True, eq=False)
class Regions(LocalMean):
    """A row takes the weights of the nearest anchor."""

    anchors: np.ndarray  # (regions, encoded columns)
    weights: np.ndarray  # (members, regions)
    classify: bool

    @property
    def columns(self) -> np.ndarray:
        """The encoded columns that the rule itself reads."""
        return np.flatnonzero(np.ptp(self.anchors, axis=0))

    def weights_at(self, X: np.ndarray) -> np.ndarray:
        anchors, columns = self.anchors[:, self.columns].astype(float), self.columns
        halves = np.square(anchors).sum(axis=1) / 2
        parts = (X[at : at + MAX_ROWS, columns] for at in range(0, len(X), MAX_ROWS))
        nearest = np.concatenate([(part @ anchors.T - halves).argmax(axis=1) for part in parts])
        return self.weights[:, nearest]


@dataclass(frozen=True, eq=False)
class Gate(LocalMean):
    """A network whose classes are the members."""

    network: Model
    classify: bool

    def weights_at(self, X: np.ndarray) -> np.ndarray:
        return to_predictions(self.network.outputs(X, np.arange(len(X), dtype=np.int32)), True).T


def region_boost(evidence: Evidence) -> Regions:
    """Weighs a member by its odds of being right, or by 1 / squared error, on nearby rows."""
    rows = _some_rows(len(evidence.X))
    X, truth = evidence.X[rows], evidence.truth.subset(rows)
    count, rng = int(np.clip(len(X) // LEAST_ROWS, 1, MAX_REGIONS)), np.random.default_rng(0)
    sample = X[_some_rows(len(X), 8 * MAX_REGIONS)]
    anchors = np.unique(pooled_centres(sample, np.ones(1), count, LEAST_ROWS, rng), axis=0)
    n_near = min(max(MIN_NEIGHBOURS, 4 * len(X) // MAX_REGIONS), len(X))
    distances = np.square(X).sum(axis=1) / 2 - anchors @ X.T
    near = np.argpartition(distances, n_near - 1, axis=1)[:, :n_near]
    outputs, classify = [each[:, rows] for each in evidence.outputs], truth.n_classes > 0
    errors = np.array(
        [decisions(each) != truth.y if classify else (each[0] - truth.y) ** 2 for each in outputs]
    )
    local = (errors * truth.weight)[:, near].sum(axis=2) / truth.weight[near].sum(axis=1)
    # A few neighbours say little, so the error on all rows has a say too.
    local = 0.8 * local + 0.2 * truth.mean(errors)[:, None]
    prior = 0.5 / len(X) if classify else 1e-12
    merit = (np.maximum(1 - local, 0) + prior if classify else 1) / (local + prior)
    return Regions(anchors, (merit / merit.sum(axis=0)).astype(np.float32), classify)


def _some_rows(n_rows: int, most: int = MAX_ROWS) -> np.ndarray | slice:
    if n_rows <= most:
        return slice(None)
    return np.sort(np.random.default_rng(0).choice(n_rows, most, replace=False))
