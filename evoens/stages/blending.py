"""Weighs members into ensembles, on their out-of-fold outputs. Nothing is refitted."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.problem import Problem

from evoens.ensemble.combiners import Combiner
from evoens.ensemble.shelf import Shelf
from evoens.evolution.pool import Batch
from evoens.evolution.stage import Stage, Step
from evoens.evolution.state import State
from evoens.members.individual import Individual

MAX_BIAS = 5.0  # in logits: thresholds from 0.007 to 0.993
MAX_MEMBERS = 64
_WEIGHING = 3  # the stream of random numbers


class Blending(Stage):
    def absorb(self, step: Step, batch: Batch) -> None:
        weights = np.array(step.state.weights)
        step.blend = self.run.pool.blend(step.state.population, weights, self.run.combiner)

    def offer(self, state: State, shelf: Shelf) -> None:
        members = state.living if self.run.guard.active else list(state.population)
        shares = np.pad(state.weights, (0, len(members) - len(state.weights)))
        left_out = np.array([individual not in state.archive for individual in members])
        useful = np.sort(
            np.lexsort((left_out, -shares))[: max(MAX_MEMBERS, np.count_nonzero(shares))]
        )
        search = WeightSearch([members[index] for index in useful], shelf, self.run.combiner)
        search.run(shares[useful], state.rng(_WEIGHING))


class WeightSearch:
    """A point is a weight per member (at most 0: left out), then perhaps a bias per output."""

    def __init__(self, members: Sequence[Individual], shelf: Shelf, combiner: Combiner) -> None:
        self.members, self.shelf, self.scorer, self.combiner = (
            members,
            shelf,
            shelf.scorer,
            combiner,
        )
        moves_threshold = self.scorer.sensitivity.decisions and shelf.known.truth.n_classes > 0
        self.n_biases = len(shelf.known.no_bias) * moves_threshold
        self._seen: dict[bytes, int] = {}

    def run(self, shares: np.ndarray, rng: np.random.Generator) -> None:
        """`shares` weighs the members into the current ensemble, which is offered first."""
        seeds = []
        for seed in self._seeds(shares):
            seeds.append(seed)
            self._evaluate(seed)
            if self.shelf.out_of_time():
                return
        if len(self.members) + self.n_biases > 1:
            self._evolve(np.array(seeds), rng)

    def _seeds(self, shares: np.ndarray) -> Iterator[np.ndarray]:
        def point(weights: np.ndarray, bias: float = 0.0) -> np.ndarray:
            return np.r_[
                np.where(weights > 0, weights / weights.max(), -0.5), [bias] * self.n_biases
            ]

        yield point(shares)
        singles = [point(row) for row in np.eye(len(shares))]
        sizes = np.array([individual.twins[0].n_parameters for individual in self.members])
        yield from (singles[i] for i in np.argsort(sizes, kind="stable")[:MAX_MEMBERS])
        ranked = np.argsort(-shares, kind="stable")[: min(np.count_nonzero(shares), 8)]
        for count in range(2, len(ranked)):
            yield point(shares * np.isin(np.arange(len(shares)), ranked[:count]))
        subsets = [sizes <= limit for limit in np.quantile(sizes, [0.25, 0.5])]
        if self.scorer.conditions:
            violation = np.array([self._violation(x) for x in singles])
            subsets += [violation <= 0, np.argsort(np.argsort(violation)) < 4]
        for subset in filter(np.any, subsets):
            yield point(self.shelf.known.greedy_weights(self.members, subset))
        if self.scorer.conditions:  # the best ensemble tends to lie on a constraint's edge
            free = self.shelf.known.greedy_weights(self.members, np.ones(len(shares), bool))
            allowed, refused = 0.0, 1.0
            for _ in range(7):
                mix = (allowed + refused) / 2
                yield (x := point((1 - mix) * shares + mix * free))
                breaks = self._violation(x) > 0
                allowed, refused = (allowed, mix) if breaks else (mix, refused)
        if self.n_biases == 1:
            yield from (point(shares, s * b) for b in (0.1, 0.2, 0.4, 0.7) for s in (-1, 1))

    def _evolve(self, seeds: np.ndarray, rng: np.random.Generator) -> None:
        n_objectives = len(self.scorer.ensemble_objectives)
        problem = Problem(n_var=seeds.shape[1], n_obj=n_objectives, n_ieq_constr=1, xl=-1, xu=1)
        algorithm = NSGA2(pop_size=24, sampling=seeds, eliminate_duplicates=False)
        algorithm.setup(problem, seed=int(rng.integers(2**31)), termination=("n_gen", 10**6))
        for _ in range(25 if self.scorer.conditions else 2):
            points, positions = algorithm.ask(), []
            for x in points.get("X"):
                if self.shelf.out_of_time():
                    return
                positions.append(self._evaluate(x))
            scores = self.shelf.scores(positions)
            points.set("F", self.scorer.ensemble_space(scores), "G", scores.violation[:, None])
            algorithm.tell(infills=points)

    def _violation(self, x: np.ndarray) -> float:
        return self.shelf.scores([self._evaluate(x)]).violation[0]

    def _evaluate(self, x: np.ndarray) -> int:
        weights, bias = x[: len(self.members)], self.shelf.known.no_bias.copy()
        bias[: self.n_biases] = MAX_BIAS * x[len(self.members) :]
        chosen = weights > 0 if weights.max() > 0 else np.arange(len(weights)) == weights.argmax()
        weights = chosen * (np.abs(weights) + 1e-12 if self.combiner.weighted else 1)
        key = np.r_[weights / weights.sum(), bias].astype(np.float16).tobytes()
        if key not in self._seen:
            blend = self.shelf.known.blend(self.members, weights, self.combiner)
            self._seen[key] = self.shelf.add(replace(blend, bias=bias))
        return self._seen[key]
