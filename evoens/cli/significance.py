"""Intervals and paired tests for scores from random splits of one table.

The splits share most of their rows, so their scores are not independent, and the usual t-test
finds differences that are not there. Nadeau and Bengio's correction (Machine Learning 52, 2003)
takes the variance of the mean as (1 / splits + test rows / training rows) times that of the scores.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

CONFIDENCE = 0.95


class Estimate(NamedTuple):
    value: float
    low: float
    high: float
    p: float  # two-sided, for a true mean of zero


def corrected_mean(scores: ArrayLike, test_over_train: float) -> Estimate:
    scores = np.asarray(scores, float)
    mean, student = float(scores.mean()), stats.t(len(scores) - 1)
    error = float(np.sqrt((1 / len(scores) + test_over_train) * scores.var(ddof=1)))
    reach = error * float(student.ppf((1 + CONFIDENCE) / 2))
    p = 2 * float(student.sf(abs(mean) / error)) if error else float(mean == 0)
    return Estimate(mean, mean - reach, mean + reach, p)


def holm(p_values: ArrayLike) -> np.ndarray:
    """The p-values, raised to allow for their number."""
    p = np.asarray(p_values, float)
    order = np.argsort(p)
    raised = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(raised, 1)[np.argsort(order)]
