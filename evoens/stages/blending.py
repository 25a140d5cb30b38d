"""Weighs members into ensembles, on their out-of-fold outputs. Nothing is refitted.

Each generation offers the current ensemble, its heaviest parts and the new networks, and then
breeds from the front of ensembles so far.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import compress

import numpy as np

from evoens.ensemble.shelf import Point
from evoens.evolution.pool import Batch
from evoens.evolution.stage import Stage, Step
from evoens.members.individual import Individual
from evoens.selection.guard import can_join

_OFFSPRING, _OFFSPRING_FOR_OBJECTIVES = 3, 40
_MOST_PARTS = 6
_WEIGHING = 3  # the stream of random numbers


class Blending(Stage):
    def absorb(self, step: Step, batch: Batch) -> None:
        state, run, shelf = step.state, self.run, step.shelf
        members = state.living if run.guard.active else list(state.population)
        shares = np.pad(state.weights, (0, len(members) - len(state.weights)))
        fit = (shares > 0) | [can_join(member, run.scorer) for member in members]
        members, shares = list(compress(members, fit)), shares[fit]
        step.blend = run.pool.blend(members, shares, run.combiner)
        shelf.measure_margins(run.pool.candidate(step.blend, shelf.population))
        step.plain = shelf.add(step.blend)

        def offer(weights: np.ndarray) -> Point:
            return shelf.add(run.pool.blend(members, weights, run.combiner))

        for weights in self._proposals(members, shares, step, offer):
            if shelf.out_of_time():
                return
            offer(weights)

    def _proposals(
        self,
        members: Sequence[Individual],
        shares: np.ndarray,
        step: Step,
        offer: Callable[[np.ndarray], Point],
    ) -> Iterator[np.ndarray]:
        state, pool, shelf = step.state, self.run.pool, step.shelf
        scorer = shelf.scorer
        places = np.arange(len(members))
        earlier = state.undecided or state.points
        known = {each.id for point in earlier for each in point.blend.members}
        for place, member in enumerate(members):
            if (
                member in state.archive
                and member.id not in known
                and (member.generation == state.generation or not earlier)
            ):
                yield 1.0 * (places == place)
        ranked = np.argsort(-shares, kind="stable")[: min(np.count_nonzero(shares), _MOST_PARTS)]
        for count in range(2, len(ranked)):
            yield shares * np.isin(places, ranked[:count])
        if scorer.conditions:  # the best ensemble tends to lie on a constraint's edge
            free, allowed, refused = pool.greedy_weights(members, places >= 0), 0.0, 1.0
            yield free
            for _ in range(6):
                mix = (allowed + refused) / 2
                breaks = shelf.scores([offer((1 - mix) * shares + mix * free)]).violation[0] > 0
                allowed, refused = (allowed, mix) if breaks else (mix, refused)
        rng = state.rng(_WEIGHING)
        has_own = scorer.conditions or len(scorer.ensemble_objectives) > 2
        ids = [member.id for member in members]
        for turn in range(_OFFSPRING_FOR_OBJECTIVES if has_own else _OFFSPRING):
            if turn % 10 == 0:
                blends = [point.blend for point in shelf.optimal()]
                shares_by_id = [
                    {m.id: s for m, s in zip(b.members, b.shares, strict=True)} for b in blends
                ]
                parents = np.array([[each.get(id, 0.0) for id in ids] for each in shares_by_id])
                parents = np.vstack([shares, parents[parents.any(axis=1)]])
            first, second = parents[rng.integers(len(parents), size=2)]
            yield _offspring(first, second, rng)


def _offspring(first: np.ndarray, second: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Mix two ensembles, add a member or drop one, and jolt the weights."""
    weights, move = first.copy(), rng.integers(3)
    if move == 0:
        weights += second * rng.uniform(0.2, 1)
    elif move == 1 or np.count_nonzero(weights) == 1:
        weights[rng.integers(len(weights))] += rng.uniform(0.1, 1)
    else:
        weights[rng.choice(np.flatnonzero(weights))] = 0
    return weights * np.exp(rng.normal(0, 0.2, len(weights)))
