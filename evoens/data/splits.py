"""Folds for cross-fitting."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, check_cv

from evoens.limits import MAX_CONTEXT_GROUPS, MAX_FOLDS, require_at_most

Split = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class ForwardFolds:
    """Tests the later half of the rows in blocks, each after training on all earlier rows."""

    times: np.ndarray
    n_splits: int

    def get_n_splits(self, *_: Any) -> int:
        return self.n_splits

    def split(self, *_: Any) -> Iterator[Split]:
        if not len(later := self.times[self.times > self.times.min()]):
            raise ValueError("The training rows all have one time, so none can test the others.")
        shares = 0.5 + np.arange(self.n_splits) / (2 * self.n_splits)
        starts = np.maximum(np.quantile(self.times, shares, method="lower"), later.min())
        for start, end in pairwise([*np.unique(starts), np.inf]):
            earlier = self.times < start
            yield np.flatnonzero(earlier), np.flatnonzero(~earlier & (self.times < end))


def make_splits(
    cv: Any,
    table: Any,
    y: np.ndarray,
    groups: np.ndarray | None,
    kept: np.ndarray,
    classify: bool,
    seed: int,
    leader: np.ndarray | None = None,
) -> list[Split]:
    """(train, test) pairs, as int32 positions among the rows that the mask `kept` marks.

    Each of those rows goes where its `leader` goes, which is a position among them too.
    """
    rows = np.arange(np.count_nonzero(kept), dtype=np.int32)
    if cv is None:
        return [(rows, rows)]
    if leader is None or len(np.unique(leader)) in (1, len(rows)):
        return _splits(cv, table, y, groups, kept, classify, seed)
    leaders, place = np.unique(leader, return_inverse=True)
    leading = np.isin(np.arange(len(kept)), np.flatnonzero(kept)[leaders])
    pairs = _splits(cv, table, y, groups, leading, classify, seed)
    return [(rows[np.isin(place, train)], rows[np.isin(place, test)]) for train, test in pairs]


def _splits(
    cv: Any,
    table: Any,
    y: np.ndarray,
    groups: np.ndarray | None,
    kept: np.ndarray,
    classify: bool,
    seed: int,
) -> list[Split]:
    rows = np.arange(np.count_nonzero(kept), dtype=np.int32)
    y = np.unique(y, return_inverse=True)[1] if classify else y  # splitters refuse some labels
    if isinstance(cv, Integral):
        _limit(int(cv))
        if groups is None:
            return _dealt(y[kept], min(int(cv), len(rows)), classify, seed)
        if (n_groups := len(np.unique(groups[kept]))) < 2:
            raise ValueError("groups must hold at least two groups to split by.")
        splitter = GroupKFold(min(int(cv), n_groups), shuffle=True, random_state=seed)
        pairs = splitter.split(rows, groups=groups[kept])
        return [(rows[train], rows[test]) for train, test in pairs]
    position, splits = (np.cumsum(kept) - 1).astype(np.int32), []
    splitter = check_cv(cv)
    _limit(splitter.get_n_splits(table, y, groups))
    for pair in splitter.split(table, y, groups):
        try:
            train, test = (position[part][kept[part]] for part in pair)
        except IndexError as error:
            raise ValueError(f"cv must give the positions of rows: {error}") from error
        if len(train) and len(test):
            splits.append((train, test))
    if not splits:
        raise ValueError("cv gave no split with both training and test rows.")
    return splits


def _limit(n_folds: int) -> None:
    require_at_most(MAX_FOLDS, n_folds, "folds", "Every network is trained once per fold.")


def _dealt(y: np.ndarray, n_folds: int, stratify: bool, seed: int) -> list[Split]:
    """Deal shuffled rows round the folds, class by class. StratifiedKFold refuses tiny classes."""
    order = np.random.default_rng(seed).permutation(len(y))
    if stratify:
        order = order[np.argsort(y[order], kind="stable")]
    fold, rows = np.argsort(order) % n_folds, np.arange(len(y), dtype=np.int32)
    return [(rows[fold != k], rows[fold == k]) for k in range(n_folds)]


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
