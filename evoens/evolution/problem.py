"""From encoded data and splits to what a run trains on and scores on."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from evoens.data.splits import Split
from evoens.data.target import Target
from evoens.networks.dataset import Dataset, Fold
from evoens.networks.links import Truth
from evoens.objectives.candidate import ScoredRows

MAX_SCORED_ROWS = 200_000  # more would not change a ranking
MAX_CONTEXT_GROUPS = 32


def make_folds(data: Dataset, splits: Sequence[Split], refit: bool) -> list[Fold]:
    """With `refit`, the first fold trains on all rows and tests none. Only its twins ship."""
    share = MAX_SCORED_ROWS / sum(len(test) for _, test in splits)
    rng, folds = np.random.default_rng(0), []
    for train, test in splits:
        if share < 1:
            test = np.sort(rng.choice(test, max(int(share * len(test)), 1), replace=False))
        folds.append(Fold(data, train, test))
    if refit:
        rows = np.arange(len(data.X), dtype=np.int32)
        folds.insert(0, Fold(data, rows, rows[:0]))
    return folds


def scored_rows(
    folds: Sequence[Fold],
    target: Target,
    y: np.ndarray,
    weights: np.ndarray,
    context: pd.DataFrame | None,
    names: Sequence[str],
) -> ScoredRows:
    """The folds' test rows in the table's order. A splitter may repeat rows or leave some out."""
    data, rows = folds[0].data, np.sort(np.concatenate([fold.test for fold in folds]))
    shares = (weights[rows] / weights[rows].sum()).astype(np.float32)
    truth = Truth(data.y[rows], shares, data.n_classes, refitted=not len(folds[0].test))
    context = None if context is None else context.iloc[rows].reset_index(drop=True)
    column_names = np.array(names, dtype=object)
    return ScoredRows(truth, target, y[rows], weights[rows], context, column_names, data.source)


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
