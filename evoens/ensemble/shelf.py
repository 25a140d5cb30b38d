"""The ensembles that a generation scores, beside the best of the earlier ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from evoens.ensemble.out_of_fold import Blend, OutOfFold
from evoens.objectives.candidate import Candidate, Population
from evoens.objectives.conditions import Condition
from evoens.objectives.margins import Margin
from evoens.objectives.pareto import elite
from evoens.objectives.scorer import TRIVIAL, Scorer, Scores
from evoens.stored import stored

MAX_KEPT = 96


@stored
@dataclass(frozen=True, eq=False)
class Point:
    id: int
    blend: Blend
    values: np.ndarray  # of the objectives that apply to ensembles, and of the constraints
    violation: float
    generation: int  # in which it was found


@dataclass
class Shelf:
    known: OutOfFold
    scorer: Scorer
    population: Population
    out_of_time: Callable[[], bool]
    points: list[Point]
    next_id: int
    generation: int
    margins: dict[str, Margin]  # by constraint

    def __post_init__(self) -> None:
        self._by_key = {point.blend.key: point for point in self.points}

    def measure_margins(self, candidate: Candidate) -> None:
        """On one that lies near the bounds. Others that do will vary about as much."""
        scorer = self.scorer
        for each in scorer.conditions:
            if each.sign and scorer.readings[each.name].predictions:
                margin = self.known.resampling.margin(each, scorer.measured[each.name], candidate)
                self.margins = self.margins | {str(each): margin}

    @property
    def tightened(self) -> list[Condition]:
        return [
            c.tightened(self.margins.get(str(c), Margin()).kept) for c in self.scorer.conditions
        ]

    def add(self, blend: Blend) -> Point:
        if (key := blend.key) not in self._by_key:
            scores = self.scorer.score(
                [self.known.candidate(blend, self.population)], ensembles=True
            )
            self._by_key[key] = Point(
                self.next_id, blend, scores.values[0], float(scores.violation[0]), self.generation
            )
            self.points.append(self._by_key[key])
            self.next_id += 1
        return self._by_key[key]

    def scores(self, points: Sequence[Point] | None = None) -> Scores:
        """To lie within a margin is a violation too, but less than any other."""
        scores = scores_of(self.points if points is None else points, self.scorer)
        inside = sum(np.nan_to_num(each.violation(scores[each.name])) for each in self.tightened)
        return replace(scores, violation=scores.violation + 1e-15 * np.minimum(inside, 100))

    def best(self, constrained: bool = True) -> Point:
        """The most accurate of those that meet the constraints or come closest."""
        scores = self.scores()
        judged = self.scorer.minimised(scores, [self.scorer.judge])[:, 0]
        violation = scores.violation * (constrained | (scores.violation >= TRIVIAL))
        others = np.array([each.blend.is_alternative and constrained for each in self.points])
        return self.points[
            np.lexsort((scores["n_parameters"], judged, scores["error"], others, violation))[0]
        ]

    def optimal(self) -> list[Point]:
        """The Pareto front. Once it is full, a point enters only by beating one that is on it."""
        scores = self.scores()
        if not scores.defined.any():
            raise scores.undefined_error("ensemble")
        F = self.scorer.ensemble_space(scores)
        older = np.array([point.generation < self.generation for point in self.points])
        return [
            self.points[at]
            for at in elite(F, scores.violation, older, MAX_KEPT * (1 + bool(self.scorer.deciding)))
        ]


def scores_of(points: Sequence[Point], scorer: Scorer) -> Scores:
    values, violation = [point.values for point in points], [point.violation for point in points]
    return Scores(scorer.ensemble_names, np.array(values), np.array(violation))
