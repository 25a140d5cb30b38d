"""MRNCL (Chen and Yao, 2010), and MNCL, which leaves out its regularisation objective."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist

from evoens.objectives.pareto import normalised, pareto_ranks
from evoens.operators.breeder import Breeder
from evoens.operators.child import Child
from evoens.selection.scheme import Generation, Scheme
from evoens.selection.shared import check_range, draw_genes, draw_parent
from evoens.stored import stored


def niche_counts(F: np.ndarray, fronts: np.ndarray, radius: float) -> np.ndarray:
    """Σ max(0, 1 - (distance / radius)²) over each point's own front, itself included."""
    points = normalised(F)
    closeness = np.maximum(1 - cdist(points, points, "sqeuclidean") / radius**2, 0)
    return (closeness * (fronts[:, None] == fronts)).sum(axis=1)


@stored
@dataclass
class MRNCL(Scheme):
    """RBF networks, sorted into fronts with fitness sharing. A child competes with its parent."""

    sharing_radius: float = 0.2  # in objectives stretched from 0 to 1
    crossover_rate: float = 2 / 3
    units: tuple[int, int] | None = None  # the fewest and most at the start; None: the family's

    def __post_init__(self) -> None:
        check_range(self, 1e-9, np.inf, "sharing_radius")
        check_range(self, 0, 1, "crossover_rate")
        if self.units is not None and not (
            np.shape(self.units) == (2,) and 1 <= self.units[0] <= self.units[1]
        ):
            raise ValueError(
                f"units is the fewest and the most, such as (5, 15), not {self.units}."
            )

    def start(self, breeder: Breeder, size: int, rng: np.random.Generator) -> Sequence[Child]:
        if self.units is None:
            return [Child(draw_genes(breeder, "rbf", place, rng)) for place in range(size)]
        counts = rng.integers(*self.units, size, endpoint=True).tolist()
        drawn = [draw_genes(breeder, "rbf", at, rng, count) for at, count in enumerate(counts)]
        return [Child(replace(g, n_cuts=0, focus=0.0) if g.layout else g) for g in drawn]

    def fitness(self, generation: Generation) -> np.ndarray:
        """From 1 for the worst member to their number for the best.

        Each front's dummy fitness lies below all shared fitness of the fronts before it, so
        ranking by shared fitness is ranking by front and then by niche count.
        """
        fronts = pareto_ranks(generation.F, generation.scores.violation)
        crowding = niche_counts(generation.F, fronts, self.sharing_radius)
        order = np.lexsort((crowding, fronts, generation.tiers))
        return len(order) - np.argsort(order)

    def propose(self, generation: Generation) -> Sequence[Child]:
        fitness, breeder, rng = self.fitness(generation), generation.breeder, generation.rng
        children = []
        for _ in range(generation.n_children):
            first, second = (generation.members[draw_parent(generation, fitness)] for _ in "12")
            crossing = first is not second and rng.random() < self.crossover_rate
            child = breeder.cross(first, second, rng) if crossing else None
            children.append(child or breeder.mutate(first, rng))
        return children

    def survive(self, generation: Generation) -> Sequence[int]:
        """Each place goes to the fittest of its holder and that holder's children."""
        fitness, holders = self.fitness(generation), dict[int, int]()
        for position in np.argsort(-fitness).tolist():
            member = generation.members[position]
            is_child = position >= generation.n_parents and member.parents
            holders.setdefault(member.parents[0] if is_child else member.id, position)
        # The guard keeps the whole ensemble, at the cost of the least fit.
        kept = {*holders.values(), *np.flatnonzero(generation.protected).tolist()}
        return sorted(kept, key=lambda position: -fitness[position])[: generation.size]


@stored
@dataclass
class MNCL(MRNCL):
    objectives = ("error", "correlation")
