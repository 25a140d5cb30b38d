"""Margineantu and Dietterich's rules that pick members for how much they differ."""

import numpy as np
from scipy.spatial import ConvexHull
from scipy.special import log_softmax

from evoens.diversity.measures import kappa_error_table
from evoens.diversity.pool import Pool


def boosting_distributions(pool: Pool) -> np.ndarray:
    """Logarithms of the row weights that AdaBoost gives each member in turn, (members, rows)."""
    logs = np.tile(np.log(pool.row_weights), (len(pool), 1))
    for member, wrong in enumerate(pool.labels[:-1] != pool.y):
        error = np.exp(logs[member]) @ wrong
        # After a perfect member, or one no better than chance, the weights start afresh.
        if 0 < error < 1 - 1 / pool.n_classes:
            boost = np.log((1 - error) * (pool.n_classes - 1)) - np.log(error)
            logs[member + 1] = log_softmax(logs[member] + boost * wrong)
    return logs


def kl_members(pool: Pool, size: int) -> np.ndarray:
    """From the first member on, add the one whose boosting distribution diverges most."""
    logs = boosting_distributions(pool)
    cross = np.exp(logs) @ logs.T
    divergence = cross.diagonal()[:, None] - cross  # KL(row || column)
    kept = [0]
    while len(kept) < size:
        gain = divergence[kept].sum(axis=0)
        gain[kept] = -np.inf
        kept.append(int(gain.argmax()))
    return np.array(kept)


def kappa_members(pool: Pool, size: int) -> np.ndarray:
    """Take pairs in order of rising kappa, the more accurate member of each first."""
    if len(pool) == 1:
        return np.array([0])
    table = kappa_error_table(pool).round(12).sort_values(["kappa", "error"])
    pairs = table[["first", "second"]].to_numpy()
    errors = (pool.labels != pool.y) @ pool.row_weights
    ordered = np.take_along_axis(pairs, errors[pairs].argsort(axis=1, kind="stable"), axis=1)
    return np.array(list(dict.fromkeys(ordered.ravel()))[:size])


def hull_members(pool: Pool) -> np.ndarray:
    """Take the pairs on the kappa-error hull, from the most diverse to the most accurate."""
    if len(pool) == 1:
        return np.array([0])
    table = kappa_error_table(pool).round(12).drop_duplicates(["kappa", "error"])
    points = table[["kappa", "error"]].to_numpy()
    # Three far corners hide the hull's other sides, and give it an area when points are in line.
    lowest_kappa, lowest_error = points.min(axis=0)
    corners = [(lowest_kappa, 2), (2, lowest_error), (2, 2)]
    vertices = ConvexHull(np.vstack([points, corners])).vertices
    return np.unique(table[["first", "second"]].to_numpy()[vertices[vertices < len(points)]])
