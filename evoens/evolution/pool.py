"""The pool: trains what the stages ask for, and knows everyone's out-of-fold outputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from evoens.ensemble.out_of_fold import OutOfFold
from evoens.evolution.executors import Executor
from evoens.evolution.state import State
from evoens.evolution.tasks import Request, Stopped, Task
from evoens.inputs.dataset import Fold, Folds
from evoens.members.individual import Individual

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
    start_executor: Callable[[Sequence[Fold]], Executor]
    _executor: Executor | None = None

    @property
    def executor(self) -> Executor:
        self._executor = self._executor or self.start_executor(self.folds.all)
        return self._executor

    def close(self) -> None:
        executor, self._executor = self._executor, None
        if executor:
            executor.close()

    def widen(self, folds: Folds) -> None:
        """Go on with the same folds of a table that has more encoded columns."""
        self.close()
        self.folds, self.rows.encoder = folds, folds.data.encoder

    def recall(self, individual: Individual) -> Individual:
        """Work out again the outputs of one that an earlier fit trained."""
        X = self.folds.data.X
        pairs = zip(individual.twins, self.folds_of(individual.folds), strict=True)
        nothing = np.empty((len(self.no_bias), 0), np.float32)
        return self.add(
            individual, [t.outputs(X, f.test) if len(f.test) else nothing for t, f in pairs]
        )

    def train(
        self,
        requests: Sequence[Request],
        state: State,
        should_stop: Callable[[], bool],
        on_progress: Callable[[int, int, int], None],
    ) -> Batch:
        batch, number = Batch(requests), state.generation + 1
        tasks = [
            Task(request.lesson(place), fold.index, (state.seed, _TRAINING, number, at, fold.index))
            for at, request in enumerate(requests)
            for place, fold in enumerate(self.folds_of(request.folds))
        ]
        try:  # a stop waits until there is one model to hand over
            results = self.executor.run(
                tasks, lambda: should_stop() and bool(state.population or batch.trained)
            )
            for id, request in enumerate(requests, state.next_id):
                folds = self.folds_of(request.folds)
                parts, individual = [part for _ in folds if (part := next(results))], None
                on_progress(number, len(batch.results) + 1, len(requests))
                if len(parts) == len(folds):
                    twins, outputs = zip(*parts, strict=True)
                    origin = number, request.operator, request.parents, request.tag
                    individual = self.add(
                        Individual(id, twins, *origin, folds=request.folds), outputs
                    )
                batch.results.append(individual)
        except (Stopped, KeyboardInterrupt, ConnectionError) as interruption:
            batch.interruption = interruption
        return batch
