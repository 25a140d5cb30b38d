"""Combination weights in closed form. They reweight the members and seldom drop one."""

import numpy as np

from evoens.diversity.pool import Pool

RANK_TOLERANCE = 1e-11
BLOCK_ROWS = 2048


def optimal_weights(pool: Pool) -> np.ndarray:
    """The weights of least squared error that sum to one: C⁻¹1, scaled."""
    products = pool.error_products / (pool.error_products.max() or 1)
    # Adding a constant leaves the minimum where it is, and makes room for a perfect member.
    # Duplicates keep the matrix singular, and share their weight equally.
    weights = np.linalg.lstsq(products + 1, np.ones(len(pool)), rcond=RANK_TOLERANCE)[0]
    return weights / weights.sum()


def least_squares_weights(pool: Pool) -> np.ndarray:
    """The weights of least squared error, with no constraint and no intercept."""
    # QR block by block: the normal equations lose a target that lies far from zero.
    triangle = np.empty((0, len(pool) + 1))
    for start in range(0, len(pool.y), BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        block = np.concatenate([pool.outputs[:, rows], pool.targets[None, rows]])
        block *= np.sqrt(pool.row_weights[rows, None])
        stacked = np.vstack([triangle, block.reshape(len(block), -1).T])
        triangle = np.asarray(np.linalg.qr(stacked, mode="r"))
    return np.linalg.lstsq(triangle[:, :-1], triangle[:, -1], rcond=RANK_TOLERANCE)[0]
