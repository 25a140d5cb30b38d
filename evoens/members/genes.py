"""The genes that every member has: what it reads, and what its loss rewards."""

from dataclasses import KW_ONLY, dataclass
from typing import cast

import numpy as np

from evoens.inputs.dataset import Dataset, Fold
from evoens.kernels.descent import Examples
from evoens.stored import stored
from evoens.targets.classes import Classes
from evoens.targets.values import Values


@stored
@dataclass(frozen=True)
class MemberGenes:
    """A family adds its own. Change one with `dataclasses.replace`."""

    family: str
    _: KW_ONLY
    excluded: tuple[int, ...] = ()  # the input mask: table columns that are never read
    max_columns: int | None = None  # read only this many, the most relevant
    max_inputs: int | None = None  # and of their encoded columns, this many
    constructed: tuple[int, ...] = ()  # places among its fold's formulas and crosses
    leaning: tuple[float, ...] = ()  # added to its logits when it decides; training ignores it
    class_weights: tuple[float, ...] = ()
    # (context groups, classes): extra reward for a class; in regression, a shift of the target
    cost_shifts: tuple[tuple[float, ...], ...] = ()
    bootstrap: int | None = None  # a seed: train on that bootstrap sample of the rows

    @property
    def can_obey(self) -> bool:
        """Whether training holds it to monotonic constraints. If not, it omits their columns."""
        return False

    @property
    def layout(self) -> str:
        """Such as "64-32"; empty for a member that is not a network."""
        return ""

    def columns(self, fold: Fold) -> np.ndarray:
        """The encoded columns to read, ascending."""
        columns, data = fold.columns, fold.data
        if not self.can_obey:
            columns = columns[data.directions[columns] == 0]
        allowed = np.ones(data.source.max() + 1, bool)  # table columns
        if not np.isin(data.source[columns], self.excluded).all():
            allowed[[each for each in self.excluded if each < len(allowed)]] = False
        if self.max_columns is not None:
            worth = np.bincount(
                data.source[columns], fold.survey.relevance[columns] + 1e-12, len(allowed)
            )
            allowed[np.argsort(-worth * allowed, kind="stable")[self.max_columns :]] = False
        if self.max_inputs is not None and len(columns) > self.max_inputs:
            ranked = np.lexsort((-fold.survey.relevance[columns], ~allowed[data.source[columns]]))
            columns = columns[ranked[: self.max_inputs]]
        asked = (fold.constructed[at] for at in self.constructed if at < len(fold.constructed))
        columns = np.unique(np.concatenate([columns, *asked])).astype(np.int32)
        read = allowed[data.source]
        for derived, parents in data.encoder.parents.items():
            read[derived] = read[list(parents)].all()
        return columns[read[columns]] if read[columns].any() else columns[:1]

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
                goals = np.maximum(goals + shifts, cast(Values, target).lowest)
        if self.bootstrap is not None:
            draws = np.random.default_rng(self.bootstrap).poisson(size=len(weight))
            weight = weight * draws.astype(np.float32)
        return target.examples(data.X, goals, weight)
