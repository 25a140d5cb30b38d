"""How long a run goes on."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import inf
from time import monotonic

_FRONT_SHARE, _MOST_FRONT_SECONDS = 0.06, 4.0
_SECONDS_AFTER_STOP = 0.3


def population_size(n_families: int) -> int:
    """The size for "auto". Even with many times the usual budget, a larger one did no better."""
    return max(14, 6 + 4 * n_families)


def n_generations(constrained: bool) -> int:
    """The number for "auto", without a time limit."""
    return 5 if constrained else 3


@dataclass
class Clock:
    """Splits a time limit between evolution and the search for the front of ensembles."""

    limit: float = inf
    started: float = field(default_factory=monotonic)
    stopped: float = inf

    @property
    def elapsed(self) -> float:
        return monotonic() - self.started

    @contextmanager
    def paused(self) -> Iterator[None]:
        elapsed = self.elapsed
        yield
        self.started = monotonic() - elapsed

    def stop(self) -> None:
        self.stopped = min(self.stopped, self.elapsed)

    def evolution_is_over(self) -> bool:
        reserve = min(_FRONT_SHARE * self.limit, _MOST_FRONT_SECONDS)
        return self.elapsed >= min(self.limit - reserve, self.stopped)

    def all_is_over(self) -> bool:
        return self.elapsed >= min(self.limit, self.stopped + _SECONDS_AFTER_STOP)
