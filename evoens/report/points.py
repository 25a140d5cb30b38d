"""Either front of a model, in the one form that the plots and the page draw."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from sklearn.utils.validation import check_is_fitted

from evoens.names import unknown_name
from evoens.objectives.conditions import Condition, parse_conditions

FRONTS = ("ensembles", "networks")
_NEARBY = 0.5  # of the front's own range


@dataclass(frozen=True)
class Points:
    front: pd.DataFrame  # by id
    others: pd.DataFrame  # scored, but dominated or against the constraints
    picked: pd.DataFrame  # the pick, or its members among the networks
    objectives: tuple[str, ...]  # in the order to draw them: x, y and the rest
    conditions: list[Condition]

    @classmethod
    def of(cls, model: Any, front: str) -> Points:
        if front not in FRONTS:
            raise unknown_name("front", front, FRONTS)
        check_is_fitted(model)
        conditions = parse_conditions(model.constraints_)
        if front == "ensembles":
            error, size, *own = model.ensemble_objectives_
            names = [*own[:1], error, size, *own[1:]] if own else [size, error]
            points = model.tradeoffs_
            others = _nearby(model.explored_.reindex(columns=points.columns), points, names)
            picked = points[points.index == model.pick_]
        else:
            points, everyone = model.front_, model.population_.dropna(subset="error")
            others = everyone.drop(points.index, errors="ignore")
            members = [] if model.pick_ is None else model.members_of().index
            picked = everyone[everyone.index.isin(members)]
            first, second, *rest = model.objectives_
            names = [second, first, *rest]
        return cls(points, others, picked, tuple(names), conditions)

    @property
    def scores(self) -> list[str]:
        """The columns that can be an axis."""
        return list(self.front.select_dtypes("number"))

    def choose(self, objectives: Sequence[str] | None) -> list[str]:
        names = [objectives] if isinstance(objectives, str) else list(objectives or self.objectives)
        for name in names:
            if name not in self.scores:
                raise unknown_name("objective", name, self.scores)
        if len(set(names)) < max(len(names), 2):
            raise ValueError(f"Name two or more different objectives, not {names}.")
        return names

    def values(self, name: str) -> pd.Series:
        return pd.concat([part[name].astype(float) for part in (self.front, self.others)])

    def bounds(self, name: str) -> list[Condition]:
        return [condition for condition in self.conditions if condition.name == name]


def _nearby(explored: pd.DataFrame, front: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """The other ensembles, but for hopeless ones that would squeeze the front into a corner."""
    if explored.index.name == "id":
        others = explored.drop(front.index, errors="ignore")
    else:  # formats 1 and 2 gave them no ids
        others = explored[~pd.MultiIndex.from_frame(explored).isin(pd.MultiIndex.from_frame(front))]
    for name in names:
        low, high = front[name].min(), front[name].max()
        if len(front) > 2 and high > low:
            reach = _NEARBY * (high - low)
            others = others[others[name].between(low - reach, high + reach)]
    return others


def breaks_constraints(table: pd.DataFrame) -> pd.Series:
    return table.get("feasible", pd.Series(True, table.index)).eq(False)


def lean_point(model: Any) -> int | None:
    """The id that `select("lean")` gives."""
    return None if model.pick_ is None else int(model._chosen("lean", None, None))


def axis_title(model: Any, name: str) -> str:
    if name == "error":
        return f"error ({model.metric_})"
    return f"{name} (higher is better)" if name in model.maximized_ else name


def score_source(model: Any) -> str:
    return "search scores, " + ("on the training rows" if model.cv is None else "out of fold")
