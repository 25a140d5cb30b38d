"""What a stage of a fit is, and what it has to work with."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from evoens.ensemble.combiners import Combiner
from evoens.ensemble.out_of_fold import Blend
from evoens.ensemble.shelf import Shelf
from evoens.evolution.pool import Batch, Pool
from evoens.evolution.state import State
from evoens.evolution.tasks import Request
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


@dataclass
class Step:
    """A generation in the making. Each stage in turn takes it further."""

    state: State
    row: dict[str, Any]  # of the history
    blend: Blend = field(init=False)  # the current ensemble


class Stage:
    """Override what you need. Keep all that must last in the state, and runs resume exactly."""

    def __init__(self, run: Run) -> None:
        self.run = run

    @staticmethod
    def compile() -> None:
        """Use the stage's kernels once, before any clock starts."""

    def propose(self, state: State) -> Sequence[Request]:
        """What to train in the generation after `state`."""
        return []

    def absorb(self, step: Step, batch: Batch) -> None:
        """Take in the results of its own requests."""

    def offer(self, state: State, shelf: Shelf) -> None:
        """Add ensembles to those that the earlier stages have offered."""
