"""The pool: trains what the stages ask for, and knows everyone's out-of-fold outputs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from evoens.ensemble.out_of_fold import OutOfFold
from evoens.evolution.executors import Executor
from evoens.evolution.state import State
from evoens.evolution.tasks import Request, Stopped, Task
from evoens.inputs.dataset import Fold
from evoens.members.individual import Individual
from evoens.objectives.candidate import ScoredRows

_TRAINING = 2  # the stream of random numbers


@dataclass
class Batch:
    """A generation's requests, and what became of them."""

    requests: Sequence[Request]
    results: list[Individual | None] = field(default_factory=list)  # None where one diverged
    interruption: BaseException | None = None  # what cut the results short

    @property
    def trained(self) -> list[Individual]:
        return [each for each in self.results if each]

    def part(self, start: int, count: int) -> Batch:
        return Batch(self.requests[start : start + count], self.results[start : start + count])


class Pool(OutOfFold):
    def __init__(self, rows: ScoredRows, folds: Sequence[Fold]) -> None:
        super().__init__(rows, folds)
        self.folds = folds

    def recall(self, individual: Individual) -> Individual:
        """Work out again the outputs of one that an earlier fit trained."""
        pairs = zip(individual.twins, self.folds, strict=True)
        return self.add(individual, [t.outputs(f.data.X, f.test) for t, f in pairs if len(f.test)])

    def train(
        self,
        requests: Sequence[Request],
        state: State,
        executor: Executor,
        should_stop: Callable[[], bool],
        on_progress: Callable[[int, int, int], None],
    ) -> Batch:
        batch, number, folds = Batch(requests), state.generation + 1, range(len(self.folds))
        tasks = [
            Task(request.lesson(fold), fold, (state.seed, _TRAINING, id, fold))
            for id, request in enumerate(requests, state.next_id)
            for fold in folds
        ]
        try:  # a stop waits until there is one model to hand over
            results = executor.run(
                tasks, lambda: should_stop() and bool(state.population or batch.trained)
            )
            for id, request in enumerate(requests, state.next_id):
                parts, individual = [part for _ in folds if (part := next(results))], None
                on_progress(number, len(batch.results) + 1, len(requests))
                if len(parts) == len(folds):
                    twins, outputs = zip(*parts, strict=True)
                    origin = number, request.operator, request.parents, request.tag
                    individual = self.add(Individual(id, twins, *origin), outputs)
                batch.results.append(individual)
        except (Stopped, KeyboardInterrupt, ConnectionError) as interruption:
            batch.interruption = interruption
        return batch
