"""Keeps the front of networks, whatever the scheme drops, and measures both fronts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from pymoo.indicators.hv import HV

from evoens.ensemble.shelf import scores_of
from evoens.evolution.pool import Batch
from evoens.evolution.records import population_columns, recorded_scores
from evoens.evolution.stage import Stage, Step
from evoens.objectives.pareto import elite
from evoens.objectives.scorer import Scorer, Scores
from evoens.stages.students.stage import STUDENT

FRONT = "front"  # its name in the state
MAX_FRONT = 64
_IN_LOGS = ("n_parameters", "regularization")


class Measuring(Stage):
    def absorb(self, step: Step, batch: Batch) -> None:
        state, pool, scorer = step.state, self.run.pool, self.run.scorer
        earlier, population = state.stock.get(FRONT, ()), state.population
        # Students have too few scored rows for objectives that compare them with the population.
        students = state.stock.get(STUDENT, ()) if scorer.fixed == scorer.objectives else ()
        others = [
            each
            for each in dict.fromkeys((*earlier, *step.contenders, *students))
            if each not in population
        ]
        members = [*population, *others]
        outside = scorer.score(pool.candidates(others, beside=step.shelf.population))
        scores = recorded_scores(state, scorer).joined(outside)

        F = scorer.minimised(scores, scorer.fixed or ("error",))
        older = np.array([each in earlier for each in members])
        kept = elite(np.nan_to_num(F), scores.violation, older, max(MAX_FRONT, state.size))
        shown = np.union1d(np.arange(len(population)), kept)
        shown = shown[scorer.first_front(scores.take(shown))]
        weights = np.pad(state.weights, (0, len(others)))[shown]
        front = [members[at] for at in shown]
        columns = population_columns(front, scores.take(shown), weights, scorer)
        points = scores_of(state.points, scorer)
        bounds = state.bounds or _bounds(scores.take(scores.defined), points, scorer)
        step.state = replace(
            state.stocking(FRONT, (members[at] for at in kept)), front=columns, bounds=bounds
        )
        step.row["hypervolume"] = hypervolume(scores.take(kept), scorer.fixed or ("error",), bounds)
        step.row["ensemble_hypervolume"] = hypervolume(points, scorer.ensemble_objectives, bounds)


def _stretched(name: str, values: np.ndarray) -> np.ndarray:
    return np.log1p(np.maximum(values, 0)) if name in _IN_LOGS else values


def _bounds(scores: Scores, points: Scores, scorer: Scorer) -> dict[str, tuple[float, float]]:
    """Per objective, the values that count as 0 (ideal) and as 1, from the first population."""
    bounds = {}
    for name in scores.names:
        values, sign = _stretched(name, scores[name]), 1 - 2 * scorer.measured[name].maximize
        if name in scorer.deciding and name in points.names:  # rules take them far from networks'
            values = np.append(values, points[name][np.isfinite(points[name])])
        best, worst = sign * (sign * values).min(), sign * (sign * values).max()
        reach = (worst - best) or sign * max(abs(worst), 1e-9)
        bounds[name] = (
            float(best - reach / 2),
            float(worst + reach * (1 if name == "n_parameters" else 0.1)),
        )
    return bounds


def hypervolume(
    scores: Scores, names: Sequence[str], bounds: Mapping[str, tuple[float, float]]
) -> float:
    """What the points that meet the constraints dominate of the box between the bounds."""
    ideal, reference = np.array([bounds[name] for name in names]).T
    values = np.column_stack([_stretched(name, scores[name]) for name in names])
    F = ((values - ideal) / (reference - ideal))[scores.violation == 0]
    return float(HV(ref_point=np.ones(len(names)))(F)) if len(F) else 0.0
