"""Where a run stands between two generations."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from evoens.data.encoding import Encoder
from evoens.ensemble.individual import Individual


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
    corrections: tuple[Individual, ...] = ()  # of the current ensemble, the most useful first
    encoder: Encoder | None = None  # None in formats 1 and 2
    former_folds: bool = True  # the run began in format 1 or 2, whose folds took no note of copies

    @property
    def living(self) -> list[Individual]:
        """The population, then those who live on in the archive only."""
        return list({each.id: each for each in (*self.population, *self.archive)}.values())
