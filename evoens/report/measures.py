"""The run's own metric, objectives and constraints, as functions that can score new rows."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from evoens.objectives.builtin import training_loss
from evoens.objectives.candidate import Aspect, Candidate, Population, ScoredRows
from evoens.objectives.conditions import parse_conditions
from evoens.objectives.objective import Objective, ObjectiveError
from evoens.objectives.resolve import to_objective
from evoens.objectives.trial import Trial
from evoens.storage.codec import NOT_SAVED
from evoens.targets.base import Target, Truth

_NO_CODE = "A saved model holds no code."


def metric_name(model: Any) -> str:
    """As the user gave it. `error` is the same, or for a score 1 minus it."""
    return str(model.metric_).removeprefix("1 - ")


def own_names(model: Any) -> list[str]:
    """What the run asks of ensembles besides a low error."""
    constrained = (each.name for each in parse_conditions(model.constraints_))
    names = dict.fromkeys([*model.ensemble_objectives_, *constrained])
    return [name for name in names if name not in ("error", "n_parameters")]


def metric_objective(metric: Any, target: Target) -> Objective:
    return Objective(training_loss, target.metric) if metric == "auto" else to_objective(metric)


def run_measures(model: Any, rows: ScoredRows) -> tuple[dict[str, Objective], dict[str, str]]:
    """Those that depend on the rows, the metric first; and why others cannot be scored."""
    given = model.objectives
    if given == "auto":
        given = getattr(model.algorithm, "objectives", ())
    specs = {metric_name(model): model.metric} | dict(zip(model.objectives_, given, strict=False))
    measures, unscored = {}, {}
    for name in dict.fromkeys([metric_name(model), *own_names(model)]):
        spec = specs.get(name, name)
        try:
            objective = metric_objective(spec, rows.truth.target) if not _is_lost(spec) else None
        except ValueError:  # a name that only the lost code knew
            objective = None
        if objective is None:
            unscored[name] = _NO_CODE
            continue
        if objective.name == f"neg_{name}":  # the metric is shown as the loss that it negates
            objective = Objective(lambda c, score=objective.fn: -score(c), name)  # type: ignore[misc]
        try:
            reading = Trial(rows).read(objective, priced=False)
        except ObjectiveError as error:
            lacking = "Was context= given?" * (rows.context is None)
            unscored[name] = f"{str(error).rstrip('.')}. {lacking}".strip()
            continue
        if Aspect.POPULATION in reading.aspects:
            unscored[name] = "It compares with the population."
        elif reading.predictions:
            measures[name] = objective
    return measures, unscored


def scored_rows(
    target: Target, y: np.ndarray, weights: np.ndarray, context: pd.DataFrame | None, encoder: Any
) -> ScoredRows:
    truth = Truth(target.encode(y), (weights / weights.sum()).astype(np.float32), target)
    return ScoredRows(truth, y, weights, context, encoder)


def candidate_of(rows: ScoredRows, outputs: np.ndarray, shifts: Any, models: Any = ()) -> Candidate:
    population = Population([outputs], rows.truth.target)
    return Candidate(rows, outputs, population, models, shifts=shifts)


def value_of(objective: Objective, candidate: Candidate) -> float:
    """NaN where it fails, as on rows that lack a group."""
    with suppress(ObjectiveError):
        return objective(candidate)
    return np.nan


def _is_lost(spec: Any) -> bool:
    return isinstance(spec, str) and spec.startswith(NOT_SAVED)
