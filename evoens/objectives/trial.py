"""Tries the objectives on made-up predictions: they fail early, and show what they read."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np

from evoens.objectives.candidate import Aspect, Candidate, Population, ScoredRows
from evoens.objectives.objective import Objective, ObjectiveError

_MOST_PRICED_COLUMNS = 1000


@dataclass(frozen=True)
class Reading:
    """What one objective depends on."""

    aspects: frozenset[Aspect]
    predictions: bool
    context: tuple[str, ...]
    # Whether both kinds of wrong decision make it worse, so that it can choose a rule alone.
    two_sided: bool
    prices: np.ndarray | None  # per table column; their mean is 1

    @property
    def decisions(self) -> bool:
        return Aspect.DECISIONS in self.aspects


class Trial:
    def __init__(self, rows: ScoredRows) -> None:
        self.rows, self.target = rows, rows.truth.target
        self._columns = np.arange(len(rows.encoder.source))

    @cached_property
    def _goals(self) -> np.ndarray:
        return self.target.goals(self.rows.truth.y).T

    @cached_property
    def _outputs(self) -> np.ndarray:
        """Poor, but within the target's range: some metrics refuse values outside it."""
        noise = np.random.default_rng(0).random(self._goals.shape, np.float32)
        if self.target.n_classes:
            return 4 * (noise - 0.5)
        share = 0.2 + 0.6 * noise
        return self.target.outputs((share * self._goals + (1 - share) * self._goals.mean()).T)

    def _made_up(self, **changes: Any) -> Candidate:
        columns = changes.pop("columns", self._columns)
        model: Any = SimpleNamespace(n_parameters=100, regularization=1.0, columns=columns)
        population = Population([self._outputs, self._outputs[:, ::-1]], self.target)
        return replace(Candidate(self.rows, self._outputs, population, [model], 0), **changes)

    def read(self, objective: Objective, priced: bool) -> Reading:
        value = objective(candidate := self._made_up())
        asked = frozenset(candidate.asked)
        if objective.networks_only:
            return Reading(asked & {Aspect.POPULATION}, False, (), False, None)
        predictions = bool(asked - {Aspect.COLUMNS}) or value != objective(
            self._made_up(outputs=self._outputs + 1)
        )
        deciding = Aspect.DECISIONS in asked
        context = tuple(self._context_read(objective, value)) if asked - {Aspect.COLUMNS} else ()
        prices = self._prices(objective) if priced and Aspect.COLUMNS in asked else None
        return Reading(asked, predictions, context, deciding and self._two_sided(objective), prices)

    def _context_read(self, objective: Objective, value: float) -> Iterable[str]:
        if (context := self.rows.context) is None:
            return
        for name in context:
            mixed = context.copy(deep=False)
            mixed[name] = context[name].sample(frac=1, random_state=0).array
            if self._tried(objective, rows=replace(self.rows, context=mixed)) != value:
                yield name

    def _two_sided(self, objective: Objective) -> bool:
        """Right decisions must beat constant ones, and ones that miss half of a class."""
        right = 8 * (self._goals - 0.5)
        first = self.target.outputs(np.eye(self.target.n_classes)[:1])
        last = self.target.outputs(np.eye(self.target.n_classes)[-1:])
        half = np.arange(right.shape[1]) % 2 == 0
        wrong = (np.where(some, each, right) for each in (first, last) for some in (half, True))
        sign = 1 - 2 * objective.maximize
        best, *others = (sign * self._tried(objective, outputs=each) for each in (right, *wrong))
        return all(not each <= best for each in others)

    def _tried(self, objective: Objective, **changes: Any) -> float:
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                return objective(self._made_up(**changes))
        except ObjectiveError:  # a case that the search may never meet
            return np.nan

    def _prices(self, objective: Objective) -> np.ndarray | None:
        source = self.rows.encoder.source
        in_use, firsts = np.unique(source, return_index=True)
        if not 0 < len(in_use) <= _MOST_PRICED_COLUMNS:
            return None
        alone = [objective(self._made_up(columns=first[None])) for first in firsts]
        own = np.nan_to_num(alone) * (1 - 2 * objective.maximize)
        prices = np.zeros(len(self.rows.encoder.names))
        own -= min(own.min(), 0)
        prices[in_use] = own / (own.mean() or 1)
        return prices
