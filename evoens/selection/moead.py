"""MOEA/D (Zhang and Li, 2007): one Tchebicheff subproblem per place in the population."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import count
from math import comb
from typing import Any

import numpy as np
from pymoo.decomposition.tchebicheff import Tchebicheff
from pymoo.util.reference_direction import das_dennis
from scipy.spatial.distance import cdist

from evoens.objectives.pareto import farthest_points, normalised
from evoens.operators.child import Child
from evoens.selection.scheme import Generation, Scheme


@cache
def subproblems(size: int, n_objectives: int, n_neighbours: int) -> tuple[np.ndarray, np.ndarray]:
    """`size` weight vectors spread over the simplex, and each one's nearest, itself first."""
    partitions = next(p for p in count(1) if comb(p + n_objectives - 1, p) >= size)
    lattice = das_dennis(partitions, n_objectives)
    # Lattices come only in some sizes: thin this one out, taking the farthest point each time.
    chosen = farthest_points(lattice, [int(lattice[:, 0].argmax())], size)
    weights = np.maximum(lattice[chosen], 1e-3)
    return weights, np.argsort(cdist(weights, weights), axis=1, kind="stable")[:, :n_neighbours]


@dataclass
class MOEAD(Scheme):
    """A child competes in its own neighbourhood, and takes at most one place there."""

    n_neighbours: int = 20  # but at most half of the population

    def propose(self, generation: Generation) -> Sequence[Child]:
        neighbours = self._subproblems(generation)[1]
        holders = self._holders(generation)
        children = []
        for place in generation.rng.permutation(generation.size)[: generation.n_children]:
            if (favourite := generation.favourite()) is not None:
                place = holders.index(favourite)
            nearby = [holders[other] for other in generation.rng.permutation(neighbours[place])]
            children.append(replace(generation.breed(holders[place], nearby), tag=int(place)))
        return children

    def survive(self, generation: Generation) -> Sequence[int]:
        weights, neighbours = self._subproblems(generation)
        # Normalising puts the ideal point at zero, where pymoo expects it.
        F, decomposition = normalised(generation.F), Tchebicheff()
        standing = np.column_stack([generation.tiers, generation.scores.violation])
        handicap = 2 * np.unique(standing, axis=0, return_inverse=True)[1].ravel()

        def cost(members: Any, places: Any) -> np.ndarray:  # all pairs would be quadratic
            members, places = np.broadcast_arrays(members, places)
            values = decomposition.do(F[members], weights[places], _type="one_to_one")
            return values + handicap[members]

        if generation.number == 0:
            everyone = np.arange(len(F))
            holders = self._seat((cost(everyone, place) for place in range(len(weights))), len(F))
        else:
            holders = self._holders(generation)
            for child in range(generation.n_parents, len(F)):
                places = neighbours[generation.members[child].tag]
                places = np.arange(len(holders)) if generation.protected[child] else places
                gains = cost([holders[place] for place in places], places) - cost(child, places)
                if gains.max() > 0:
                    holders[places[gains.argmax()]] = child
        generation.state["holders"] = [generation.members[holder].id for holder in holders]
        return list(dict.fromkeys(holders))

    def _subproblems(self, generation: Generation) -> tuple[np.ndarray, np.ndarray]:
        n_neighbours = min(self.n_neighbours, max(generation.size // 2, 2))
        return subproblems(generation.size, generation.F.shape[1], n_neighbours)

    def _holders(self, generation: Generation) -> list[int]:
        """Per subproblem, its member's position. The first stands in for one that dropped out."""
        position = {member.id: index for index, member in enumerate(generation.members)}
        return [position.get(holder, 0) for holder in generation.state["holders"]]

    @staticmethod
    def _seat(costs: Iterable[np.ndarray], n_members: int) -> list[int]:
        """Each subproblem in turn takes its best member among those still without a place."""
        holders, taken = [], np.zeros(n_members)
        for column in costs:
            holders.append(int(np.lexsort((column, taken))[0]))
            taken[holders[-1]] += 1
        return holders
