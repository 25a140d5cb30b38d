"""One member of the population."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from evoens.ensemble.combiners import Combiner, Evidence
from evoens.ensemble.ensemble import WeightedSum
from evoens.ensemble.greedy import greedy_weights
from evoens.ensemble.linear import choose_corrections
from evoens.networks.correction import CORRECTION
from evoens.networks.dataset import Fold
from evoens.networks.family import Model
from evoens.networks.genes import Genes
from evoens.objectives.candidate import Candidate, Peers, ScoredRows


@dataclass(frozen=True, eq=False)
class Individual:
    """Twins with one set of genes, each trained without its own fold."""

    id: int
    twins: tuple[Model, ...]
    generation: int = 0
    operator: str = "new"
    parents: tuple[int, ...] = ()
    tag: int = -1  # a scheme's own note, copied from the Child
    # Out of fold: the inverse temperature that calibrates it, and its loss without that.
    scale: float = 1.0
    loss: float | None = None

    @property
    def genes(self) -> Genes:
        return self.twins[0].genes


class OutOfFold:
    """The living individuals' out-of-fold outputs, each (outputs, scored rows)."""

    def __init__(self, rows: ScoredRows, folds: Sequence[Fold]) -> None:
        self.rows, self.truth = rows, rows.truth
        tested = np.concatenate([fold.test for fold in folds])
        self._row_order = np.argsort(tested, kind="stable")
        self.X = folds[0].data.X[tested[self._row_order]]
        self.n_shipping = 1 if self.truth.refitted else len(folds)  # the first twins may ship
        self._outputs: dict[int, np.ndarray] = {}

    def add(self, individual: Individual, per_fold: Sequence[np.ndarray]) -> Individual:
        """The individual again, with its scale and its loss."""
        outputs = self._outputs[individual.id] = np.hstack(per_fold).take(self._row_order, axis=1)
        if individual.loss is not None or individual.genes.family == CORRECTION:
            return individual
        loss = float(self.truth.loss(outputs))
        return replace(individual, scale=self.truth.best_scale(outputs), loss=loss)

    def __getitem__(self, individual: Individual) -> np.ndarray:
        return self._outputs[individual.id]

    def keep_only(self, living: Sequence[Individual]) -> None:
        self._outputs = {individual.id: self[individual] for individual in living}

    def peers(self, population: Sequence[Individual]) -> Peers:
        return Peers([self[individual] for individual in population], self.truth.n_classes > 0)

    def greedy_weights(self, members: Sequence[Individual], eligible: np.ndarray) -> np.ndarray:
        chosen, weights = list(compress(members, eligible)), np.zeros(len(members))
        outputs, scales = [self[each] for each in chosen], [each.scale for each in chosen]
        weights[eligible] = greedy_weights(outputs, self.truth, scales)
        return weights

    def evidence(
        self, members: Sequence[Individual], weights: np.ndarray, combiner: Combiner
    ) -> Evidence:
        weights = weights if combiner.weighted else np.ones(len(members))
        outputs, scales = [self[each] for each in members], [each.scale for each in members]
        return Evidence(outputs, np.array(scales), weights / weights.sum(), self.truth, self.X)

    def corrected(
        self, rule: WeightedSum, members: Sequence[Individual], offers: Sequence[Individual]
    ) -> tuple[WeightedSum, list[Individual]]:
        """The corrections worth adding to an ensemble, and its rule with theirs at the end."""
        outputs = rule.combine((self[each] for each in members), self.X)
        chosen, weights = choose_corrections(outputs, [self[each] for each in offers], self.truth)
        joined = np.append(rule.weights * weights[0], weights[1:]).astype(np.float32)
        return WeightedSum(joined), [offers[place] for place in chosen]

    def candidates(self, population: Sequence[Individual]) -> Iterator[Candidate]:
        """Each as one network, its first twin, among the others."""
        peers = self.peers(population)
        for position, individual in enumerate(population):
            yield self.candidate(self[individual], individual.twins[:1], peers, position)

    def candidate(
        self,
        outputs: np.ndarray,
        models: Sequence[Model],
        peers: Peers,
        position: int | None = None,
    ) -> Candidate:
        return Candidate(
            self.rows,
            outputs,
            peers,
            n_parameters=sum(model.n_parameters for model in models),
            regularization=sum(model.regularization for model in models),
            read_columns=lambda: np.concatenate([model.columns for model in models]),
            position=position,
        )
