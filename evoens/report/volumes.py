"""Hypervolumes that compare between runs. Those in `history_` each have their run's own scale."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from evoens.diversity import MEASURES
from evoens.objectives.conditions import parse_conditions
from evoens.objectives.scorer import Scores
from evoens.report.points import breaks_constraints
from evoens.stages.measuring import hypervolume

VOLUMES = ("hypervolume", "ensemble_hypervolume")


def hypervolumes(models: Mapping[str, Any]) -> dict[str, dict[str, float]]:
    """Of runs on the same rows: on the first one's scale, and the objectives that all measured."""
    if not models:
        return {}
    first = next(iter(models.values()))
    fixed = [name for name in first.objectives_ if name not in ("correlation", *MEASURES)]

    def volume(model: Any, front: str, wanted: Sequence[str], broken: Any) -> float:
        names = [n for n in wanted if all(n in getattr(each, front) for each in models.values())]
        names = names or ["error"]
        values = getattr(model, front)[names].to_numpy(float)
        scores = Scores(tuple(names), values, np.asarray(broken, float))
        return hypervolume(scores, names, first._state.bounds)

    def both(model: Any) -> tuple[float, float]:
        broken = breaks_constraints(model.tradeoffs_)
        return (
            volume(model, "front_", fixed, _broken_networks(model)),
            volume(model, "tradeoffs_", first.ensemble_objectives_, broken),
        )

    return {label: dict(zip(VOLUMES, both(each), strict=True)) for label, each in models.items()}


def _broken_networks(model: Any) -> pd.Series:
    """A network is not held to constraints on decisions: an ensemble's rule meets those."""
    broken = pd.Series(False, model.front_.index)
    for each in parse_conditions(model.constraints_):
        if each.name not in model._deciding:
            broken |= ~each.holds(model.front_[each.name])
    return broken
