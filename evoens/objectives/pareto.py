"""Pareto ranks and crowding, from pymoo. F is (points, objectives), all minimised."""

import numpy as np
from pymoo.operators.survival.rank_and_crowding.metrics import get_crowding_function
from pymoo.util.nds.non_dominated_sorting import NonDominatedSorting


def pareto_ranks(F: np.ndarray, violation: np.ndarray | None = None) -> np.ndarray:
    """0 for the first front. Points that break constraints come last, the closest first."""
    violation = np.zeros(len(F)) if violation is None else violation
    ranks, start = np.empty(len(F), int), 0
    for level in np.unique(violation):
        rows = np.flatnonzero(violation == level)
        ranks[rows] = start + NonDominatedSorting().do(F[rows], return_rank=True)[1]
        start = ranks[rows].max() + 1
    return ranks


def crowding_distances(F: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Each point's crowding distance within its own front; infinite at the ends."""
    distances, crowding = np.empty(len(F)), get_crowding_function("cd")
    for rank in np.unique(ranks):
        distances[ranks == rank] = crowding.do(F[ranks == rank])
    return distances


def normalised(F: np.ndarray) -> np.ndarray:
    """Each objective stretched from 0 (the best here) to 1 (the worst)."""
    span = np.ptp(F, axis=0)
    return (F - F.min(axis=0)) / np.where(span > 0, span, 1)


def knee(F: np.ndarray) -> int:
    """The point furthest below the plane through the front's ends."""
    return int(normalised(F).sum(axis=1).argmin())


def farthest_points(points: np.ndarray, first: list[int], count: int) -> list[int]:
    """`count` positions: `first`, then each time the point farthest from those taken."""
    taken, gaps = list(first), np.full(len(points), np.inf)
    for place in range(count):
        if place == len(taken):
            taken.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, np.linalg.norm(points - points[taken[place]], axis=1))
    return taken


def elite(F: np.ndarray, violation: np.ndarray, older: np.ndarray, most: int) -> np.ndarray:
    """The first front's positions, in a bounded archive that never loses ground.

    Every `older` point stays, or one that dominates it. Other points enter while there is room.
    """
    order = np.argsort(~older, kind="stable")
    distinct = np.sort(order[np.unique(np.c_[F, violation][order], axis=0, return_index=True)[1]])
    front = distinct[pareto_ranks(F[distinct], violation[distinct]) == 0]
    if len(front) <= most:
        return front
    covers = (F[front, None] <= F[older]).all(axis=2)
    needed = np.unique(covers.argmax(axis=0)[covers.any(axis=0)]).tolist() or [0]
    return np.sort(front[farthest_points(normalised(F[front]), needed, max(most, len(needed)))])
