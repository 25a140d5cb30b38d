"""Tries the objectives on made-up predictions: they fail early, and show what they read."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy.stats import rankdata

from evoens.objectives.candidate import Aspect, Candidate, Population, ScoredRows
from evoens.objectives.objective import Objective

_MOST_PRICED_COLUMNS = 1000


@dataclass(frozen=True)
class Sensitivity:
    """Which genes could move the objectives."""

    decisions: bool = False  # class weights and thresholds
    groups: bool = False  # cost shifts
    columns: bool = False  # the input mask
    column_costs: tuple[float, ...] = ()  # per table column, a rank by what reading it costs

    @classmethod
    def of(cls, objectives: Iterable[Objective], named: set[str], rows: ScoredRows) -> Sensitivity:
        """Only the `named` objectives count."""
        target, source = rows.truth.target, rows.encoder.source
        outputs = np.random.default_rng(0).standard_normal(
            target.goals(rows.truth.y).T.shape, np.float32
        )
        population = Population([outputs, -outputs], target)

        def made_up(columns: np.ndarray) -> Candidate:
            model: Any = SimpleNamespace(n_parameters=100, regularization=1.0, columns=columns)
            return Candidate(rows, outputs, population, [model], 0)

        asked: set[Aspect] = set()
        costs, in_use = np.zeros(len(rows.encoder.names)), np.unique(source)
        for objective in objectives:
            objective(candidate := made_up(np.arange(len(source))))
            if objective.name not in named or objective.networks_only:
                continue
            asked |= candidate.asked
            if Aspect.COLUMNS in candidate.asked and len(in_use) <= _MOST_PRICED_COLUMNS:
                alone = [objective(made_up(np.flatnonzero(source == each)[:1])) for each in in_use]
                costs[in_use] += rankdata(np.nan_to_num(alone) * (1 - 2 * objective.maximize))
        groups = bool(asked - {Aspect.COLUMNS}) and rows.context is not None
        return cls(
            Aspect.DECISIONS in asked, groups, Aspect.COLUMNS in asked, tuple(costs.tolist())
        )
