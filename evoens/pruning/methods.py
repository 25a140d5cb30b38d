"""The one entry point to the pruning methods, by name."""

import math
from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from evoens.diversity.pool import Task, make_pool
from evoens.pruning import bayesian, genetic, greedy, linear, ranking, semidefinite


class Method(NamedTuple):
    """`solve` takes the pool, then the size unless that is "free", then a generator if random."""

    solve: Callable[..., np.ndarray]
    size: Literal["exact", "limit", "free"]  # what n_members means to it
    selects: bool  # returns the kept members' indices, not weights
    regression: bool
    random: bool = False


METHODS = {
    "kl": Method(ranking.kl_members, "exact", selects=True, regression=False),
    "kappa": Method(ranking.kappa_members, "exact", selects=True, regression=False),
    "convex_hull": Method(ranking.hull_members, "free", selects=True, regression=False),
    "greedy": Method(greedy.greedy_members, "exact", selects=True, regression=True),
    "backfitting": Method(greedy.backfitted_members, "exact", selects=True, regression=True),
    "ga": Method(genetic.gasen_members, "limit", selects=True, regression=True, random=True),
    "sdp": Method(semidefinite.sdp_members, "exact", selects=True, regression=False, random=True),
    "optimal": Method(linear.optimal_weights, "free", selects=False, regression=True),
    "least_squares": Method(linear.least_squares_weights, "free", selects=False, regression=True),
    "ard": Method(bayesian.ard_weights, "limit", selects=False, regression=True),
    "ep": Method(bayesian.ep_weights, "limit", selects=False, regression=True),
}


def find_method(name: str) -> Method:
    if name not in METHODS:
        raise ValueError(f"Unknown pruning method {name!r}. Choose from {', '.join(METHODS)}.")
    return METHODS[name]


def pruning_weights(
    predictions: ArrayLike,
    y: ArrayLike,
    method: str = "ep",
    *,
    n_members: int | None = None,
    sample_weight: ArrayLike | None = None,
    member_weights: ArrayLike | None = None,
    task: Task = "auto",
    random_state: int | np.random.RandomState | None = None,
) -> np.ndarray:
    """One weight for each member, zero for those dropped.

    `predictions` is (members, rows, outputs), or (members, rows) of labels or regression values.
    `n_members` is the number kept by "kl", "kappa", "greedy", "backfitting" and "sdp" (by
    default a fifth), and an upper limit for "ga", "ard" and "ep". Methods that only select keep
    the members' present `member_weights` in proportion. The weights sum to one, except those of
    "least_squares". "optimal", "least_squares" and "ard" can give negative weights.
    """
    chosen = find_method(method)
    pool = make_pool(predictions, y, sample_weight, task, member_weights)
    if not (pool.n_classes or chosen.regression):
        usable = ", ".join(name for name, other in METHODS.items() if other.regression)
        raise ValueError(f"{method!r} prunes classifiers only. For regression, use {usable}.")
    weights = np.zeros(len(pool))
    voters = np.flatnonzero(pool.member_weights)
    if len(voters) < len(pool):
        shares = pool.member_weights[voters]
        pool = replace(pool, predictions=pool.predictions[voters], member_weights=shares)

    arguments: list[object] = [pool]
    if chosen.size != "free":
        arguments.append(_size(n_members, len(pool), exact=chosen.size == "exact"))
    elif n_members is not None:
        raise ValueError(f"{method!r} decides how many members to keep, so leave n_members out.")
    if chosen.random:
        arguments.append(check_random_state(random_state))
    solution = chosen.solve(*arguments)
    if chosen.selects:
        shares = pool.member_weights[solution]
        weights[voters[solution]] = shares / shares.sum()
    else:
        weights[voters] = solution
    return weights


def _size(n_members: int | None, available: int, exact: bool) -> int:
    if n_members is None:
        return math.ceil(available / 5) if exact else available
    if not isinstance(n_members, Integral) or not 1 <= n_members <= available:
        raise ValueError(
            f"n_members must be a whole number from 1 to {available}, not {n_members!r}."
        )
    return int(n_members)
