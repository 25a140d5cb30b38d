"""A named function from a candidate to a number."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial

from sklearn.metrics._scorer import _Scorer

from evoens.objectives.candidate import Candidate
from evoens.objectives.replay import metric_of


class ObjectiveError(ValueError):
    """An objective raised, or gave something other than a number. The cause is chained."""


@dataclass(frozen=True)
class Objective:
    """Wraps `fn(candidate) -> float`, which is minimised unless `maximize` is set.

    `name` heads its column and is what constraints refer to; it defaults to the function's.
    With `networks_only` it shapes the population but not the front of ensembles.
    `fn` may also be a scorer from scikit-learn's `make_scorer`, which brings its own direction.
    """

    fn: Callable[[Candidate], float]
    name: str = ""
    _: KW_ONLY
    maximize: bool = False
    networks_only: bool = False

    def __post_init__(self) -> None:
        if not callable(self.fn):
            raise TypeError(f"An objective is a name, a function or an Objective, not {self.fn!r}.")
        function = self.fn
        if isinstance(scorer := self.fn, _Scorer):
            function = scorer._score_func
            object.__setattr__(self, "fn", partial(metric_of, scorer))
            object.__setattr__(self, "maximize", scorer._sign > 0)
        if not self.name:
            inner = getattr(function, "func", function)  # looks through functools.partial
            object.__setattr__(self, "name", getattr(inner, "__name__", type(inner).__name__))

    def __call__(self, candidate: Candidate) -> float:
        try:
            return float(self.fn(candidate))
        except Exception as error:
            message = f"Objective {self.name!r} failed with {type(error).__name__}: {error}"
            raise ObjectiveError(message) from error
