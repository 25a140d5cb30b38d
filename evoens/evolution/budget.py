"""How long a run goes on."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import inf
from time import monotonic

_FIRST_RESERVE, _MOST_FIRST_RESERVE = 0.04, 2.0  # as a share, and in seconds
_SECONDS_AFTER_STOP = 0.3


def population_size(n_families: int) -> int:
    """The size for "auto". Even with many times the usual budget, a larger one did no better."""
    return max(14, 6 + 4 * n_families)


def n_generations(steered: bool) -> int:
    """The number for "auto", without a time limit. Constraints and prices of columns need more."""
    return 5 if steered else 3


@dataclass
class Clock:
    """Splits a time limit between training and taking in the last generation."""

    limit: float = inf
    started: float = field(default_factory=monotonic)
    stopped: float = inf
    reserve: float = 0.0  # the longest that it has taken to take in a generation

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
        reserve = max(min(_FIRST_RESERVE * self.limit, _MOST_FIRST_RESERVE), 1.5 * self.reserve)
        return self.elapsed >= min(self.limit - reserve, self.stopped)

    def all_is_over(self) -> bool:
        return self.elapsed >= min(self.limit, self.stopped + _SECONDS_AFTER_STOP)
