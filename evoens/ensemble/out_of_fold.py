"""The out-of-fold outputs that every score and every ensemble is worked out from."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from evoens.ensemble.combiners import Combiner
from evoens.ensemble.decision import Decision
from evoens.ensemble.ensemble import Ensemble
from evoens.ensemble.greedy import greedy_weights
from evoens.ensemble.rules import Evidence, Rule, WeightedSum
from evoens.inputs.dataset import Fold, Folds
from evoens.members.genes import MemberGenes
from evoens.members.individual import Individual
from evoens.objectives.candidate import Candidate, Population, ScoredRows
from evoens.objectives.margins import Resampling
from evoens.stored import stored

_PROBES = 512
_SEEN_SHARE = 0.85  # of the twins' spread on training rows that new rows see, as measured


@stored
@dataclass(frozen=True, eq=False)
class Blend:
    """An ensemble during the search: individuals, of which only some twins will ship."""

    members: tuple[Individual, ...]
    shares: np.ndarray
    rule: Rule
    bias: np.ndarray
    corrections: tuple[Individual, ...] = ()
    n_twins: int = 1
    decision: Decision | None = None

    @classmethod
    def alone(cls, individual: Individual, no_bias: np.ndarray) -> Blend:
        one = np.ones(1, np.float32)
        return cls((individual,), one, WeightedSum(one), no_bias)

    @property
    def student_folds(self) -> tuple[int, ...]:
        """Those of its twins if it is a student; else none."""
        return self.members[0].folds

    @property
    def is_alternative(self) -> bool:
        return self.decision is not None and self.decision.alternative

    @property
    def key(self) -> tuple[Any, ...]:
        """Equal for ensembles that are all but the same."""
        ids = tuple(each.id for each in (*self.members, *self.corrections))
        shares = self.shares.astype(np.float16).tobytes()
        return ids, shares, self.n_twins, self.decision and self.decision.key


class OutOfFold:
    """The living individuals' outputs, each (outputs, scored rows)."""

    def __init__(self, rows: ScoredRows, folds: Folds) -> None:
        self.rows, self.truth, self.target, self.folds = rows, rows.truth, rows.truth.target, folds
        tested = np.concatenate([fold.test for fold in folds.all])
        order = np.argsort(tested, kind="stable")
        self.scored = tested[order]  # as rows of the table
        ends = np.cumsum([len(fold.test) for fold in folds.all])
        self.places = np.split(np.argsort(order), ends[:-1])  # per fold, among the scored rows
        self.no_bias = np.zeros(folds.data.goals.shape[1], np.float32)
        self.n_shipping = 1 if folds.refitted else len(folds.of_members)  # the first twins may ship
        self.guiding = np.empty((0, len(self.scored)), np.float32)  # what decision rules read
        self._gains: dict[Any, float] = {}
        self._outputs: dict[int, np.ndarray] = {}

    @cached_property
    def X(self) -> np.ndarray:
        """The scored rows for rules to read, with zeros in the columns that are not shared."""
        X = self.folds.data.X[self.scored]
        X[:, list(self.folds.data.owners)] = 0
        return X

    @cached_property
    def resampling(self) -> Resampling:
        return Resampling(self.rows, self.places)

    def folds_of(self, indices: Sequence[int]) -> Sequence[Fold]:
        """No indices stand for the folds that members train on."""
        return [self.folds.all[index] for index in indices] or self.folds.of_members

    def tested_by(self, indices: Sequence[int]) -> np.ndarray:
        """A mask over the scored rows."""
        return np.isin(
            np.arange(len(self.scored)),
            np.concatenate([self.places[at] for at in indices]),
            kind="table",
        )

    def add(self, individual: Individual, per_fold: Sequence[np.ndarray]) -> Individual:
        """The individual again, with its scale and its loss. Rows that no twin tests get zero."""
        outputs = self._outputs[individual.id] = np.zeros(
            (len(self.no_bias), len(self.scored)), np.float32
        )
        for fold, own in zip(self.folds_of(individual.folds), per_fold, strict=True):
            outputs[:, self.places[fold.index]] = own
        if (
            individual.loss is not None
            or individual.folds
            or not isinstance(individual.genes, MemberGenes)
        ):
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
        return self.levelled(Blend(used, evidence.shares, combiner.fit(evidence), self.no_bias))

    def levelled(self, blend: Blend) -> Blend:
        """With the bias that its loss asks for."""
        if not self.target.drifts or self.truth.refitted:
            return blend
        shift = self.target.best_shift(self.outputs(blend), self.truth)
        return replace(blend, bias=blend.bias + np.float32(shift))

    def outputs(self, blend: Blend) -> np.ndarray:
        parts = (self[part] for part in (*blend.members, *blend.corrections))
        return blend.rule.combine(parts, self.X, self.target) + blend.bias[:, None]

    def gain_from_twins(self, blend: Blend) -> float:
        """The share of its error that averaging the twins should save, by how they differ."""
        if blend.n_twins < 2 or (key := blend.key[:3]) in self._gains:
            return self._gains[key] if blend.n_twins > 1 else 0.0
        some = np.arange(len(self.scored))[:: len(self.scored) // _PROBES + 1]
        X, rows, parts = self.folds.data.X, self.scored[some], (*blend.members, *blend.corrections)
        by_fold = zip(*(part.twins for part in parts), strict=True)
        each = [
            blend.rule.combine((t.outputs(X, rows) for t in twins), X[rows], self.target)
            for twins in by_fold
        ]
        truth, mean = self.truth.subset(some), np.mean(each, axis=0)
        spread = np.mean([self.target.divergence(own, mean, truth) for own in each])
        share = _SEEN_SHARE * spread * (1 - 1 / blend.n_twins) / (1 - 1 / len(each))
        share /= float(self.truth.loss(self.outputs(blend))) + 1e-12
        return self._gains.setdefault(key, float(1 - (1 + share) ** -self.target.error_power))

    def most_twins(self, blend: Blend) -> int:
        return 1 if blend.student_folds else self.n_shipping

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
        return Ensemble(
            ids, tuple(members), blend.shares, blend.rule, blend.bias, corrections, blend.decision
        )

    def candidates(
        self, members: Sequence[Individual], beside: Population | None = None
    ) -> Iterator[Candidate]:
        """Each as one network, its first twin: among the others, or `beside` a population."""
        population = beside or self.population(members)
        for position, each in enumerate(members):
            place = None if beside else position
            leaning = np.array(getattr(each.genes, "leaning", ()), np.float32)[:, None]
            own = each.twins[:1], place, each.error, leaning if len(leaning) else 0.0
            yield Candidate(self.rows, self[each], population, *own)

    def candidate(self, blend: Blend, population: Population) -> Candidate:
        models, error = self.shipped(blend).models, blend.members[0].error
        shifts = blend.decision.shifts(self.guiding) if blend.decision else 0.0
        return Candidate(self.rows, self.outputs(blend), population, models, None, error, shifts)
