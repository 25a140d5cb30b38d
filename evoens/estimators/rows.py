"""From what `fit` was given to the rows that a run trains on and is scored on."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from evoens.data.copies import Copies
from evoens.data.frames import TypedTable
from evoens.data.identities import IdentityWarning, identity_note, repeating_identities
from evoens.data.splits import make_splits
from evoens.estimators.fingerprint import digest
from evoens.estimators.validation import Table, as_context, as_groups, column_names
from evoens.inputs.dataset import Dataset, Fold
from evoens.objectives.candidate import ScoredRows
from evoens.targets.base import Truth

MAX_SCORED_ROWS = 200_000  # more would not change a ranking
MAX_CONTEXT_GROUPS = 32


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
        context, leader = (
            None if context is None else context[own],
            np.cumsum(own)[copies.leader[own]] - 1,
        )
        return cls(
            given, kept, typed.rows(own), y[own], weights[own], context, leader, cells, former
        )

    def folds(self, data: Dataset, cv: Any, seed: int) -> list[Fold]:
        """Under a splitter, the first trains on all rows and tests none. Only its twins ship."""
        given, classify = self.given, data.target.n_classes > 0
        splits = make_splits(
            cv, given.table, given.y, given.groups, self.kept, classify, seed, self.leader
        )
        data.context_group = context_groups(self.context)
        share = MAX_SCORED_ROWS / sum(len(test) for _, test in splits)
        rng, folds = np.random.default_rng(0), []
        for train, test in splits:
            if share < 1:
                test = np.sort(rng.choice(test, max(int(share * len(test)), 1), replace=False))
            folds.append(Fold(data, train, test))
        if not (self.former or cv is None or isinstance(cv, Integral)):
            rows = np.arange(len(data.X), dtype=np.int32)
            folds.insert(0, Fold(data, rows, rows[:0]))
        return folds

    def scored(self, folds: Sequence[Fold]) -> ScoredRows:
        """The folds' test rows in the table's order. A splitter may repeat or skip some."""
        data, rows = folds[0].data, np.sort(np.concatenate([fold.test for fold in folds]))
        shares = (self.weights[rows] / self.weights[rows].sum()).astype(np.float32)
        truth = Truth(data.y[rows], shares, data.target, refitted=not len(folds[0].test))
        context = None if self.context is None else self.context.iloc[rows].reset_index(drop=True)
        names = np.array(self.table.names, dtype=object)
        return ScoredRows(truth, self.y[rows], self.weights[rows], context, names, data.source)


def context_groups(context: pd.DataFrame | None) -> np.ndarray | None:
    """Codes for the combinations of as many context columns as stay within a few groups."""
    if context is None:
        return None
    codes = np.zeros(len(context), int)
    for _, column in context.items():
        values = pd.factorize(column, use_na_sentinel=False)[0]
        combined = pd.factorize(codes * len(context) + values)[0]
        codes = combined if combined.max() < MAX_CONTEXT_GROUPS else codes
    return codes if codes.any() else None
