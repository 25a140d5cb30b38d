"""What surrounds a search: the progress bar, checkpoints, and signals that stop it."""

import signal
from collections.abc import Callable
from contextlib import ExitStack
from math import inf
from time import monotonic
from typing import Any

from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from evoens.cli.terminal import cell_text, messages, tell
from evoens.evolution.monitor import Monitor
from evoens.evolution.state import State
from evoens.exits import SignalExit

CHECKPOINT_SHARE = 0.02  # of the run's time
_SECONDS_BETWEEN_LOG_LINES = 5.0
_SECONDS_TO_WIND_UP = 2.0


class Checkpoints:
    """Saves states as often as the measured cost of saving allows."""

    def __init__(self, save: Callable[[State], None], now: Callable[[], float] = monotonic) -> None:
        self._save, self._now = save, now
        self._unsaved: State | None = None
        self._due, self._failing = -inf, False

    def offer(self, state: State) -> None:
        self._unsaved = state
        if self._now() >= self._due:
            self.flush()

    def flush(self) -> None:
        if self._unsaved is None:
            return
        start = self._now()
        try:
            self._save(self._unsaved)
            self._unsaved, self._failing = None, False
        except OSError as error:  # the search is still whole, and the disk may recover
            if not self._failing:
                tell(f"Warning: could not write a checkpoint ({error}). The last one stands.")
            self._failing = True
        self._due = start + (self._now() - start) / CHECKPOINT_SHARE


class StopSignals:
    """Turns Ctrl-C and SIGTERM into a request to stop."""

    def __init__(self) -> None:
        self.received: int | None = None
        self.at_once = False  # set when there is nothing left to lose
        self._first = inf

    def install(self, stack: ExitStack) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, self._handle))

    def _handle(self, number: int, frame: Any) -> None:
        self.received, self._first = number, min(self._first, monotonic())
        # Launchers pass one signal on twice, so only a late repeat means "now".
        if self.at_once or monotonic() - self._first > _SECONDS_TO_WIND_UP:
            raise SignalExit(128 + number)


class RunMonitor(Monitor):
    """`begin` is called once the estimator has accepted the data and the settings."""

    def __init__(
        self, checkpoint: State | None, checkpoints: Checkpoints, begin: Callable[[], None]
    ) -> None:
        self.signals = StopSignals()
        self._checkpoint, self._checkpoints, self._begin = checkpoint, checkpoints, begin
        self.bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TimeElapsedColumn(),
            console=messages,
            transient=True,
            refresh_per_second=4,
            disable=not messages.is_terminal,
        )
        self._best, self._logged = "", -inf

    def resume_from(self) -> State | None:
        return self._checkpoint

    def on_start(self, n_generations: int | None, time_limit: float | None) -> None:
        self._begin()
        self._last, self._limit, self._started = n_generations, time_limit or inf, monotonic()
        self._task = self.bar.add_task("Starting", total=1.001)  # the front comes last
        self.bar.start()

    def on_progress(self, generation: int, done: int, total: int) -> None:
        by_count = 0 if self._last is None else (generation + done / total) / (self._last + 1)
        share = min(max(by_count, (monotonic() - self._started) / self._limit), 1)
        self.bar.update(self._task, completed=share, description=self._status(generation))

    def on_generation(self, state: State) -> None:
        self._checkpoints.offer(state)
        error = cell_text((row := state.history[-1]).get("pick_error", row["ensemble_error"]))
        self._best = f", search error {error}" if error else ", constraints not met yet"
        if self.bar.disable and monotonic() - self._logged > _SECONDS_BETWEEN_LOG_LINES:
            self._logged = monotonic()
            tell(self._status(state.generation))

    def on_pause(self, state: State) -> None:
        self._checkpoints.offer(state)

    def should_stop(self) -> bool:
        return self.signals.received is not None

    def _status(self, generation: int) -> str:
        return f"Generation {generation}{f' of {self._last}' * bool(self._last)}{self._best}"
