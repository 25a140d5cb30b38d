"""Scores candidates on every objective and constraint of a run."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from evoens.objectives.builtin import balanced_error_rate, training_loss
from evoens.objectives.candidate import Aspect, Candidate, ScoredRows
from evoens.objectives.conditions import parse_conditions
from evoens.objectives.objective import Objective
from evoens.objectives.pareto import pareto_ranks
from evoens.objectives.resolve import error_objective, to_objective
from evoens.objectives.trial import Trial

MAX_OBJECTIVES = 6
# The other columns of the fronts and of the history.
RESERVED = frozenset(
    {"id", "family", "widths", "generation", "operator", "members", "n_members", "n_twins"}
    | {"feasible", "threshold", "on_front", "weight", "seconds", "ensemble_error"}
    | {"n_diverged", "n_undefined", "mean_error", "mean_n_parameters", "n_corrections"}
    | {"hypervolume", "ensemble_hypervolume", "expected_error", "lean", "varies_with", "pick_error"}
)
TRIVIAL = 1e6  # the violation of one that does no better than a constant
UNDEFINED = 1e30  # the violation of a candidate with a NaN or infinite value
_NEAR_CHANCE = 0.01


@dataclass(frozen=True)
class Scores:
    """Values as users read them, one row per candidate."""

    names: tuple[str, ...]
    values: np.ndarray
    violation: np.ndarray  # 0 if it meets the constraints

    def __getitem__(self, name: str) -> np.ndarray:
        return self.values[:, self.names.index(name)]

    def take(self, rows: Any) -> Scores:
        return Scores(self.names, self.values[rows], self.violation[rows])

    def joined(self, other: Scores) -> Scores:
        return Scores(
            self.names,
            np.vstack([self.values, other.values]),
            np.r_[self.violation, other.violation],
        )

    @property
    def defined(self) -> np.ndarray:
        return np.isfinite(self.values).all(axis=1)

    def undefined_error(self, kind: str) -> ValueError:
        name = self.names[int(np.isfinite(self.values).sum(axis=0).argmin())]
        return ValueError(f"Objective {name!r} is undefined (NaN or infinite) for every {kind}.")


class Scorer:
    def __init__(self, objectives: Any, constraints: Any, metric: Any, rows: ScoredRows) -> None:
        self.rows, self.conditions = rows, parse_conditions(constraints)
        own_loss = Objective(training_loss, rows.truth.target.metric)
        metric = own_loss if metric == "auto" else to_objective(metric)
        error, self.metric = error_objective(metric)
        self.on_training_loss = self.metric.removeprefix("mean_") == own_loss.name
        chosen = _chosen(objectives, error)
        self.objectives = tuple(objective.name for objective in chosen)
        self.measured = {"error": error} | {objective.name: objective for objective in chosen}
        if metric.maximize:  # as the user would compute it
            self.measured.setdefault(metric.name, metric)
        for name in ["n_parameters", *self.constrained]:
            self.measured[name] = self.measured.get(name) or to_objective(name)
        for condition in self.conditions:
            if self.measured[condition.name].networks_only:
                raise ValueError(
                    f"Cannot hold an ensemble to '{condition}': {condition.name} is measured on "
                    "single networks only. Use it as an objective."
                )
        trial = Trial(rows)
        self.readings = {
            name: trial.read(each, name != "error") for name, each in self.measured.items()
        }
        deciding = [name for name, reading in self.readings.items() if reading.decisions]
        # What a decision rule is chosen for, where the constraints leave a choice.
        sufficient = (
            n
            for n in deciding
            if n == "error" or (self.readings[n].two_sided and n in self.objectives)
        )
        self.judge = next(sufficient, "error_rate") if deciding else "error"
        for extra in [to_objective(self.judge)] if self.judge not in self.measured else []:
            self.measured[extra.name], self.readings[extra.name] = extra, trial.read(extra, False)
        self.deciding = tuple(name for name, reading in self.readings.items() if reading.decisions)
        shared = [name for name in self.objectives if not self.measured[name].networks_only]
        operating = [name for name in self.constrained if name in deciding]
        self.ensemble_objectives = tuple(
            dict.fromkeys(["error", "n_parameters", *shared, self.judge, *operating])
        )
        self.fixed = tuple(
            n for n in self.objectives if Aspect.POPULATION not in self.readings[n].aspects
        )

    @property
    def constrained(self) -> list[str]:
        return [condition.name for condition in self.conditions]

    @property
    def ensemble_names(self) -> tuple[str, ...]:
        return tuple(name for name, each in self.measured.items() if not each.networks_only)

    @cached_property
    def undecided(self) -> Scorer:
        """For ensembles that have no decision rule yet: without whatever reads decisions."""
        if not self.deciding:
            return self
        other = copy(self)
        error = (
            Objective(training_loss, "error")
            if "error" in self.deciding
            else self.measured["error"]
        )
        kept = {name: each for name, each in self.measured.items() if name not in self.deciding}
        other.measured, other.deciding, other.judge = {"error": error} | kept, (), "error"
        other.conditions = [each for each in self.conditions if each.name not in self.deciding]
        other.ensemble_objectives = tuple(
            n for n in self.ensemble_objectives if n in other.measured
        )
        return other

    @cached_property
    def needs_every_row(self) -> bool:
        """Whether more than `error` depends on what is predicted, or `error` on decisions."""
        named = {*self.objectives, *self.constrained} - {"error"}
        return bool(self.deciding) or any(self.readings[name].predictions for name in named)

    @cached_property
    def column_prices(self) -> np.ndarray | None:
        """What each table column costs, if any objective cares which are read."""
        if not any(Aspect.COLUMNS in each.aspects for each in self.readings.values()):
            return None
        prices = (each.prices for each in self.readings.values() if each.prices is not None)
        return sum(prices, np.full(len(self.rows.encoder.names), 1e-3))

    def score(self, candidates: Iterable[Candidate], ensembles: bool = False) -> Scores:
        """A network is not held to constraints on decisions: an ensemble's rule will meet them."""
        used = [o for o in self.measured.values() if not (ensembles and o.networks_only)]
        values = any(
            Aspect.VALUES in self.readings[name].aspects
            for name in {*self.objectives, *self.constrained} - {"error"}
        )
        rows, trivial = [], []
        for candidate in candidates:
            estimate = None if self.needs_every_row else candidate.estimate
            error = used[0](candidate) if estimate is None else estimate
            rows.append([error, *(objective(candidate) for objective in used[1:])])
            trivial.append(
                (values or self.deciding not in ((), ("error",))) and _is_trivial(candidate)
            )
        names = tuple(objective.name for objective in used)
        # Predicting one class for all is perfectly fair and has perfect recall, and is no model.
        scores = Scores(names, np.reshape(rows, (-1, len(used))), np.array(trivial) * TRIVIAL)
        for condition in self.conditions if ensembles else self.undecided.conditions:
            scores.violation[:] += condition.violation(scores[condition.name])
        scores.violation[~scores.defined] = UNDEFINED
        return scores

    def feasible(self, scores: Scores) -> np.ndarray:
        holding = (each.holds(scores[each.name]) for each in self.conditions)
        return np.all([scores.violation == 0, *holding], axis=0)

    def minimised(self, scores: Scores, names: Sequence[str]) -> np.ndarray:
        """(candidates, names), with the sign turned where more is better."""
        return np.column_stack([scores[n] * (1 - 2 * self.measured[n].maximize) for n in names])

    def first_front(self, scores: Scores) -> np.ndarray:
        """A mask of the networks that no other dominates."""
        F = np.nan_to_num(self.minimised(scores, self.objectives))
        return pareto_ranks(F, scores.violation) == 0

    def traded_off(self, scores: Scores) -> np.ndarray:
        """A mask of those that no other beats on error and the user's own objectives, if any."""
        names = [name for name in self.objectives if name in self.ensemble_objectives[1:]]
        if not names:
            return np.zeros(len(scores.violation), bool)
        return (
            pareto_ranks(np.nan_to_num(self.minimised(scores, ["error", *names])), scores.violation)
            == 0
        )

    def ensemble_space(self, scores: Scores) -> np.ndarray:
        """What ensembles minimise. Size is in logs, to spread points over its magnitudes."""
        F = self.minimised(scores, self.ensemble_objectives)
        F[:, 1] = np.log(F[:, 1])
        return np.where(np.isfinite(F), F, UNDEFINED)


def _chosen(objectives: Any, error: Objective) -> list[Objective]:
    specs = list(objectives) if isinstance(objectives, list | tuple) else [objectives]
    if not 2 <= len(specs) <= MAX_OBJECTIVES:
        raise ValueError(f"Give 2 to {MAX_OBJECTIVES} objectives in a list, not {len(specs)}.")
    chosen = [error if s == "error" else to_objective(s, i + 1) for i, s in enumerate(specs)]
    names = [objective.name for objective in chosen]
    for name, spec in zip(names, specs, strict=True):
        shadows = name in ("error", "n_parameters") and not isinstance(spec, str)
        if names.count(name) > 1 or name in RESERVED or shadows:
            raise ValueError(
                f"The objective name {name!r} is taken. Rename it with Objective(fn, name=...)."
            )
    return chosen


def _is_trivial(c: Candidate) -> bool:
    """Whether its predictions are constant, or its decisions no better than chance."""
    if c.classes is None:
        return bool(c.outputs.std() < 10 * _NEAR_CHANCE)
    return balanced_error_rate(c) > 1 - 1 / len(c.classes) - _NEAR_CHANCE
