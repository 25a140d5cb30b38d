"""What a stage of a fit is, and what it has to work with."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from evoens.ensemble.combiners import Combiner
from evoens.ensemble.out_of_fold import Blend
from evoens.ensemble.shelf import Point, Shelf
from evoens.evolution.pool import Batch, Pool
from evoens.evolution.state import State
from evoens.evolution.tasks import Request
from evoens.members.individual import Individual
from evoens.objectives.scorer import Scorer
from evoens.operators.breeder import Breeder
from evoens.selection.guard import Guarded
from evoens.selection.scheme import Scheme


@dataclass(frozen=True)
class Run:
    """The fixed parts of one fit."""

    pool: Pool
    scorer: Scorer
    scheme: Scheme
    guard: Guarded
    breeder: Breeder
    combiner: Combiner
    n_threads: int


@dataclass
class Step:
    """A generation in the making. Each stage in turn takes it further."""

    state: State
    run: Run
    out_of_time: Callable[[], bool]
    row: dict[str, Any] = field(default_factory=dict)  # of the history
    contenders: Sequence[Individual] = ()  # the children, whether or not they survived
    blend: Blend = field(init=False)  # the current ensemble
    plain: Point = field(init=False)  # and its point, before any correction

    def __post_init__(self) -> None:
        self.first_id = self.state.next_id  # of its ensembles

    @cached_property
    def shelf(self) -> Shelf:
        """The ensembles so far, for use once the population is settled."""
        state, pool, scorer = self.state, self.run.pool, self.run.scorer
        points = list(state.undecided if scorer.deciding else state.points)
        parts = pool, scorer.undecided, pool.population(state.population), self.out_of_time
        return Shelf(*parts, points, state.next_id, state.generation, state.margins)


class Stage:
    """Override what you need. Keep all that must last in the state, and runs resume exactly."""

    priority = 1  # of its requests: the lowest are trained first

    def __init__(self, run: Run) -> None:
        self.run = run

    @staticmethod
    def compile() -> None:
        """Use the stage's kernels once, before any clock starts."""

    def restore(self, state: State) -> None:
        """Do again to the run what `prepare` did before it paused."""

    def prepare(self, state: State, should_stop: Callable[[], bool]) -> State:
        """Change the run before the generation after `state`, and record that in the state."""
        return state

    def propose(self, state: State) -> Sequence[Request]:
        """What to train in the generation after `state`."""
        return []

    def absorb(self, step: Step, batch: Batch) -> None:
        """Take in the results of its own requests, and add ensembles to `step.shelf`."""

    def finish(self, state: State, blends: Mapping[int, Blend]) -> dict[str, Any]:
        """Attributes for the fitted estimator, which offers these points, the pick first."""
        return {}
