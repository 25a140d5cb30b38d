"""From what users write (names, functions, scorer names) to objectives."""

from dataclasses import replace
from functools import partial
from typing import Any

from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.metrics._scorer import _Scorer

from evoens.diversity import MEASURES, diversity_by_member
from evoens.names import unknown_name
from evoens.objectives.builtin import BUILT_IN
from evoens.objectives.candidate import Aspect, Candidate, Population
from evoens.objectives.objective import Objective
from evoens.objectives.replay import score_on_codes


def to_objective(spec: Any, position: int = 0) -> Objective:
    if not isinstance(spec, str):
        objective = spec if isinstance(spec, Objective) else Objective(spec)
        unnamed = objective.name == "<lambda>"
        return replace(objective, name=f"objective_{position}") if unnamed else objective
    if spec in BUILT_IN:
        return BUILT_IN[spec]
    if spec in MEASURES:
        more_is_better = MEASURES[spec].higher_is_more_diverse
        return Objective(
            partial(_diversity, spec), spec, maximize=more_is_better, networks_only=True
        )
    if spec in get_scorer_names():
        return Objective(partial(score_on_codes, get_scorer(spec)), spec, maximize=True)
    raise unknown_name("objective", spec, ["error", *BUILT_IN, *MEASURES, *get_scorer_names()])


def metric_request(metric: Any) -> tuple[str, dict[str, Any]]:
    """The name of the metric's function as scikit-learn has it, and the arguments it was given."""
    if isinstance(metric, _Scorer):
        return getattr(metric._score_func, "__name__", ""), metric._kwargs
    return (metric.removeprefix("neg_") if isinstance(metric, str) else ""), {}


def error_objective(metric: Any) -> tuple[Objective, str]:
    """The objective "error" and what it is: a score becomes 1 - score, and "neg_x" becomes x."""
    chosen = to_objective(metric)
    if chosen.networks_only:
        raise ValueError(f"{chosen.name} cannot be the metric: ensembles are not measured on it.")
    if not chosen.maximize:
        return Objective(chosen.fn, "error"), chosen.name
    perfect = 0 if chosen.name.startswith("neg_") else 1
    label = f"1 - {chosen.name}" if perfect else chosen.name.removeprefix("neg_")
    return Objective(lambda c: perfect - chosen.fn(c), "error"), label


def _diversity(measure: str, c: Candidate) -> float:
    """What a network adds to its population's diversity; worked out for all at once."""
    c.asked.add(Aspect.POPULATION)
    if c.position is None:  # one from outside joins it
        joined = Population([*c.population.outputs, c.outputs], c.target)
        return _diversity(measure, replace(c, population=joined, position=-1))
    if measure not in c.population.diversity:
        truth = c.rows.truth
        c.population.diversity[measure] = diversity_by_member(
            c.population.predictions,
            truth.y,
            measure,
            sample_weight=truth.weight,
            task="classification" if truth.n_classes else "regression",
        )
    return float(c.population.diversity[measure][c.position])
