"""The one generation loop: the stages propose, the pool trains, and the stages take the results."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import accumulate, chain
from math import inf

from evoens.evolution.budget import Clock
from evoens.evolution.monitor import Monitor
from evoens.evolution.pool import Batch
from evoens.evolution.records import operator_counts
from evoens.evolution.stage import Run, Stage, Step
from evoens.evolution.state import State
from evoens.evolution.tasks import Request, Stopped

# An id never names two models. A generation that is cut short will be run again, so its ensembles
# take ids from far ahead, and those of formats 1 and 2, which were not kept, are passed over.
_FAR_AHEAD, _FORMER_POINTS = 100_000, 40


@dataclass
class Evolution:
    """`state` is the last whole generation; `latest` may add a part of the next."""

    run: Run
    stages: Sequence[Stage]  # the first is the search, and the run ends when it proposes nothing
    clock: Clock
    monitor: Monitor
    state: State

    def __post_init__(self) -> None:
        for stage in self.stages:
            stage.restore(self.state)
        state = self.state.with_each(self.run.pool.recall)
        if state.population and not state.points:
            step = Step(
                replace(state, next_id=state.next_id + _FORMER_POINTS), self.run, lambda: False
            )
            for stage in self.stages[1:]:
                stage.absorb(step, Batch([]))
            state = replace(step.state, next_id=step.shelf.next_id)
        self.latest = self.state = state
        self._seconds_before = state.history[-1]["seconds"] if state.history else 0.0

    def evolve(self, last: int | None, callback: Callable[[State], object]) -> None:
        """Go on until generation `last`, the time limit, or until `callback` says so."""
        while last is None or self.state.generation < last:
            if self.state.population and self._should_stop():
                return
            draft = replace(self.state, scheme_state=deepcopy(self.state.scheme_state))
            for stage in self.stages:
                draft = stage.prepare(draft, self._should_stop)
            wanted = {stage: stage.propose(draft) for stage in self.stages}
            if not wanted[self.stages[0]]:
                return
            wanted = dict(sorted(wanted.items(), key=lambda pair: pair[0].priority))
            requests, progress = [*chain(*wanted.values())], self.monitor.on_progress
            batch = self.run.pool.train(requests, draft, self._should_stop, progress)
            if batch.trained or not batch.interruption:
                self.latest = self._absorb(draft, batch, wanted)
            if isinstance(batch.interruption, Stopped):
                return
            if batch.interruption:
                raise batch.interruption
            self.state = self.latest
            self.run.pool.keep_only(self.state.everyone)
            self.monitor.on_generation(self.state)
            if callback(self.state):
                return

    def _should_stop(self) -> bool:
        if self.monitor.should_stop():
            self.clock.stop()
        return self.clock.evolution_is_over()

    def _absorb(self, state: State, batch: Batch, wanted: dict[Stage, Sequence[Request]]) -> State:
        def out_of_time() -> bool:
            if not batch.interruption and self.clock.elapsed >= self.clock.limit:
                batch.interruption = Stopped()  # so this generation does not count as whole
            return bool(batch.interruption) and self.clock.all_is_over()

        number, started = state.generation + 1, self.clock.elapsed
        if not isinstance(batch.interruption, Stopped | None):
            self.clock.stop()
        next_id = state.next_id + len(batch.requests)
        by_the_clock = self.clock.stopped == inf and bool(state.population)
        if batch.interruption and not by_the_clock:
            next_id += _FAR_AHEAD * len(batch.results)
        step = Step(replace(state, generation=number, next_id=next_id), self.run, out_of_time)
        starts = dict(zip(wanted, accumulate(map(len, wanted.values()), initial=0), strict=False))
        for stage in self.stages:
            stage.absorb(step, batch.part(starts[stage], len(wanted[stage])))
        candidate = self.run.pool.candidate(step.blend, step.shelf.population)
        row = {
            "generation": number,
            "seconds": self._seconds_before + self.clock.elapsed,
            "ensemble_error": self.run.scorer.measured["error"](candidate),
            **step.row,
            "n_diverged": batch.results.count(None),
            **operator_counts(self.run.breeder, batch, step.state),
        }
        self.clock.reserve = max(self.clock.reserve, self.clock.elapsed - started)
        if batch.interruption and by_the_clock:  # no such run repeats itself, so ids just go on
            self.state = replace(self.state, next_id=step.shelf.next_id)
            self.monitor.on_pause(self.state)
        return replace(step.state, next_id=step.shelf.next_id, history=(*state.history, row))
