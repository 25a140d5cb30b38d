"""Made-up rows that lie near real ones."""

import numpy as np

from evoens.kernels import kernel


@kernel
def swap_cells(
    mixed: np.ndarray,  # (rows, encoded columns)
    X: np.ndarray,
    donors: np.ndarray,  # per row of `mixed`, a row of X
    swapped: np.ndarray,  # bool (patterns, table columns), used in turn
    source: np.ndarray,
) -> None:
    for row in range(len(mixed)):
        own, other, pattern = mixed[row], X[donors[row]], swapped[row % len(swapped)]
        for column in range(len(own)):
            own[column] = other[column] if pattern[np.uint32(source[column])] else own[column]
