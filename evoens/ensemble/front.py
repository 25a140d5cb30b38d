"""The Pareto front of whole ensembles, searched over cached out-of-fold outputs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.problem import Problem

from evoens.ensemble.combiners import Combiner
from evoens.ensemble.ensemble import Ensemble, WeightedSum
from evoens.ensemble.individual import Individual, OutOfFold
from evoens.objectives.candidate import Peers
from evoens.objectives.pareto import farthest_points, normalised, pareto_ranks
from evoens.objectives.scorer import Scorer, Scores

MAX_BIAS = 5.0  # in logits: thresholds from 0.007 to 0.993
MAX_POOL, MAX_POINTS = 64, 32
_CORRECTED_POINTS = 5
_TIE = 2e-4  # errors this close, as a share, count as equal


@dataclass(frozen=True)
class Front:
    """Every ensemble that was scored."""

    ensembles: list[Ensemble]
    scores: Scores
    optimal: np.ndarray  # the positions of the front's points, the most accurate first
    pick: int  # a position; it breaks the constraints only if all do


class FrontSearch:
    """A point is a weight per individual (at most 0: left out), then perhaps a bias per output.

    A member ships one twin, since that is what out-of-fold scores measure. The pick alone ships
    all twins, or as many as the constraints allow: no score shows it, but their mean is better.
    """

    def __init__(
        self,
        pool: Sequence[Individual],
        peers: Peers,
        out_of_fold: OutOfFold,
        scorer: Scorer,
        combiner: Combiner,
        corrections: Sequence[Individual] = (),
    ) -> None:
        self.pool, self.peers, self.out_of_fold = pool, peers, out_of_fold
        self.scorer, self.combiner, self.corrections = scorer, combiner, corrections
        self.n_outputs = len(out_of_fold[pool[0]])
        moves_threshold = scorer.levers.decisions and out_of_fold.truth.n_classes > 0
        self.n_biases = self.n_outputs if moves_threshold else 0
        self._ensembles: list[Ensemble] = []
        self._scores: list[Scores] = []
        self._seen: dict[bytes, int] = {}

    def run(
        self, shares: np.ndarray, rng: np.random.Generator, out_of_time: Callable[[], bool]
    ) -> Front:
        """`shares` weighs the pool into the ensemble that the combiner itself would give."""
        seeds = []
        for seed in self._seeds(shares):
            seeds.append(seed)
            self._evaluate(seed)
            if out_of_time():
                break
        if len(self.pool) + self.n_biases > 1 and not out_of_time():
            self._evolve(np.array(seeds), rng, out_of_time)
        if self.corrections:
            self._correct(out_of_time)
        return self._conclude()

    def _seeds(self, shares: np.ndarray) -> Iterator[np.ndarray]:
        def point(weights: np.ndarray, bias: float = 0.0) -> np.ndarray:
            return np.r_[
                np.where(weights > 0, weights / weights.max(), -0.5), [bias] * self.n_biases
            ]

        yield point(shares)
        singles = [point(row) for row in np.eye(len(shares))]
        sizes = np.array([individual.twins[0].n_parameters for individual in self.pool])
        yield from (singles[i] for i in np.argsort(sizes, kind="stable")[:MAX_POOL])
        ranked = np.argsort(-shares, kind="stable")[: min(np.count_nonzero(shares), 8)]
        for count in range(2, len(ranked)):
            yield point(shares * np.isin(np.arange(len(shares)), ranked[:count]))
        subsets = [sizes <= limit for limit in np.quantile(sizes, [0.25, 0.5])]
        if self.scorer.conditions:
            violation = np.array([self._scores[self._evaluate(x)].violation[0] for x in singles])
            subsets += [violation <= 0, np.argsort(np.argsort(violation)) < 4]
        for subset in filter(np.any, subsets):
            yield point(self.out_of_fold.greedy_weights(self.pool, subset))
        if self.scorer.conditions:  # the best ensemble tends to lie on a constraint's edge
            free = self.out_of_fold.greedy_weights(self.pool, np.ones(len(shares), bool))
            allowed, refused = 0.0, 1.0
            for _ in range(7):
                mix = (allowed + refused) / 2
                yield (x := point((1 - mix) * shares + mix * free))
                breaks = self._scores[self._evaluate(x)].violation[0] > 0
                allowed, refused = (allowed, mix) if breaks else (mix, refused)
        if self.n_biases == 1:
            yield from (point(shares, s * b) for b in (0.1, 0.2, 0.4, 0.7) for s in (-1, 1))

    def _evolve(
        self, seeds: np.ndarray, rng: np.random.Generator, out_of_time: Callable[[], bool]
    ) -> None:
        n_objectives = len(self.scorer.ensemble_objectives)
        problem = Problem(n_var=seeds.shape[1], n_obj=n_objectives, n_ieq_constr=1, xl=-1, xu=1)
        algorithm = NSGA2(pop_size=24, sampling=seeds, eliminate_duplicates=False)
        algorithm.setup(problem, seed=int(rng.integers(2**31)), termination=("n_gen", 10**6))
        for _ in range(25 if self.scorer.conditions else 2):
            points, positions = algorithm.ask(), []
            for x in points.get("X"):
                if out_of_time():
                    return
                positions.append(self._evaluate(x))
            scores = self._gather(positions)
            points.set("F", self.scorer.ensemble_space(scores), "G", scores.violation[:, None])
            algorithm.tell(infills=points)

    def _evaluate(self, x: np.ndarray) -> int:
        weights, bias = x[: len(self.pool)], np.zeros(self.n_outputs, np.float32)
        bias[: self.n_biases] = MAX_BIAS * x[len(self.pool) :]
        chosen = np.flatnonzero(weights > 0) if weights.max() > 0 else np.array([weights.argmax()])
        members = [self.pool[index] for index in chosen.tolist()]
        evidence = self.out_of_fold.evidence(
            members, np.abs(weights[chosen]) + 1e-12, self.combiner
        )
        key = chosen.tobytes() + np.r_[evidence.shares, bias].astype(np.float16).tobytes()
        if key not in self._seen:
            ids = tuple(member.id for member in members)
            ensemble = Ensemble(ids, (), evidence.shares, self.combiner.fit(evidence), bias)
            self._seen[key] = len(self._ensembles)
            self._ensembles.append(self._shipping(ensemble, 1))
            self._scores.append(self._score(self._ensembles[-1]))
        return self._seen[key]

    def _correct(self, out_of_time: Callable[[], bool]) -> None:
        """Offer all corrections to the most accurate ensemble, and each to a few of the front."""
        scores = self._gather(range(len(self._scores)))
        F = self.scorer.ensemble_space(scores)
        optimal = np.flatnonzero(pareto_ranks(F, scores.violation) == 0)
        # Beside a correction, a tiny ensemble would save next to nothing.
        sizes = [correction.twins[0].n_parameters for correction in self.corrections]
        optimal = optimal[scores["n_parameters"][optimal] > min(sizes) / 20]
        smallest = optimal[np.argsort(F[optimal, 1], kind="stable")]
        self._offer(int(_by_merit(scores)[0]), self.corrections)
        step = len(smallest) // _CORRECTED_POINTS + 1
        for position, correction in product(smallest[::step], self.corrections):
            if not out_of_time():
                self._offer(position, [correction])

    def _offer(self, position: int, corrections: Sequence[Individual]) -> None:
        plain = self._ensembles[position]
        assert isinstance(plain.rule, WeightedSum)
        rule, chosen = self.out_of_fold.corrected(plain.rule, self._members(plain), corrections)
        if chosen:
            twins = tuple(correction.twins[:1] for correction in chosen)
            self._ensembles.append(self._shipping(replace(plain, rule=rule, corrections=twins), 1))
            self._scores.append(self._score(self._ensembles[-1]))

    def _corrections(self, ensemble: Ensemble) -> list[Individual]:
        by_twin = {correction.twins[0]: correction for correction in self.corrections}
        return [by_twin[twins[0]] for twins in ensemble.corrections]

    def _members(self, ensemble: Ensemble) -> list[Individual]:
        by_id = {individual.id: individual for individual in self.pool}
        return [by_id[key] for key in ensemble.member_ids]

    def _shipping(self, ensemble: Ensemble, n_twins: int) -> Ensemble:
        members = []
        for place, individual in enumerate(self._members(ensemble)):
            twins = individual.twins
            # Members start at different folds, so that between them they have seen every row.
            # A correction is for the twins of its own fold, though.
            start = 0 if ensemble.corrections else place % self.out_of_fold.n_shipping
            start *= np.array_equal(twins[start].columns, twins[0].columns)
            members.append((twins[start:] + twins[:start])[:n_twins])
        corrections = tuple(each.twins[:n_twins] for each in self._corrections(ensemble))
        return replace(ensemble, members=tuple(members), corrections=corrections)

    def _score(self, ensemble: Ensemble) -> Scores:
        parts = (*self._members(ensemble), *self._corrections(ensemble))
        outputs = ensemble.join((self.out_of_fold[part] for part in parts), self.out_of_fold.X)
        candidate = self.out_of_fold.candidate(outputs, ensemble.models, self.peers)
        return self.scorer.score([candidate], ensembles=True)

    def _gather(self, positions: Sequence[int]) -> Scores:
        parts = [self._scores[position] for position in positions]
        values, violation = [p.values[0] for p in parts], [p.violation[0] for p in parts]
        return Scores(parts[0].names, np.array(values), np.array(violation))

    def _conclude(self) -> Front:
        scores = self._gather(range(len(self._scores)))
        defined = np.flatnonzero(scores.defined)
        if not len(defined):
            raise scores.undefined_error("ensemble")
        pick = int(_by_merit(scores)[0])
        if self.combiner.textbook and scores.defined[0] and not scores.violation[0]:
            pick = 0
        for n_twins in range(self.out_of_fold.n_shipping, 1, -1):
            fuller = self._shipping(self._ensembles[pick], n_twins)
            score = self._score(fuller)
            if score.defined[0] and score.violation[0] <= scores.violation[pick]:
                self._ensembles[pick], self._scores[pick] = fuller, score
                break
        scores = self._gather(defined.tolist())
        F = self.scorer.minimised(scores, self.scorer.ensemble_objectives)
        pick = int(np.searchsorted(defined, pick))
        distinct = np.unique(F, axis=0, return_index=True)[1]
        optimal = distinct[pareto_ranks(F[distinct], scores.violation[distinct]) == 0]
        # Out-of-fold scores cannot tell the pick from its own copies with fewer twins.
        optimal = np.union1d(optimal[~np.isclose(F[optimal, 0], F[pick, 0], _TIE, 0)], pick)
        spread = _spread_out(self.scorer.ensemble_space(scores)[optimal])
        optimal = np.union1d(optimal[spread], pick)
        optimal = optimal[np.lexsort((optimal != pick, F[optimal, 0]))]
        return Front([self._ensembles[i] for i in defined], scores, optimal, pick)


def _by_merit(scores: Scores) -> np.ndarray:
    return np.lexsort((scores["n_parameters"], scores["error"], scores.violation))


def _spread_out(F: np.ndarray) -> np.ndarray:
    """At most MAX_POINTS positions: each objective's best, then the farthest from those taken."""
    if len(F) <= MAX_POINTS:
        return np.arange(len(F))
    ends = np.unique(F.argmin(axis=0)).tolist()
    return np.array(farthest_points(normalised(F), ends, MAX_POINTS))
