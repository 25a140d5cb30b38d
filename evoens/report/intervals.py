"""Scores with intervals. Resampled values start with the value on the rows themselves."""

import numpy as np
from scipy.special import ndtri

CONFIDENCE = 0.95
_N_RESAMPLES = 500
_MOST_BATCHES = 2000

Score = dict[str, float | None]  # value, low and high; None where it is undefined


class Means:
    """One set of bootstrap samples for all points.

    A sample draws whole `groups`, which are codes from 0 up. Many are drawn in random batches.
    """

    def __init__(self, weights: np.ndarray, groups: np.ndarray) -> None:
        n_groups = int(groups.max()) + 1
        self.of_single_rows = n_groups == len(groups)
        n, rng = min(n_groups, _MOST_BATCHES), np.random.default_rng(0)
        counts = [np.bincount(rng.integers(n, size=n), minlength=n) for _ in range(_N_RESAMPLES)]
        self._shares = weights / weights.sum()
        self._batch = rng.permutation(n_groups)[groups] % n
        self._counts = np.array([np.ones(n), *counts], float)
        self._counts /= (self._counts @ np.bincount(self._batch, self._shares))[:, None]
        self._counts = self._counts[: 1 if n == 1 else None]  # one group shows no spread

    def of(self, values: np.ndarray) -> np.ndarray:
        return self._counts @ np.bincount(self._batch, self._shares * values)

    def wilson(self, rate: float) -> Score:
        """Unlike the bootstrap's, this interval keeps a width when every row is right."""
        rate, z = min(float(rate), 1.0), float(ndtri((1 + CONFIDENCE) / 2))
        pull = z**2 * float(self._shares @ self._shares)  # z² / effective rows
        centre, reach = rate + pull / 2, (pull * rate * (1 - rate) + pull**2 / 4) ** 0.5
        low, high = (centre - reach) / (1 + pull), (centre + reach) / (1 + pull)
        return {"value": rate, "low": min(max(low, 0.0), rate), "high": max(min(high, 1.0), rate)}


def bootstrap_rows(groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The rows of a sample of whole groups."""
    count = groups.max() + 1
    times = np.bincount(rng.integers(count, size=count), minlength=count)
    return np.repeat(np.arange(len(groups)), times[groups])


def percentiles(values: np.ndarray) -> Score:
    """With no interval if there are no resamples, or half of them are undefined."""
    value, defined = float(values[0]), values[np.isfinite(values)]
    if not np.isfinite(value) or len(defined) <= (len(values) + 1) / 2:
        return {"value": value if np.isfinite(value) else None, "low": None, "high": None}
    levels = [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]
    low, high = np.quantile(defined, levels, method="weibull")  # few samples do not narrow it
    return {"value": value, "low": min(float(low), value), "high": max(float(high), value)}
