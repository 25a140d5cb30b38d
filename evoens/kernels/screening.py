"""What a candidate input would save: a Newton step per value, each row left out of its own."""

import numpy as np
from numpy import float32 as f32

from evoens.kernels import kernel

N_EDGES = 15


@kernel
def cells_by_rank(cells: np.ndarray, values: np.ndarray, probes: np.ndarray) -> None:
    """Bins of about equal size, from a sorted sample. NaN and common values get their own."""
    count = len(probes)
    while count and np.isnan(probes[count - 1]):
        count -= 1
    for i in range(len(values)):
        cells[i] = (2 * N_EDGES + 1) * np.isnan(values[i])
    for place in range(N_EDGES if count else 0):
        edge = probes[(place + 1) * count // (N_EDGES + 1)]
        if place and edge == probes[place * count // (N_EDGES + 1)]:
            for i in range(len(values)):
                cells[i] += np.int32(values[i] >= edge)
        else:
            for i in range(len(values)):
                cells[i] += np.int32(values[i] > edge)


@kernel
def cells_by_key(cells: np.ndarray, codes: np.ndarray, columns: np.ndarray, n_bits: int) -> None:
    """A hash of each row's codes (columns, rows). The few that collide share a cell."""
    for i in range(len(cells)):
        cells[i] = 0
    for column in columns:
        own = codes[column]
        for i in range(len(cells)):
            mixed = np.uint32(np.uint32(cells[i] ^ own[i]) * np.uint32(0x9E3779B1))
            cells[i] = np.int32(mixed ^ np.uint32(mixed >> np.uint32(15)))
    for i in range(len(cells)):
        cells[i] &= (1 << n_bits) - 1


@kernel
def saving(
    steps: np.ndarray,  # (outputs, rows): receives each row's step
    cells: np.ndarray,
    gradient: np.ndarray,  # (outputs, rows), downhill
    curvature: np.ndarray,
    sums: np.ndarray,  # (cells, 3) of scratch, which is zero before and after
    prior: float,  # in curvature
    least_rows: int,
) -> float:
    """With the best factor on the steps, since the networks will find one too."""
    agreement, size, noise = f32(0), f32(0), f32(1e-20)
    for k in range(len(gradient)):
        for i in range(len(cells)):
            cell = np.uint32(cells[i])
            sums[cell, 0] += gradient[k, i]
            sums[cell, 1] += curvature[k, i]
            sums[cell, 2] += f32(1)
        for i in range(len(cells)):
            cell = np.uint32(cells[i])
            step = (sums[cell, 0] - gradient[k, i]) / (sums[cell, 1] - curvature[k, i] + f32(prior))
            steps[k, i] = step * f32(sums[cell, 2] > least_rows)
        for i in range(len(cells)):
            cell = np.uint32(cells[i])
            sums[cell, 0], sums[cell, 1], sums[cell, 2] = 0, 0, 0
        for i in range(len(cells)):
            agreement += gradient[k, i] * steps[k, i]
            noise += (gradient[k, i] * steps[k, i]) ** 2
            size += curvature[k, i] * steps[k, i] * steps[k, i]
    factor = min(max(agreement / (size + f32(1e-20)), f32(0)), f32(1.5))
    for k in range(len(steps)):
        for i in range(len(cells)):
            steps[k, i] *= factor
    if agreement <= 0:  # it still ranks candidates, by how near they come to being of use
        return float(agreement)
    # A few large residuals in one cell can save much, and prove little.
    return float(min(factor * (agreement - factor * size / 2), agreement**2 / noise / 2))
