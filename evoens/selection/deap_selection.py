"""Any of deap's selectors as a scheme, and SPEA2 (Zitzler, Laumanns and Thiele, 2001) as one."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from threading import RLock
from typing import Any

import numpy as np
from deap import base, tools

from evoens.objectives.pareto import normalised
from evoens.operators.child import Child
from evoens.selection.scheme import Generation, Scheme
from evoens.selection.shared import draw_parent

_GLOBAL_GENERATORS = RLock()


@contextmanager
def _seeded_globals(rng: np.random.Generator) -> Iterator[None]:
    """deap draws from the process's generators, so fits in other threads wait their turn."""
    seed = int(rng.integers(2**32))
    with _GLOBAL_GENERATORS:
        states = random.getstate(), np.random.get_state(legacy=False)
        try:
            random.seed(seed)
            np.random.seed(seed)
            yield
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])


@dataclass(eq=False)
class _Entrant:
    position: int
    fitness: Any


@dataclass
class DeapSelection(Scheme):
    """`selector(individuals, k)` chooses the survivors, and the half of them that breeds.

    It sees every objective stretched from 0 to 1, with a weight of -1. Bind any further
    arguments with `functools.partial`.
    """

    selector: Callable[[list[Any], int], Sequence[Any]]

    def __post_init__(self) -> None:
        if not callable(self.selector):
            raise TypeError(
                f"selector is a function such as tools.selSPEA2, not {self.selector!r}."
            )

    def propose(self, generation: Generation) -> Sequence[Child]:
        odds = np.zeros(len(generation.members))
        odds[self.choose(generation, max(len(odds) // 2, 2))] = 1
        parents = [
            [draw_parent(generation, odds) for _ in range(7)] for _ in range(generation.n_children)
        ]
        return [generation.breed(first, suitors) for first, *suitors in parents]

    def survive(self, generation: Generation) -> Sequence[int]:
        return self.choose(generation, generation.size)

    def choose(self, generation: Generation, count: int) -> list[int]:
        """Distinct members, by the guard's tier, then by violation, then as the selector says."""
        kind = type("Fitness", (base.Fitness,), {"weights": (-1.0,) * generation.F.shape[1]})
        entrants = [_Entrant(at, kind(tuple(f))) for at, f in enumerate(normalised(generation.F))]
        standing = list(zip(generation.tiers, generation.scores.violation, strict=True))
        chosen: list[int] = []
        with _seeded_globals(generation.rng):
            for level in sorted(set(standing)):
                left = [each for each in entrants if standing[each.position] == level]
                # Selectors that draw with replacement are asked again for the places still open.
                while left and (room := count - len(chosen)):
                    picks = left if len(left) <= room else self.selector(list(left), room)
                    positions = list(dict.fromkeys(each.position for each in picks))[:room]
                    if not positions:
                        raise ValueError("The deap selector chose nobody.")
                    chosen += positions
                    left = [each for each in left if each.position not in positions]
        return chosen


@dataclass
class SPEA2(DeapSelection):
    selector: Callable[[list[Any], int], Sequence[Any]] = tools.selSPEA2
