"""NSGA-II (Deb and others, 2002), and the random search that it is measured against."""

from collections.abc import Sequence

import numpy as np

from evoens.objectives.pareto import crowding_distances, pareto_ranks
from evoens.operators.child import Child
from evoens.selection.scheme import Generation, Scheme


def crowded_order(generation: Generation) -> np.ndarray:
    """The members from best to worst: by the guard, then by front, then by crowding distance."""
    ranks = pareto_ranks(generation.F, generation.scores.violation)
    crowding = crowding_distances(generation.F, ranks)
    return np.lexsort((-crowding, ranks, -generation.protected, generation.tiers))


class NSGA2(Scheme):
    def propose(self, generation: Generation) -> Sequence[Child]:
        order = crowded_order(generation)

        def parent() -> int:
            winner = order[generation.rng.integers(len(order), size=2).min()]  # a tournament
            favourite = generation.favourite()
            return winner if favourite is None else favourite

        return [
            generation.breed(parent(), [parent() for _ in range(6)])
            for _ in range(generation.n_children)
        ]

    def survive(self, generation: Generation) -> np.ndarray:
        return crowded_order(generation)[: generation.size]


class RandomSearch(NSGA2):
    """The control: the same first population and survival, but every child is a new draw."""

    breeds = False

    def propose(self, generation: Generation) -> Sequence[Child]:
        return [generation.breeder.fresh(generation.rng) for _ in range(generation.n_children)]
