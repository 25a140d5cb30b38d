"""The protocol of a selection scheme, built-in or not."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from evoens.members.individual import Individual
from evoens.objectives.candidate import Population
from evoens.objectives.scorer import Scores
from evoens.operators.breeder import Breeder
from evoens.operators.child import Child
from evoens.selection.guard import Guarded
from evoens.targets.base import Truth


@dataclass(frozen=True)
class Generation:
    """What a scheme sees. Arrays have one row per member, and everyone is freshly scored."""

    number: int  # 0 while the first population is made
    size: int  # the population size asked for
    members: Sequence[Individual]  # in `survive`: the parents, then the children
    n_parents: int
    objectives: tuple[str, ...]
    F: np.ndarray  # (members, objectives), all to be minimised
    scores: Scores  # by name, as users read them; `scores.violation` is 0 where feasible
    weights: np.ndarray  # each member's share of the current ensemble
    guard: Guarded
    peers: Population  # the out-of-fold `outputs` and `predictions`
    truth: Truth  # their targets
    breeder: Breeder
    rng: np.random.Generator  # the only source of randomness to use
    state: dict[str, Any]  # lasts over generations and resumes: numbers, text, lists, arrays

    @property
    def n_children(self) -> int:
        """Few, as many small generations do better. One more if there are inputs to try."""
        return max(self.size // 5, 2) + bool(self.breeder.inputs.slots)

    @property
    def guarded(self) -> bool:
        return self.guard.active

    @property
    def protected(self) -> np.ndarray:
        """The weights of the members whom the guard keeps and breeds from; zero for the others."""
        return self.guard.protected(self.weights)

    @cached_property
    def tiers(self) -> np.ndarray:
        """The guard's, from 0 (best) to 2."""
        return self.guard.tiers(self.scores, self.weights)

    @cached_property
    def _favouritism(self) -> float:
        return self.guard.favouritism(self.scores)

    def favourite(self) -> int | None:
        """Under the guard, mostly a member of the ensemble, drawn by its weight; else None."""
        if self.protected.any() and self.rng.random() < self._favouritism:
            return int(self.rng.choice(len(self.weights), p=self.weights))
        return None

    def breed(self, parent: int, suitors: Sequence[int]) -> Child:
        """A child of one member and of the first suitor of its own family, if there is one."""
        first, others = self.members[parent], [self.members[suitor] for suitor in suitors]
        mates = (m for m in others if m is not first and m.genes.family == first.genes.family)
        return self.breeder.breed(first, next(mates, others[0]), self.rng)


class Scheme:
    """Proposes children and chooses survivors. Any object with those two methods will do.

    Keep what must last in `generation.state`, not on the object, and runs resume exactly.
    """

    objectives: tuple[str, ...] = ("error", "correlation", "regularization")  # for "auto"
    n_generations: int | None = None  # for "auto"; None leaves it to the table's size
    corrects = True  # whether corrections of the ensemble are bred beside its children

    breeds = True  # whether students have parents

    def start(self, breeder: Breeder, size: int, rng: np.random.Generator) -> Sequence[Child]:
        """The first population."""
        return breeder.first_population(size, rng)

    def propose(self, generation: Generation) -> Sequence[Child]:
        """The children to train. None at all ends the run."""
        raise NotImplementedError

    def survive(self, generation: Generation) -> Sequence[int] | np.ndarray:
        """The positions in `generation.members` of those who live on."""
        raise NotImplementedError
