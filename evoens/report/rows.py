"""What the scores and the plots share: a sample of the rows, and points to look at."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from evoens.estimators.validation import as_table, as_target

MAX_ROWS = 5000


def quietly_select(model: Any, id: int) -> Any:
    """A point that is only inspected needs no warning that it breaks the constraints."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Point .* the constraints")
        return model.select(id)


def sample_positions(weights: np.ndarray, limit: int) -> np.ndarray:
    """At most `limit` of the rows that have weight, the same ones on every call."""
    return np.sort(np.random.default_rng(0).permutation(np.flatnonzero(weights))[:limit])


def sample_rows(model: Any, X: Any, y: Any, limit: int) -> tuple[Any, np.ndarray]:
    X = as_table(X)
    rows = sample_positions(np.ones(len(X)), limit)
    return X.take(rows, axis=0), as_target(y, len(X), is_classifier(model))[rows]


def class_codes(model: Any, y: np.ndarray) -> np.ndarray:
    """Positions in `classes_`; -1 for a label that is not among them."""
    return pd.Index(model.classes_, dtype=object).get_indexer(y.astype(object))
