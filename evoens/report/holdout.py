"""Scores with intervals, on rows that the search never saw, for every point of both fronts."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import norm
from sklearn.base import is_classifier

from evoens.estimators.validation import as_table, as_target, as_weights
from evoens.targets.classes import PROBABILITY_FLOOR

MAX_ROWS = 5000
CONFIDENCE = 0.95
_N_RESAMPLES = 500

Score = dict[str, float | None]  # value, low and high; None where it is undefined


def evaluate(
    model: Any, X_test: Any, y_test: Any, y_train: Any, sample_weight: Any = None
) -> dict[str, Any]:
    """Held-out scores as plain JSON: `points[str(id)][metric]` and `baseline[metric]`.

    Each is a `value` between `low` and `high`. The baseline predicts the class shares or the mean
    of `y_train`. A label that training never saw counts as a mistake at the floor probability.
    """
    classify = is_classifier(model)
    X, y, weights = sample_rows(model, X_test, y_test, MAX_ROWS, sample_weight)
    y_train = as_target(y_train, len(y_train), classify)
    resampled = _Resampled(weights)
    ids = dict.fromkeys([*model.tradeoffs_.index, *model.front_.index])
    score: Callable[[np.ndarray, np.ndarray], dict[str, Score]]
    if classify:
        codes = class_codes(model, y)
        shares = (class_codes(model, y_train)[:, None] == np.arange(len(model.classes_))).mean(0)
        score, truth, trivial = resampled.of_classes, codes, np.tile(shares, (len(y), 1))
    else:
        score, truth, trivial = resampled.of_values, y, np.full(len(y), y_train.mean())
    method = "predict_proba" if classify else "predict"
    baseline = score(truth, trivial)
    points = {str(id): score(truth, getattr(quietly_select(model, id), method)(X)) for id in ids}
    return {
        "n_rows": len(y),
        "n_unseen_labels": int((truth < 0).sum()) if classify else 0,
        "confidence": CONFIDENCE,
        "metrics": list(baseline),
        "pick": model.pick_,
        "baseline": baseline,
        "points": points,
    }


def quietly_select(model: Any, id: int) -> Any:
    """A point that is only inspected needs no warning that it breaks the constraints."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Point .* the constraints")
        return model.select(id)


def sample_rows(
    model: Any, X: Any, y: Any, limit: int, sample_weight: Any = None
) -> tuple[Any, np.ndarray, np.ndarray]:
    """At most `limit` of the rows that have weight, the same ones on every call."""
    X = as_table(X)
    y, weights = as_target(y, len(X), is_classifier(model)), as_weights(sample_weight, len(X))
    rows = np.sort(np.random.default_rng(0).permutation(np.flatnonzero(weights))[:limit])
    return X.take(rows, axis=0), y[rows], weights[rows]


def class_codes(model: Any, y: np.ndarray) -> np.ndarray:
    """Positions in `classes_`; -1 for a label that is not among them."""
    return pd.Index(model.classes_, dtype=object).get_indexer(y.astype(object))


class _Resampled:
    """One set of bootstrap samples, shared by all points. Row 0 is the sample itself."""

    def __init__(self, weights: np.ndarray) -> None:
        n, rng = len(weights), np.random.default_rng(0)
        counts = [np.bincount(rng.integers(n, size=n), minlength=n) for _ in range(_N_RESAMPLES)]
        self.shares = np.array([np.ones(n), *counts]) * weights
        self.shares /= self.shares.sum(axis=1, keepdims=True)

    def of_classes(self, codes: np.ndarray, probabilities: np.ndarray) -> dict[str, Score]:
        given = np.where(codes >= 0, probabilities[np.arange(len(codes)), codes], 0)
        losses = -np.log(np.maximum(given, PROBABILITY_FLOOR))
        return {
            "log_loss": _percentiles(self.shares @ losses),
            "accuracy": self._wilson(probabilities.argmax(axis=1) == codes),
        }

    def of_values(self, y: np.ndarray, predicted: np.ndarray) -> dict[str, Score]:
        misses, centred = predicted - y, y - y[0]
        columns = np.column_stack([misses**2, np.abs(misses), centred, centred**2])
        mse, mae, mean, square = (self.shares @ columns).T
        variance = square - mean**2
        r2 = 1 - mse / np.where(variance > 1e-12 * square, variance, np.nan)
        return {"rmse": _percentiles(mse**0.5), "mae": _percentiles(mae), "r2": _percentiles(r2)}

    def _wilson(self, right: np.ndarray) -> Score:
        """Unlike the bootstrap's, this interval keeps a width when every row is right."""
        shares = self.shares[0]
        rate = min(float(shares @ right), 1.0)
        pull = float(norm.ppf((1 + CONFIDENCE) / 2) ** 2 * (shares @ shares))  # z² / effective rows
        centre, reach = rate + pull / 2, (pull * rate * (1 - rate) + pull**2 / 4) ** 0.5
        low, high = (centre - reach) / (1 + pull), (centre + reach) / (1 + pull)
        return {"value": rate, "low": min(max(low, 0.0), rate), "high": max(min(high, 1.0), rate)}


def _percentiles(values: np.ndarray) -> Score:
    if not np.isfinite(values[0]):
        return dict.fromkeys(("value", "low", "high"))
    low, high = np.nanquantile(values, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return {"value": float(values[0]), "low": float(low), "high": float(high)}
