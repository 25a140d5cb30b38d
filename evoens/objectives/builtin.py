"""The built-in objectives. For two classes the positive one is the last of `classes_`."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from evoens.objectives.candidate import Aspect, Candidate
from evoens.objectives.objective import Objective


def training_loss(c: Candidate) -> float:
    return float(c.target.as_metric(float(c.rows.truth.loss(c.outputs))))


def log_loss(c: Candidate) -> float:
    _require(c, classes=True)
    return training_loss(c)


def error_rate(c: Candidate) -> float:
    return 1 - np.trace(_confusion(c)[0])


def balanced_error_rate(c: Candidate) -> float:
    counts = _confusion(c)[0]
    present = counts.any(axis=1)
    return 1 - np.mean(counts.diagonal()[present] / counts.sum(axis=1)[present])


def alert_rate(c: Candidate) -> float:
    """The share of rows that are given another class than the first."""
    return float(_confusion(c)[0, :, 1:].sum())


def brier(c: Candidate) -> float:
    """As in scikit-learn: over all classes, halved for two."""
    _require(c, classes=True)
    truth = c.rows.truth
    squares = np.square(c.predictions.T - (truth.y == np.arange(truth.n_classes)[:, None]))
    return float(truth.mean(squares.sum(axis=0))) / (1 + (truth.n_classes == 2))


def rmse(c: Candidate) -> float:
    _require(c, classes=False)
    return (
        float(np.sqrt(c.rows.truth.mean(np.square(c.predictions[:, 0] - c.rows.truth.y))))
        * c.target.scale
    )


def mse(c: Candidate) -> float:
    return rmse(c) ** 2


def mae(c: Candidate) -> float:
    _require(c, classes=False)
    return float(c.rows.truth.mean(np.abs(c.predictions[:, 0] - c.rows.truth.y))) * c.target.scale


def correlation(c: Candidate) -> float:
    """The negative-correlation penalty: minus the mean squared distance from the population."""
    c.asked.add(Aspect.POPULATION)
    return -float(c.rows.truth.mean(np.square(c.predictions - c.population.mean).sum(axis=1)))


def recall(c: Candidate) -> float:
    return _per_class(c, lambda hits, actual, predicted: (hits, actual))


def precision(c: Candidate) -> float:
    return _per_class(c, lambda hits, actual, predicted: (hits, predicted))


def f1(c: Candidate) -> float:
    return _per_class(c, lambda hits, actual, predicted: (2 * hits, actual + predicted))


def feature_price(prices: Mapping[str, float], name: str = "feature_price") -> Objective:
    """The summed price of the columns read. Columns that `prices` omits are free."""
    return Objective(partial(_feature_price, dict(prices)), name)


def misclassification_cost(
    costs: Mapping[tuple[Any, Any], float], name: str = "misclassification_cost"
) -> Objective:
    """The mean of costs[true label, predicted label]. Mistakes that it omits cost 1."""
    return Objective(partial(_misclassification_cost, dict(costs)), name)


def parity_gap(column: str | None = None, name: str = "parity_gap") -> Objective:
    """The widest gap between groups in how often a class is predicted, or in the mean value.

    Groups are the values of one context column, or the combinations of all of them.
    """
    return Objective(partial(_parity_gap, column), name)


def equalized_odds_gap(column: str | None = None, name: str = "equalized_odds_gap") -> Objective:
    """The widest gap between groups in how often a class is predicted for a given true class."""
    return Objective(partial(_equalized_odds_gap, column), name)


def _feature_price(prices: dict[str, float], c: Candidate) -> float:
    if unknown := prices.keys() - set(c.rows.encoder.names):
        raise ValueError(f"The table has no column {sorted(unknown)[0]!r}.")
    return sum(prices.get(feature, 0.0) for feature in c.features)


def _misclassification_cost(costs: dict[tuple[Any, Any], float], c: Candidate) -> float:
    counts = _confusion(c)[0]
    labels, matrix = np.asarray(c.classes).tolist(), 1 - np.eye(len(counts))
    for pair, cost in costs.items():
        if not set(pair) <= set(labels):
            raise ValueError(f"The pair {pair} is not among the classes {labels}.")
        matrix[labels.index(pair[0]), labels.index(pair[1])] = cost
    return float((counts * matrix).sum())


def _parity_gap(column: str | None, c: Candidate) -> float:
    groups = c.rows.groups(column)
    if c.classes is not None:
        return _widest_gap(_confusion(c, groups).sum(axis=1))
    means = np.bincount(groups, c.sample_weight * c.y_pred) / np.bincount(groups, c.sample_weight)
    return float(np.ptp(means)) if len(means) > 1 else np.nan


def _equalized_odds_gap(column: str | None, c: Candidate) -> float:
    return _widest_gap(_confusion(c, c.rows.groups(column)))


def _widest_gap(counts: np.ndarray) -> float:
    """From (groups, ..., predicted class). NaN for a lone group, or one that lacks a class."""
    totals = counts.sum(axis=-1, keepdims=True)
    if len(counts) < 2 or not totals.all():
        return np.nan
    return float(np.ptp(counts / totals, axis=0).max())


def _confusion(c: Candidate, groups: np.ndarray | None = None) -> np.ndarray:
    """Shares of the row weight, as (groups, true class, predicted class)."""
    _require(c, classes=True)
    k = c.rows.truth.n_classes
    cells, n_groups = c.rows.truth.y * k + c.predicted_codes, 1
    if groups is not None:
        cells, n_groups = cells + groups * k * k, groups.max() + 1
    counts = np.bincount(cells, c.sample_weight, n_groups * k * k)
    return counts.reshape(n_groups, k, k) / counts.sum()


def _per_class(c: Candidate, ratio: Callable[..., tuple[np.ndarray, np.ndarray]]) -> float:
    """The positive class's ratio, or the mean over more than two classes; 0/0 counts as 0."""
    counts = _confusion(c)[0]
    above, below = ratio(counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0))
    values = above / np.where(below > 0, below, 1)
    return float(values[1] if len(values) == 2 else values.mean())


def _require(c: Candidate, classes: bool) -> None:
    if (c.classes is not None) != classes:
        raise ValueError(f"It is defined for {'classification' if classes else 'regression'} only.")


BUILT_IN = {
    objective.name: objective
    for objective in [
        *map(Objective, (log_loss, error_rate, balanced_error_rate, brier, rmse, mse, mae)),
        Objective(alert_rate),
        *(Objective(score, maximize=True) for score in (recall, precision, f1)),
        Objective(correlation, networks_only=True),
        Objective(lambda c: c.regularization, "regularization", networks_only=True),
        Objective(lambda c: c.n_parameters, "n_parameters"),
        Objective(lambda c: len(c.features), "n_features"),
        parity_gap(),
        equalized_odds_gap(),
    ]
}
