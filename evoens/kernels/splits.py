"""A few rounds of histogram boosting, run only to learn where the target changes."""

import numpy as np

from evoens.kernels import kernel

DEPTH, SHRINKAGE, SMOOTHING = 4, 0.4, 3.0
N_NODES = 2 ** (DEPTH + 1)  # numbered as a heap, from 1


@kernel
def _best_split(
    histogram: np.ndarray, n_bins: np.ndarray, total: float, count: float
) -> tuple[int, int]:
    """The (column, last bin on the left) that most lowers the squared error, or (-1, -1)."""
    best, choice = total * total / (count + SMOOTHING), (-1, -1)
    for column in range(len(n_bins)):
        left, n_left = total, count  # the first bin holds the rows that the others do not
        for b in range(1, n_bins[column]):
            left, n_left = left - histogram[column, b, 0], n_left - histogram[column, b, 1]
        for b in range(n_bins[column]):
            left, n_left = left + histogram[column, b, 0], n_left + histogram[column, b, 1]
            histogram[column, b, 0], histogram[column, b, 1] = 0, 0
            below, above = n_left + SMOOTHING, count - n_left + SMOOTHING
            score = left * left * above + (total - left) ** 2 * below
            if score > best * below * above and 0 < n_left < count:
                best, choice = score / (below * above), (column, b)
    return choice


@kernel
def boost_once(
    gains: np.ndarray,
    residuals: np.ndarray,
    signal: np.ndarray,
    bins: np.ndarray,
    n_bins: np.ndarray,
    order: np.ndarray,
    n_choosing: int,
    histogram: np.ndarray,
) -> None:
    """Grow a tree on `signal`, add its splits' worth to `gains`, and shrink `residuals`.

    The first rows of `order` choose the splits and the others judge them, so that a column of
    noise earns nothing on average. `gains` is (columns, bins); `histogram` is zeroed scratch.
    """
    node = np.zeros(len(order), np.int64)
    splits = np.zeros((N_NODES, 2), np.int64)
    sums = np.zeros((N_NODES, 4))  # signal and count of the choosing rows, then of the others
    for depth in range(DEPTH + 1):
        first = 1 << depth
        for i in range(len(order)):
            row = bins[order[i]]
            column, last_bin = splits[node[i], 0], splits[node[i], 1]
            node[i] = 2 * node[i] + (column >= 0 and row[column] > last_bin) if depth else 1
            side = 0 if i < n_choosing else 2
            sums[node[i], side] += signal[order[i]]
            sums[node[i], side + 1] += 1
            if i < n_choosing and depth < DEPTH:
                cells, value = histogram[node[i] - first], signal[order[i]]
                for j in range(len(row)):
                    if row[j]:  # most one-hot cells are zero
                        cells[j, row[j], 0] += value
                        cells[j, row[j], 1] += np.float32(1)
        for parent in range(first, 2 * first if depth < DEPTH else 0):
            best = _best_split(histogram[parent - first], n_bins, sums[parent, 0], sums[parent, 1])
            splits[parent, 0], splits[parent, 1] = best
    for child in range(2, N_NODES):
        column, last_bin = splits[child // 2, 0], splits[child // 2, 1]
        if column >= 0:
            mean = sums[child // 2, 0] / sums[child // 2, 1]
            step = (sums[child, 0] - mean * sums[child, 1]) / (sums[child, 1] + SMOOTHING)
            gains[column, last_bin] += step * (sums[child, 2] - mean * sums[child, 3])
    leaves = np.zeros((N_NODES, residuals.shape[1]))
    for i in range(len(order)):
        for k in range(residuals.shape[1]):
            leaves[node[i], k] += residuals[order[i], k]
    for i in range(len(order)):
        share = SHRINKAGE / (sums[node[i], 1] + sums[node[i], 3] + SMOOTHING)
        for k in range(residuals.shape[1]):
            residuals[order[i], k] -= share * leaves[node[i], k]


@kernel
def find_bins(codes: np.ndarray, values: np.ndarray, tops: np.ndarray) -> None:
    """Count the ascending `tops` that lie below each value, by bisection without branches."""
    for row in range(len(values)):
        low, size = 0, len(tops) + 1
        while size > 1:
            low += (tops[low + size // 2 - 1] < values[row]) * (size // 2)
            size -= size // 2
        codes[row] = low
