"""Diversity of an ensemble, of its pairs and of one member, by the measure's name.

`predictions` is (members, rows, outputs), or (members, rows) of labels or regression values.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypedDict, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from evoens.diversity.formulas import PAIRWISE, SETWISE, SIMILARITIES, Failures, Pairs, kappa
from evoens.diversity.pool import Pool, Task, make_pool


class Options(TypedDict, total=False):
    """The keywords that every measure takes."""

    sample_weight: ArrayLike | None
    task: Task
    tolerance: float | None  # a regressor fails on a miss above this; by default the median miss


def ensemble_diversity(
    predictions: ArrayLike, y: ArrayLike, measure: str, **options: Unpack[Options]
) -> float:
    """The measure over all members; for a pairwise measure, the mean over distinct pairs.

    A lone member scores as two copies of itself, that is, as not diverse at all.
    """
    pairs = _read(predictions, y, **options)
    if _is_pairwise(measure):
        return float(_mean_over_peers(PAIRWISE[measure](pairs)).mean())
    return _setwise(measure, pairs.wrong.sum(axis=0), len(pairs.wrong), pairs.row_weights)


def pairwise_diversity(
    predictions: ArrayLike, y: ArrayLike, measure: str, **options: Unpack[Options]
) -> np.ndarray:
    """The symmetric (members, members) matrix of a pairwise measure."""
    if not _is_pairwise(measure):
        raise ValueError(f"{measure!r} is not pairwise. Choose from {', '.join(PAIRWISE)}.")
    return PAIRWISE[measure](_read(predictions, y, **options))


def member_diversity(
    member: ArrayLike, peers: ArrayLike, y: ArrayLike, measure: str, **options: Unpack[Options]
) -> float:
    """How diverse one member is among peers, in the measure's own direction.

    A pairwise measure gives the mean over the peers. Any other gives the change in the measure
    when the member joins them. `member` has the shape of one entry of `peers`.
    """
    own, others = np.asarray(member)[None], np.asarray(peers)
    if len(others) and others.shape[1:] != own.shape[1:]:
        raise ValueError(
            f"The member has shape {own.shape[1:]}, but each peer has shape {others.shape[1:]}."
        )
    joined = np.concatenate([own, others]) if len(others) else own
    pairs = replace(_read(joined, y, **options), left=slice(1))
    return float(_contributions(pairs, measure)[0])


def diversity_by_member(
    predictions: ArrayLike, y: ArrayLike, measure: str, **options: Unpack[Options]
) -> np.ndarray:
    """`member_diversity` of every member among all the others, in one pass."""
    return _contributions(_read(predictions, y, **options), measure)


def kappa_error_pairs(
    predictions: ArrayLike,
    y: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
) -> pd.DataFrame:
    """The points of a kappa-error diagram: `first`, `second`, `kappa` and their mean `error`."""
    return kappa_error_table(make_pool(predictions, y, sample_weight, "classification"))


def kappa_error_table(pool: Pool) -> pd.DataFrame:
    pairs = pair_up(pool)
    errors = pairs.wrong @ pool.row_weights
    first, second = np.triu_indices(len(pool), k=1)
    return pd.DataFrame(
        {
            "first": first,
            "second": second,
            "kappa": kappa(pairs)[first, second],
            "error": (errors[first] + errors[second]) / 2,
        }
    )


def pair_up(pool: Pool, tolerance: float | None = None) -> Pairs:
    """Mark where each member fails."""
    if pool.n_classes:
        if tolerance is not None:
            raise ValueError("tolerance applies to regression, but these predictions are classes.")
        return Pairs(pool.labels != pool.y, pool.labels, pool.row_weights)
    misses = np.abs(pool.outputs[:, :, 0] - pool.y)
    if tolerance is None:
        unequal = np.ptp(pool.row_weights) > 0  # weights force a full sort
        weights = np.broadcast_to(pool.row_weights, misses.shape) if unequal else None
        # A hair under one half: an exact split must not depend on the order of summation.
        tolerance = float(np.quantile(misses, 0.5 - 1e-9, weights=weights, method="inverted_cdf"))
    if not tolerance >= 0:
        raise ValueError(f"tolerance must be zero or more, not {tolerance}.")
    wrong = misses > tolerance
    return Pairs(wrong, wrong.view(np.int8), pool.row_weights)


def _read(
    predictions: ArrayLike, y: ArrayLike, tolerance: float | None = None, **rest: Any
) -> Pairs:
    return pair_up(make_pool(predictions, y, **rest), tolerance)


def _is_pairwise(measure: str) -> bool:
    if measure not in MEASURES:
        raise ValueError(f"Unknown measure {measure!r}. Choose from {', '.join(MEASURES)}.")
    return measure in PAIRWISE


def _mean_over_peers(matrix: np.ndarray) -> np.ndarray:
    n_peers = matrix.shape[1] - 1
    return (matrix.sum(axis=1) - matrix.diagonal()) / n_peers if n_peers else matrix[0]


def _setwise(measure: str, count: np.ndarray, n_members: int, row_weights: np.ndarray) -> float:
    if n_members == 1:
        count, n_members = 2 * count, 2
    return float(SETWISE[measure](Failures(count, n_members, row_weights)))


def _contributions(pairs: Pairs, measure: str) -> np.ndarray:
    if _is_pairwise(measure):
        return _mean_over_peers(PAIRWISE[measure](pairs))
    n_members, count = len(pairs.wrong), pairs.wrong.sum(axis=0)
    if n_members == 1:
        return np.zeros(1)
    without = [
        _setwise(measure, count - own, n_members - 1, pairs.row_weights)
        for own in pairs.wrong[pairs.left]
    ]
    return _setwise(measure, count, n_members, pairs.row_weights) - np.array(without)


class Measure(NamedTuple):
    """`function(predictions, y, sample_weight=...)` scores an ensemble."""

    function: Callable[..., float]
    higher_is_more_diverse: bool


MEASURES = {
    name: Measure(partial(ensemble_diversity, measure=name), name not in SIMILARITIES)
    for name in [*PAIRWISE, *SETWISE]
}
