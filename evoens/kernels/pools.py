"""Microaggregation: pools of near neighbours that share no point."""

import numpy as np

from evoens.kernels import kernel


@kernel
def fill_pools(pools: np.ndarray, points: np.ndarray, seeds: np.ndarray) -> None:
    """Each free seed in turn takes its nearest free points (axes, rows) into a row of `pools`."""
    n_points, size, done = points.shape[1], pools.shape[1], 0
    taken, distance = np.zeros(n_points, np.float32), np.empty(n_points, np.float32)
    least = np.empty(size, np.float32)
    for seed in seeds:
        if taken[seed] or done == len(pools):
            continue
        for i in range(n_points):
            distance[i] = taken[i]
        for axis in range(len(points)):
            along, at = points[axis], points[axis, seed]
            for i in range(n_points):
                distance[i] += (along[i] - at) ** 2
        pool = pools[done]
        for place in range(size):
            least[place], pool[place] = np.inf, seed
        for i in range(n_points):
            if distance[i] < least[size - 1]:
                place = size - 1
                while place and distance[i] < least[place - 1]:
                    least[place], pool[place] = least[place - 1], pool[place - 1]
                    place -= 1
                least[place], pool[place] = distance[i], i
        for place in range(size):
            taken[pool[place]] = np.inf
        done += 1
