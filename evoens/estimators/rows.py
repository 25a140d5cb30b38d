"""From what `fit` was given to the rows that a run trains on and is scored on."""

import warnings
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from evoens.data.copies import Copies
from evoens.data.frames import TypedTable
from evoens.data.identities import IdentityWarning, identity_note, repeating_identities
from evoens.data.splits import context_groups, make_splits
from evoens.estimators.fingerprint import digest
from evoens.estimators.validation import Table, as_context, as_groups, column_names
from evoens.inputs.block import Cells
from evoens.inputs.crossfitting import with_fitted_inputs
from evoens.inputs.dataset import Dataset, Fold, Folds
from evoens.objectives.candidate import ScoredRows
from evoens.targets.base import Truth

MAX_SCORED_ROWS = 200_000  # more would not change a ranking


@dataclass(frozen=True)
class Given:
    table: Table
    y: np.ndarray
    weights: np.ndarray
    groups: np.ndarray | None
    context: pd.DataFrame | None

    @classmethod
    def of(
        cls, table: Table, y: np.ndarray, weights: np.ndarray, groups: Any, context: Any
    ) -> Given:
        return cls(table, y, weights, as_groups(groups, len(y)), as_context(context, len(y)))


@dataclass(frozen=True)
class TrainingRows:
    """Those that have weight. A copy of an earlier row gives that row its weight."""

    given: Given
    kept: np.ndarray  # a mask over the given rows
    table: TypedTable
    y: np.ndarray
    weights: np.ndarray
    context: pd.DataFrame | None
    leader: np.ndarray  # the row whose fold each one shares
    digest: str  # of the cells
    former: bool  # whether they are read and split as in formats 1 and 2

    @classmethod
    def of(cls, given: Given, classify: bool, former: bool) -> TrainingRows:
        kept, names = given.weights > 0, column_names(given.table)
        table, y = given.table if kept.all() else given.table[kept], given.y[kept]
        context = None if given.context is None else given.context[kept]
        typed = TypedTable(table, names) if former else TypedTable.of(table, names)
        copies = Copies.none(len(y)) if former else Copies.find(typed.values, y, classify)
        if given.groups is None and isinstance(typed.values, pd.DataFrame):
            for name in repeating_identities(typed.values, names, y, classify)[:1]:
                warnings.warn(identity_note(name, "groups="), IdentityWarning, stacklevel=4)
        cells = digest(pd.DataFrame(typed.values, copy=False), names)
        weights = copies.merged(given.weights[kept], y, context)
        kept[kept] = own = weights > 0
        context = None if context is None else context[own]
        leader = np.cumsum(own)[copies.leader[own]] - 1
        return cls(
            given, kept, typed.rows(own), y[own], weights[own], context, leader, cells, former
        )

    def folds(self, data: Dataset, cv: Any, seed: int, n_threads: int) -> Folds:
        given, classify = self.given, data.target.n_classes > 0
        splits = make_splits(
            cv, given.table, given.y, given.groups, self.kept, classify, seed, self.leader
        )
        share = MAX_SCORED_ROWS / sum(len(test) for _, test in splits)
        rng, rows = np.random.default_rng(0), np.arange(len(data.X), dtype=np.int32)
        if share < 1:
            splits = [
                (a, np.sort(rng.choice(b, max(int(share * len(b)), 1), replace=False)))
                for a, b in splits
            ]
        refit = not (self.former or cv is None or isinstance(cv, Integral))
        splits.insert(0 if refit else len(splits), (rows, rows[:0]))
        together = self.leader if given.groups is None else given.groups[self.kept][self.leader]
        data.lots = rng.permutation(together.max() + 1)[together]
        data.context_group = context_groups(self.context)
        trains = {index: train for index, (train, _) in enumerate(splits)}
        data = with_fitted_inputs(data, Cells.of(self.table), trains, n_threads)
        return Folds(tuple(Fold(data, *split, index) for index, split in enumerate(splits)))

    def scored(self, folds: Folds) -> ScoredRows:
        """The folds' test rows in the table's order. A splitter may repeat or skip some."""
        data, rows = folds.data, np.sort(np.concatenate([fold.test for fold in folds.all]))
        shares = (self.weights[rows] / self.weights[rows].sum()).astype(np.float32)
        truth = Truth(data.y[rows], shares, data.target, refitted=folds.refitted)
        context = None if self.context is None else self.context.iloc[rows].reset_index(drop=True)
        return ScoredRows(
            truth, self.y[rows], self.weights[rows], context, data.encoder, data.lots[rows]
        )
