"""Exact splits of an ensemble's error. Every term is computed from its own definition."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from evoens.diversity.formulas import ROUNDING
from evoens.diversity.pool import Task, make_pool


class Ambiguity(NamedTuple):
    """error = member_error - ambiguity"""

    error: float
    member_error: float
    ambiguity: float


class BiasVarianceCovariance(NamedTuple):
    """error = squared_bias + variance / M + (1 - 1 / M) * covariance, for M members"""

    error: float
    squared_bias: float
    variance: float
    covariance: float


class ZeroOne(NamedTuple):
    """error = member_error - good_diversity + bad_diversity"""

    error: float
    member_error: float
    good_diversity: float
    bad_diversity: float


def ambiguity_decomposition(
    predictions: ArrayLike,
    y: ArrayLike,
    *,
    member_weights: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    task: Task = "auto",
) -> Ambiguity:
    """Split the squared error of the weighted mean; for classes, summed over probabilities."""
    pool = make_pool(predictions, y, sample_weight, task, member_weights)
    mean = np.einsum("m,mro->ro", pool.member_weights, pool.outputs)
    member_error, ambiguity = (
        float(pool.member_weights @ [pool.squared_error(own, centre) for own in pool.outputs])
        for centre in (pool.targets, mean)
    )
    return Ambiguity(pool.squared_error(mean, pool.targets), member_error, ambiguity)


def bias_variance_covariance(
    predictions: ArrayLike,
    y: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    task: Task = "auto",
) -> BiasVarianceCovariance:
    """Split the expected squared error of the plain mean over repeated trainings.

    `predictions` is (trials, members, rows) or (trials, members, rows, outputs): one ensemble
    for each training set, all predicting the same rows. Noise in `y` counts as bias.
    """
    trials = np.asarray(predictions)
    if trials.ndim not in (3, 4) or trials.shape[2:3] != np.shape(y) or len(trials) < 2:
        raise ValueError(
            "Expected at least two trials, as (trials, members, rows) or (trials, members, rows, "
            f"outputs), and y of shape (rows,), but got {trials.shape} and {np.shape(y)}."
        )
    n_trials, n_members = trials.shape[:2]
    pool = make_pool(np.concatenate(trials), y, sample_weight, task)
    outputs = pool.outputs.reshape(n_trials, n_members, len(pool.y), -1).astype(float)
    expected = outputs.mean(axis=0)
    spread = (outputs - expected) * np.sqrt(pool.row_weights[:, None] / n_trials)
    moments = np.tensordot(spread, spread, axes=((0, 2, 3), (0, 2, 3)))  # (members, members)
    return BiasVarianceCovariance(
        error=float(np.mean([pool.squared_error(f, pool.targets) for f in outputs.mean(axis=1)])),
        squared_bias=pool.squared_error(expected.mean(axis=0), pool.targets),
        variance=float(moments.trace() / n_members),
        covariance=float((moments.sum() - moments.trace()) / max(n_members * (n_members - 1), 1)),
    )


def zero_one_decomposition(
    predictions: ArrayLike,
    y: ArrayLike,
    *,
    member_weights: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> ZeroOne:
    """Split the error rate of a weighted vote between two classes. A tie is half an error.

    Dissent from the vote is good diversity where the vote is right and bad where it is wrong.
    """
    pool = make_pool(predictions, y, sample_weight, "classification", member_weights)
    if pool.n_classes != 2:
        raise ValueError(f"The 0/1 decomposition needs two classes, not {pool.n_classes}.")
    wrong = pool.labels != pool.y
    margin = pool.member_weights @ np.where(wrong, -1.0, 1.0)
    verdict = np.sign(margin) * (np.abs(margin) > ROUNDING)
    dissent = (1 - np.abs(margin)) / 2
    terms = [
        (1 - verdict) / 2,
        pool.member_weights @ wrong,
        dissent * (verdict > 0),
        dissent * (verdict < 0),
    ]
    return ZeroOne(*(float(pool.row_weights @ term) for term in terms))
