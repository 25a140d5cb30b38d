"""The ensembles that have been scored, and their Pareto front."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from evoens.ensemble.ensemble import Ensemble
from evoens.ensemble.out_of_fold import Blend, OutOfFold
from evoens.objectives.candidate import Population
from evoens.objectives.pareto import farthest_points, normalised, pareto_ranks
from evoens.objectives.scorer import Scorer, Scores

MAX_POINTS = 32
_TIE = 2e-4  # errors this close, as a share, count as equal


@dataclass(frozen=True)
class Front:
    ensembles: list[Ensemble]  # every one that was scored
    scores: Scores
    optimal: np.ndarray  # the positions of the front's points, the most accurate first
    pick: int  # a position; it breaks the constraints only if all do


@dataclass
class Shelf:
    known: OutOfFold
    scorer: Scorer
    population: Population
    out_of_time: Callable[[], bool]
    blends: list[Blend] = field(default_factory=list)
    pick: int = 0
    _scores: list[Scores] = field(default_factory=list)

    def score(self, blend: Blend) -> Scores:
        return self.scorer.score([self.known.candidate(blend, self.population)], ensembles=True)

    def add(self, blend: Blend) -> int:
        """Its position."""
        self.blends.append(blend)
        self._scores.append(self.score(blend))
        return len(self.blends) - 1

    def put(self, position: int, blend: Blend, scores: Scores) -> None:
        self.blends[position], self._scores[position] = blend, scores

    def scores(self, positions: Iterable[int] | None = None) -> Scores:
        parts = self._scores if positions is None else [self._scores[at] for at in positions]
        values, violation = [p.values[0] for p in parts], [p.violation[0] for p in parts]
        return Scores(parts[0].names, np.array(values), np.array(violation))

    def best(self) -> int:
        """The most accurate of those that meet the constraints or come closest."""
        scores = self.scores()
        return int(np.lexsort((scores["n_parameters"], scores["error"], scores.violation))[0])

    def front(self) -> Front:
        if not len(defined := np.flatnonzero(self.scores().defined)):
            raise self.scores().undefined_error("ensemble")
        scores, pick = self.scores(defined), int(np.searchsorted(defined, self.pick))
        F = self.scorer.minimised(scores, self.scorer.ensemble_objectives)
        distinct = np.unique(F, axis=0, return_index=True)[1]
        optimal = distinct[pareto_ranks(F[distinct], scores.violation[distinct]) == 0]
        # Out-of-fold scores cannot tell the pick from its own copies with fewer twins.
        optimal = np.union1d(optimal[~np.isclose(F[optimal, 0], F[pick, 0], _TIE, 0)], pick)
        optimal = np.union1d(
            optimal[_spread_out(self.scorer.ensemble_space(scores)[optimal])], pick
        )
        optimal = optimal[np.lexsort((optimal != pick, F[optimal, 0]))]
        return Front([self.known.shipped(self.blends[at]) for at in defined], scores, optimal, pick)


def _spread_out(F: np.ndarray) -> np.ndarray:
    """At most MAX_POINTS positions: each objective's best, then the farthest from those taken."""
    if len(F) <= MAX_POINTS:
        return np.arange(len(F))
    ends = np.unique(F.argmin(axis=0)).tolist()
    return np.array(farthest_points(normalised(F), ends, MAX_POINTS))
