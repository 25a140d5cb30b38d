"""The one generation loop: the stages propose, the pool trains, and the stages take the results."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace

from evoens.ensemble.shelf import Front, Shelf
from evoens.evolution.budget import Clock
from evoens.evolution.executors import Executor
from evoens.evolution.monitor import Monitor
from evoens.evolution.pool import Batch
from evoens.evolution.records import operator_counts
from evoens.evolution.stage import Run, Stage, Step
from evoens.evolution.state import State
from evoens.evolution.tasks import Stopped


@dataclass
class Evolution:
    """`state` is the last whole generation; `latest` may add a part of the next."""

    run: Run
    stages: Sequence[Stage]  # the first is the search, and the run ends when it proposes nothing
    clock: Clock
    monitor: Monitor
    state: State

    def __post_init__(self) -> None:
        self.latest = self.state = self.state.with_each(self.run.pool.recall)
        self._seconds_before = self.state.history[-1]["seconds"] if self.state.history else 0.0

    def evolve(
        self, executor: Executor, last: int | None, callback: Callable[[State], object]
    ) -> None:
        """Go on until generation `last`, the time limit, or until `callback` says so."""
        while last is None or self.state.generation < last:
            if self.state.population and self._should_stop():
                return
            draft = replace(self.state, scheme_state=deepcopy(self.state.scheme_state))
            if not (wanted := [stage.propose(draft) for stage in self.stages])[0]:
                return
            # The later stages' requests take longest, so they start first.
            requests = [request for own in reversed(wanted) for request in own]
            progress = self.monitor.on_progress
            batch = self.run.pool.train(requests, draft, executor, self._should_stop, progress)
            if batch.trained or not batch.interruption:
                self.latest = self._absorb(draft, batch, [len(own) for own in wanted])
            if isinstance(batch.interruption, Stopped):
                return
            if batch.interruption:
                raise batch.interruption
            self.state = self.latest
            self.run.pool.keep_only(self.state.everyone)
            self.monitor.on_generation(self.state)
            if callback(self.state):
                return

    def finish(self) -> Front:
        def out_of_time() -> bool:
            self._should_stop()
            return self.clock.all_is_over()

        pool = self.run.pool
        shelf = Shelf(pool, self.run.scorer, pool.population(self.latest.population), out_of_time)
        for stage in self.stages:
            stage.offer(self.latest, shelf)
        return shelf.front()

    def _should_stop(self) -> bool:
        if self.monitor.should_stop():
            self.clock.stop()
        return self.clock.evolution_is_over()

    def _absorb(self, state: State, batch: Batch, counts: list[int]) -> State:
        number, pool, end = state.generation + 1, self.run.pool, len(batch.requests)
        state = replace(state, generation=number, next_id=state.next_id + end)
        step = Step(state, dict.fromkeys(["generation", "seconds", "ensemble_error"], number))
        for stage, count in zip(self.stages, counts, strict=True):
            stage.absorb(step, batch.part(end := end - count, count))
        candidate = pool.candidate(step.blend, pool.population(step.state.population))
        row = step.row | {
            "seconds": self._seconds_before + self.clock.elapsed,
            "ensemble_error": self.run.scorer.measured["error"](candidate),
            "n_diverged": batch.results.count(None),
            **operator_counts(self.run.breeder, batch, step.state),
        }
        return replace(step.state, history=(*state.history, row))
