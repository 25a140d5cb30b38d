"""Where a run stands between two generations."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np

from evoens.ensemble.shelf import Point
from evoens.inputs.encoder import Encoder
from evoens.members.individual import Individual
from evoens.objectives.margins import Margin
from evoens.stored import stored


@stored
@dataclass(frozen=True)
class Construction:
    """One round of constructed inputs."""

    specs: tuple[tuple[Any, ...], ...]  # per fold and slot
    promise: tuple[float, ...]  # per slot, the share of the loss that it should save


@stored
@dataclass(frozen=True, eq=False)
class State:
    """All that a run needs to go on exactly as if it had not paused, given the same data.

    Random numbers derive from the seed and the generation, and out-of-fold outputs from the twins.
    """

    seed: int
    size: int  # of the population, as asked for
    fingerprint: dict[str, str]  # of the data and of the settings that shape the search
    generation: int = -1  # the last one completed; 0 is the first population
    next_id: int = 0
    population: tuple[Individual, ...] = ()
    weights: tuple[float, ...] = ()  # the population's shares of the current ensemble
    violation: tuple[float, ...] = ()  # how far each breaks the constraints
    archive: tuple[Individual, ...] = ()  # the best trade-offs of error and size seen so far
    scheme_state: dict[str, Any] = field(default_factory=dict)
    history: tuple[dict[str, Any], ...] = ()  # a row per generation
    trace: tuple[dict[str, list[Any]], ...] = ()  # per generation, columns over its population
    stock: dict[str, tuple[Individual, ...]] = field(default_factory=dict)  # of later stages
    points: tuple[Point, ...] = ()  # the pick, then the front of ensembles
    undecided: tuple[Point, ...] = ()  # the front before decision rules, where there are any
    rules: dict[str, np.ndarray] = field(default_factory=dict)  # where their searches stand
    margins: dict[str, Margin] = field(default_factory=dict)  # by constraint
    explored: tuple[dict[str, list[Any]], ...] = ()  # per generation, columns over its ensembles
    front: dict[str, list[Any]] = field(default_factory=dict)  # columns over the front of networks
    bounds: dict[str, tuple[float, float]] = field(default_factory=dict)  # of the hypervolume
    constructions: tuple[Construction, ...] = ()
    encoder: Encoder | None = None  # without them; None in formats 1 and 2
    former_folds: bool = True  # the run began in format 1 or 2, whose folds took no note of copies

    def rng(self, stream: int, generation: int | None = None) -> np.random.Generator:
        number = self.generation if generation is None else generation
        return np.random.default_rng([self.seed, stream, number])

    def heaviest(self, count: int) -> tuple[Individual, ...]:
        """The current ensemble's members with the most weight."""
        order = np.argsort(-np.array(self.weights), kind="stable")[:count]
        return tuple(self.population[at] for at in order if self.weights[at])

    def stocking(self, name: str, individuals: Iterable[Individual]) -> State:
        return replace(self, stock=self.stock | {name: tuple(individuals)})

    def with_each(self, change: Callable[[Individual], Individual]) -> State:
        changed = {each.id: change(each) for each in self.everyone}

        def again(individuals: Iterable[Individual]) -> tuple[Individual, ...]:
            return tuple(changed[each.id] for each in individuals)

        stock = {name: again(own) for name, own in self.stock.items()}
        return replace(
            self, population=again(self.population), archive=again(self.archive), stock=stock
        )

    @property
    def everyone(self) -> list[Individual]:
        blended = (
            (*point.blend.members, *point.blend.corrections)
            for point in (*self.points, *self.undecided)
        )
        return list(dict.fromkeys(chain(self.living, *self.stock.values(), *blended)))

    @property
    def living(self) -> list[Individual]:
        """The population, then those who live on in the archive only."""
        return list({each.id: each for each in (*self.population, *self.archive)}.values())
