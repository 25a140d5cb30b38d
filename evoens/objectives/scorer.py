"""Scores candidates on every objective and constraint of a run."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from evoens.objectives.builtin import balanced_error_rate
from evoens.objectives.candidate import Candidate, ScoredRows
from evoens.objectives.conditions import parse_conditions
from evoens.objectives.pareto import pareto_ranks
from evoens.objectives.resolve import error_objective, to_objective
from evoens.objectives.trial import Sensitivity

MAX_OBJECTIVES = 6
# The other columns of the fronts and of the history.
RESERVED = frozenset(
    {"id", "family", "widths", "generation", "operator", "members", "n_members", "n_twins"}
    | {"feasible", "threshold", "on_front", "weight", "seconds", "ensemble_error"}
    | {"n_diverged", "n_undefined", "mean_error", "mean_n_parameters", "n_corrections"}
)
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

    @property
    def defined(self) -> np.ndarray:
        return np.isfinite(self.values).all(axis=1)

    def undefined_error(self, kind: str) -> ValueError:
        name = self.names[int(np.isfinite(self.values).sum(axis=0).argmin())]
        return ValueError(f"Objective {name!r} is undefined (NaN or infinite) for every {kind}.")

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.values, columns=list(self.names)).astype({"n_parameters": int})


class Scorer:
    def __init__(self, objectives: Any, constraints: Any, metric: Any, rows: ScoredRows) -> None:
        self.rows = rows
        self.conditions = parse_conditions(constraints)
        error, self.metric = error_objective(
            rows.truth.target.metric if metric == "auto" else metric
        )
        specs = list(objectives) if isinstance(objectives, list | tuple) else [objectives]
        if not 2 <= len(specs) <= MAX_OBJECTIVES:
            raise ValueError(f"Give 2 to {MAX_OBJECTIVES} objectives in a list, not {len(specs)}.")
        chosen = [error if s == "error" else to_objective(s, i + 1) for i, s in enumerate(specs)]
        self.objectives = tuple(objective.name for objective in chosen)
        for name, spec in zip(self.objectives, specs, strict=True):
            shadows = name in ("error", "n_parameters") and not isinstance(spec, str)
            if self.objectives.count(name) > 1 or name in RESERVED or shadows:
                raise ValueError(
                    f"The objective name {name!r} is taken. Rename it with Objective(fn, name=...)."
                )
        self.measured = {"error": error} | {objective.name: objective for objective in chosen}
        for name in ["n_parameters", *(condition.name for condition in self.conditions)]:
            self.measured[name] = self.measured.get(name) or to_objective(name)
        for condition in self.conditions:
            if self.measured[condition.name].networks_only:
                raise ValueError(
                    f"Cannot hold an ensemble to '{condition}': {condition.name} is measured on "
                    "single networks only. Use it as an objective."
                )
        shared = [name for name in self.objectives if not self.measured[name].networks_only]
        self.ensemble_objectives = tuple(dict.fromkeys(["error", "n_parameters", *shared]))
        named = {*self.objectives, *(condition.name for condition in self.conditions)} - {"error"}
        self.sensitivity = Sensitivity.of(self.measured.values(), named, rows)

    def score(self, candidates: Iterable[Candidate], ensembles: bool = False) -> Scores:
        used = [o for o in self.measured.values() if not (ensembles and o.networks_only)]
        rows, trivial = [], []
        for candidate in candidates:
            rows.append([objective(candidate) for objective in used])
            trivial.append(self.sensitivity.decisions and _is_trivial(candidate))
        names = tuple(objective.name for objective in used)
        # Predicting one class for all is perfectly fair and has perfect recall, and is no model.
        scores = Scores(names, np.reshape(rows, (-1, len(used))), np.array(trivial) * 1e6)
        for condition in self.conditions:
            scores.violation[:] += condition.violation(scores[condition.name])
        scores.violation[~scores.defined] = UNDEFINED
        return scores

    def minimised(self, scores: Scores, names: Sequence[str]) -> np.ndarray:
        """(candidates, names), with the sign turned where more is better."""
        return np.column_stack([scores[n] * (1 - 2 * self.measured[n].maximize) for n in names])

    def first_front(self, scores: Scores) -> np.ndarray:
        """A mask of the networks that no other dominates."""
        F = np.nan_to_num(self.minimised(scores, self.objectives))
        return pareto_ranks(F, scores.violation) == 0

    def ensemble_space(self, scores: Scores) -> np.ndarray:
        """What ensembles minimise. Size is in logs, to spread points over its magnitudes."""
        F = self.minimised(scores, self.ensemble_objectives)
        F[:, 1] = np.log(F[:, 1])
        return np.where(np.isfinite(F), F, UNDEFINED)


def _is_trivial(c: Candidate) -> bool:
    """Whether its predictions are constant, or its decisions no better than chance."""
    if c.classes is None:
        return bool(c.outputs.std() < 10 * _NEAR_CHANCE)
    return balanced_error_rate(c) > 1 - 1 / len(c.classes) - _NEAR_CHANCE
