"""Watching and stopping a run from outside."""

from evoens.evolution.state import State


class Monitor:
    """Pass one to `fit`, and override what you need."""

    def resume_from(self) -> State | None:
        """A checkpoint to go on from."""
        return None

    def on_start(self, n_generations: int | None, time_limit: float | None) -> None:
        """`n_generations` is None when only the time limit ends the run."""

    def on_progress(self, generation: int, done: int, total: int) -> None:
        """Another child of this generation is trained."""

    def on_generation(self, state: State) -> None:
        """A generation is complete."""

    def on_pause(self, state: State) -> None:
        """The time limit has cut a generation short, and this is the state to go on from."""

    def should_stop(self) -> bool:
        """Polled often, from any thread. True ends the fit with the best model so far."""
        return False
