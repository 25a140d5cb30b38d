"""The out-of-fold outputs that every score and every ensemble is worked out from."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from evoens.ensemble.combiners import Combiner
from evoens.ensemble.ensemble import Ensemble
from evoens.ensemble.greedy import greedy_weights
from evoens.ensemble.rules import Evidence, Rule
from evoens.inputs.dataset import Fold
from evoens.members.genes import MemberGenes
from evoens.members.individual import Individual
from evoens.objectives.candidate import Candidate, Population, ScoredRows


@dataclass(frozen=True, eq=False)
class Blend:
    """An ensemble during the search: individuals, of which only some twins will ship."""

    members: tuple[Individual, ...]
    shares: np.ndarray
    rule: Rule
    bias: np.ndarray
    corrections: tuple[Individual, ...] = ()
    n_twins: int = 1


class OutOfFold:
    """The living individuals' outputs, each (outputs, scored rows)."""

    def __init__(self, rows: ScoredRows, folds: Sequence[Fold]) -> None:
        self.rows, self.truth, self.target = rows, rows.truth, rows.truth.target
        tested = np.concatenate([fold.test for fold in folds])
        self._row_order = np.argsort(tested, kind="stable")
        self._scored, self._data = tested[self._row_order], folds[0].data
        self.no_bias = np.zeros(folds[0].data.goals.shape[1], np.float32)
        self.n_shipping = 1 if self.truth.refitted else len(folds)  # the first twins may ship
        self._outputs: dict[int, np.ndarray] = {}

    @cached_property
    def X(self) -> np.ndarray:
        """The scored rows for rules to read, with zeros in the columns that are not shared."""
        X = self._data.X[self._scored]
        X[:, list(self._data.owners)] = 0
        return X

    def add(self, individual: Individual, per_fold: Sequence[np.ndarray]) -> Individual:
        """The individual again, with its scale and its loss."""
        outputs = self._outputs[individual.id] = np.hstack(per_fold).take(self._row_order, axis=1)
        if individual.loss is not None or not isinstance(individual.genes, MemberGenes):
            return individual
        loss = float(self.truth.loss(outputs))
        return replace(individual, scale=self.truth.best_scale(outputs), loss=loss)

    def __getitem__(self, individual: Individual) -> np.ndarray:
        return self._outputs[individual.id]

    def keep_only(self, living: Iterable[Individual]) -> None:
        self._outputs = {individual.id: self[individual] for individual in living}

    def population(self, members: Sequence[Individual]) -> Population:
        return Population([self[member] for member in members], self.target)

    def greedy_weights(self, members: Sequence[Individual], eligible: np.ndarray) -> np.ndarray:
        chosen, weights = list(compress(members, eligible)), np.zeros(len(members))
        outputs, scales = [self[each] for each in chosen], [each.scale for each in chosen]
        weights[eligible] = greedy_weights(outputs, self.truth, scales)
        return weights

    def blend(
        self, members: Sequence[Individual], weights: np.ndarray, combiner: Combiner
    ) -> Blend:
        """Of the members whose weight is above zero."""
        used, weights = tuple(compress(members, weights > 0)), weights[weights > 0]
        weights = weights if combiner.weighted else np.ones(len(used))
        outputs, scales = [self[each] for each in used], np.array([each.scale for each in used])
        evidence = Evidence(outputs, scales, weights / weights.sum(), self.truth, self.X)
        return Blend(used, evidence.shares, combiner.fit(evidence), self.no_bias)

    def outputs(self, blend: Blend) -> np.ndarray:
        parts = (self[part] for part in (*blend.members, *blend.corrections))
        return blend.rule.combine(parts, self.X, self.target) + blend.bias[:, None]

    def shipped(self, blend: Blend) -> Ensemble:
        members = []
        for place, twins in enumerate(member.twins for member in blend.members):
            # Members start at different folds, so that between them they have seen every row.
            # A correction is for the twins of its own fold, though.
            start = 0 if blend.corrections else place % self.n_shipping
            start *= np.array_equal(twins[start].columns, twins[0].columns)  # or it would read more
            members.append((twins[start:] + twins[:start])[: blend.n_twins])
        ids = tuple(member.id for member in blend.members)
        corrections = tuple(each.twins[: blend.n_twins] for each in blend.corrections)
        return Ensemble(ids, tuple(members), blend.shares, blend.rule, blend.bias, corrections)

    def candidates(self, members: Sequence[Individual]) -> Iterator[Candidate]:
        """Each as one network, its first twin, among the others."""
        population = self.population(members)
        for position, member in enumerate(members):
            yield Candidate(self.rows, self[member], population, member.twins[:1], position)

    def candidate(self, blend: Blend, population: Population) -> Candidate:
        return Candidate(self.rows, self.outputs(blend), population, self.shipped(blend).models)
