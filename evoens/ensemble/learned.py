"""Rules with a model of their own: stacking, RegionBoost, and the gate of a mixture of experts."""

from dataclasses import dataclass, replace

import numpy as np

from evoens.ensemble.ensemble import mean_outputs
from evoens.ensemble.linear import LinearFit
from evoens.ensemble.rules import Evidence, LocalMean, Rule, WeightedSum
from evoens.limits import LEAST_ROWS
from evoens.members.family import Model
from evoens.members.networks.pooling import pooled_centres
from evoens.stored import stored
from evoens.targets import of_codes
from evoens.targets.classes import Classes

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


@stored
@dataclass(frozen=True, eq=False)
class Regions(LocalMean):
    """A row takes the weights of the nearest anchor."""

    anchors: np.ndarray  # (regions, encoded columns)
    weights: np.ndarray  # (members, regions)

    @property
    def columns(self) -> np.ndarray:
        return np.flatnonzero(np.ptp(self.anchors, axis=0))

    def moved(self, position: np.ndarray) -> Rule:
        anchors = np.zeros((len(self.anchors), position.max() + 1), np.float32)
        anchors[:, position[self.columns]] = self.anchors[:, self.columns]
        return replace(self, anchors=anchors)

    def weights_at(self, X: np.ndarray) -> np.ndarray:
        anchors, columns = self.anchors[:, self.columns].astype(float), self.columns
        halves = np.square(anchors).sum(axis=1) / 2
        parts = (X[at : at + MAX_ROWS, columns] for at in range(0, len(X), MAX_ROWS))
        nearest = np.concatenate([(part @ anchors.T - halves).argmax(axis=1) for part in parts])
        return self.weights[:, nearest]


@stored
@dataclass(frozen=True, eq=False)
class Gate(LocalMean):
    """A network whose classes are the members."""

    network: Model
    n_members: int

    def weights_at(self, X: np.ndarray) -> np.ndarray:
        return of_codes(self.n_members).predictions(mean_outputs((self.network,), X)).T


def region_boost(evidence: Evidence) -> Regions:
    """Weighs a member by its odds of being right, or by 1 / squared error, on nearby rows."""
    rows = _some_rows(len(evidence.X))
    X, truth = evidence.X[rows], evidence.truth.subset(rows)
    count = int(np.clip(len(X) // LEAST_ROWS, 1, MAX_REGIONS))
    rng = np.random.default_rng(0)
    sample = X[_some_rows(len(X), 8 * MAX_REGIONS)]
    anchors = np.unique(pooled_centres(sample, np.ones(1), count, LEAST_ROWS, rng), axis=0)
    n_near = min(max(MIN_NEIGHBOURS, 4 * len(X) // MAX_REGIONS), len(X))
    distances = np.square(X).sum(axis=1) / 2 - anchors @ X.T
    near = np.argpartition(distances, n_near - 1, axis=1)[:, :n_near]
    outputs, target = [each[:, rows] for each in evidence.outputs], truth.target
    classify = isinstance(target, Classes)
    if isinstance(target, Classes):
        errors = np.array([target.decisions(each) != truth.y for each in outputs])
    else:
        errors = target.row_losses(np.array(outputs), truth)
    local = (errors * truth.weight)[:, near].sum(axis=2) / truth.weight[near].sum(axis=1)
    # A few neighbours say little, so the error on all rows has a say too.
    local = 0.8 * local + 0.2 * truth.mean(errors)[:, None]
    prior = 0.5 / len(X) if classify else 1e-12
    merit = (np.maximum(1 - local, 0) + prior if classify else 1) / (local + prior)
    return Regions(anchors, (merit / merit.sum(axis=0)).astype(np.float32))


def _some_rows(n_rows: int, most: int = MAX_ROWS) -> np.ndarray | slice:
    if n_rows <= most:
        return slice(None)
    return np.sort(np.random.default_rng(0).choice(n_rows, most, replace=False))
