"""Pools rows with their neighbours, so that no stored centre is a single row."""

import numpy as np

from evoens.kernels.pools import fill_pools

_BLOCK = 2048  # pooling takes time in the square of a block's rows


def blocks(points: np.ndarray, most: int) -> list[np.ndarray]:
    """Positions of at most `most` points (axes, rows), by halving along the widest axis."""
    done, waiting = [], [np.arange(points.shape[1])]
    while waiting:
        if len(block := waiting.pop()) <= most:
            done.append(block)
            continue
        along = points[points[:, block[:: len(block) // 64 + 1]].var(axis=1).argmax(), block]
        waiting += np.array_split(block[np.argsort(along, kind="stable")], 2)
    return done


def pool_all(points: np.ndarray, size: int) -> np.ndarray:
    """(pools, size): positions of points (axes, rows). The outermost choose first."""
    parts = []
    for block in blocks(points, _BLOCK):
        own = points[:, block]
        seeds = np.argsort(-np.square(own - own.mean(axis=1, keepdims=True)).sum(axis=0))
        parts.append(block[_pools(own, size, len(block) // size, seeds)])
    return np.vstack(parts)


def pooled_centres(
    values: np.ndarray, scales: np.ndarray, count: int, size: int, rng: np.random.Generator
) -> np.ndarray:
    """`count` means of `size` neighbours among values (rows, axes), each axis times its scale.

    Pools overlap only if there are too few rows. With fewer rows than one pool, centres are zero.
    """
    points, most = (values * scales).T, len(values) // size
    if not most:
        return np.zeros((count, values.shape[1]), np.float32)
    rounds = [min(most, count - done) for done in range(0, count, most)]
    pools = [_pools(points, size, each, rng.permutation(len(values))) for each in rounds]
    return values[np.vstack(pools)].mean(axis=1)


def _pools(points: np.ndarray, size: int, count: int, seeds: np.ndarray) -> np.ndarray:
    pools = np.zeros((count, size), np.int64)
    # A seed can lose its own place to equal points, and so gets another turn.
    fill_pools(pools, np.ascontiguousarray(points, np.float32), np.tile(seeds, 2))
    return pools
