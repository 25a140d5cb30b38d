"""The genes that every member has: what it reads, and what its loss rewards."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from evoens.inputs.dataset import Dataset, Fold
from evoens.kernels.descent import Examples
from evoens.stored import stored
from evoens.targets.classes import Classes


@stored
@dataclass(frozen=True)
class MemberGenes:
    """A family adds its own. Change one with `dataclasses.replace`."""

    family: str
    _: KW_ONLY
    excluded: tuple[int, ...] = ()  # the input mask: table columns that are never read
    max_columns: int | None = None  # read only this many, the most relevant
    class_weights: tuple[float, ...] = ()
    # (context groups, classes): extra reward for a class; in regression, a shift of the target
    cost_shifts: tuple[tuple[float, ...], ...] = ()
    bootstrap: int | None = None  # a seed: train on that bootstrap sample of the rows

    @property
    def layout(self) -> str:
        """Such as "64-32"; empty for a member that is not a network."""
        return ""

    def columns(self, fold: Fold) -> np.ndarray:
        """The encoded columns to read, ascending."""
        source = fold.data.source
        allowed = np.ones(len(source), bool)
        if self.excluded and not (banned := np.isin(source, self.excluded)).all():
            allowed = ~banned
        if self.max_columns is not None:
            worth = np.bincount(source, (fold.survey.relevance + 1e-12) * allowed)
            allowed &= np.isin(source, np.argsort(-worth, kind="stable")[: self.max_columns])
        return np.flatnonzero(allowed).astype(np.int32)

    def examples(self, data: Dataset) -> Examples:
        """The goals and row weights to train on."""
        goals, weight, target = data.goals, data.weight, data.target
        if self.class_weights:
            weight = weight * np.array(self.class_weights, np.float32)[data.y]
        if self.cost_shifts and data.context_group is not None:
            shifts = np.array(self.cost_shifts, np.float32)[data.context_group]
            if isinstance(target, Classes):
                # Cost-sensitive learning: a row votes for each class by how much better it is
                # than the worst one.
                shifts[np.arange(len(shifts)), data.y] += 1
                shifts -= shifts.min(axis=1, keepdims=True)
                total = shifts.sum(axis=1) + np.float32(1e-9)
                goals, weight = target.goals_of(shifts / total[:, None]), weight * total
            else:
                goals = goals + shifts
        if self.bootstrap is not None:
            draws = np.random.default_rng(self.bootstrap).poisson(size=len(weight))
            weight = weight * draws.astype(np.float32)
        return Examples.of(data.X, goals, data.link, weight)
