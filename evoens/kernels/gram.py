"""The normal equations of a network's output layer."""

import numpy as np

from evoens.kernels import kernel
from evoens.kernels.passes import Wiring, aligned_ones, count_values, run_block
from evoens.kernels.products import row_dots

_BLOCK, _STRIPE = 256, 16


@kernel
def add_gram(
    gram: np.ndarray,
    X: np.ndarray,
    rows: np.ndarray,
    weight: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    wiring: Wiring,
) -> None:
    """Add Σ weight · z zᵀ to the lower triangle of gram, for z = (last hidden layer, 1, targets).

    `weight` and `targets` line up with `rows`. Blocks are float32 and their sum is float64.
    """
    values = aligned_ones(count_values(wiring.sizes), _BLOCK)
    z = values[len(values) - len(gram) :]
    stripe, root = aligned_ones(_STRIPE, len(gram)), aligned_ones(1, _BLOCK)[0]
    batch, bias = np.empty(_BLOCK, np.int32), wiring.sizes[-2]
    for start in range(0, len(rows), _BLOCK):
        run_block(values, batch, X, rows[start:], weights, wiring)
        for i in range(_BLOCK):
            at = min(start + i, len(rows) - 1)
            root[i], z[bias, i] = np.sqrt(weight[at]) if start + i == at else 0, 1
            for k in range(targets.shape[1]):
                z[bias + 1 + k, i] = targets[at, k]
        for unit in range(len(z)):
            for i in range(_BLOCK):
                z[unit, i] *= root[i]
        for first in range(0, len(z), _STRIPE):
            end = min(first + _STRIPE, len(z))
            row_dots(stripe, z[first:end], z[:end])
            for unit in range(first, end):
                total, part = gram[unit], stripe[unit - first]
                for other in range(unit + 1):
                    total[other] += part[other]
