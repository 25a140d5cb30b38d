"""An estimator's family. Its settings stay the user's, and the rows and columns it sees evolve."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from evoens.inputs.dataset import Fold
from evoens.kernels.descent import Examples
from evoens.members.family import Check, Family, Model, Shape
from evoens.members.genes import MemberGenes
from evoens.members.scikit.adapter import Adapted, fit_weighted, seeded, taking_turn
from evoens.members.scikit.labels import on_codes
from evoens.targets.base import Target
from evoens.targets.classes import Classes


@dataclass(frozen=True)
class EstimatorFamily(Family):
    name: str
    estimator: Any

    def prepared(self, target: Target) -> Family:
        return replace(self, estimator=on_codes(self.estimator, target.classes))

    def draw(self, shape: Shape, rng: Generator, rank: int | None = None) -> MemberGenes:
        genes = MemberGenes(self.name)
        return genes if rank == 0 else self.mutate(genes, shape, rng)

    def mutate(self, genes: MemberGenes, shape: Shape, rng: Generator) -> MemberGenes:
        if rng.random() < 0.5:
            return replace(genes, bootstrap=int(rng.integers(2**31)))
        count = (genes.max_columns or shape.n_inputs) * np.exp(rng.normal(-0.2, 0.3))
        return replace(genes, bootstrap=None, max_columns=max(round(count), 1))

    def train(
        self,
        genes: MemberGenes,
        fold: Fold,
        rng: Generator,
        _: Any,
        examples: Examples,
        check: Check,
    ) -> Model:
        estimator, columns = seeded(self.estimator, rng), genes.columns(fold)
        rows, y, weight = labelled_rows(fold, examples)
        with taking_turn(check):
            estimator = fit_weighted(estimator, fold.data.X[np.ix_(rows, columns)], y, weight, rng)
        return Adapted.evolved(genes, estimator, columns, fold)


def labelled_rows(fold: Fold, examples: Examples) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows, targets and weights. A soft target puts its row in once per class, with a share."""
    targets, weight = examples.goals[fold.train], examples.weight[fold.train]
    weight = weight if weight.any() else np.ones_like(weight)
    if not isinstance(target := fold.data.target, Classes):
        return fold.train[weight > 0], targets[weight > 0, 0], weight[weight > 0]
    votes = target.shares(targets)
    place, label = np.nonzero((votes > 1e-6) & (weight > 0)[:, None])
    return fold.train[place], label, votes[place, label] * weight[place]
