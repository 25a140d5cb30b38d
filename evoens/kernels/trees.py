"""Histogram gradient boosting, one tree for all outputs.

A tree is a full binary heap: node 1 is the root, and a row at node n goes to 2n + 1 if its value
is above the cut, else to 2n.
"""

import numpy as np

from evoens.kernels import kernel

NO_CUT = 255  # no code lies above it


@kernel
def choose_cuts(
    tree: np.ndarray,  # int32 (2, leaves): per node, its column and its highest code to the left
    codes: np.ndarray,  # uint8 (columns, rows)
    rows: np.ndarray,  # uint32: the sample to choose on
    moments: np.ndarray,  # float32 (channels, sample): the curvature, then gradients
    offers: np.ndarray,  # (levels, offers, 4): a column, its bins, and a shift and an offset
    symmetric: bool,
    l2: np.float32,
) -> None:
    """Grow level by level. Shift and offset merge bins: cheaper, and a source of variety."""
    n_channels, place = len(moments), np.zeros(len(rows), np.uint32)
    space = np.empty(257 * n_channels * tree.shape[1], np.float32)
    for level in range(len(offers)):
        width = 1 << level
        best, gain = np.zeros(width, np.float32), np.empty(width, np.float32)
        for column, n_codes, shift, offset in offers[level]:
            n_bins, code = ((n_codes - 1 + offset) >> shift) + 1, codes[column]
            size = n_channels * width
            for cell in range(n_bins * size):
                space[cell] = 0
            for channel in range(0, n_channels, 2):
                pair, first, second = (
                    space[channel * width :],
                    moments[channel],
                    moments[channel + 1],
                )
                for i in range(len(rows)):
                    at = np.uint32(((code[rows[i]] + offset) >> shift) * size + place[i])
                    pair[at] += first[i]
                    pair[np.uint32(at + width)] += second[i]
            sums = space[: n_bins * size].reshape(n_bins, n_channels, width)
            for cut in range(1, n_bins):
                for channel in range(n_channels):
                    for node in range(width):
                        sums[cut, channel, node] += sums[cut - 1, channel, node]
            last = n_bins - 1
            for cut in range(last):
                for node in range(width):
                    gain[node] = 0
                for channel in range(1, n_channels):
                    for node in range(width):
                        left, mass = sums[cut, channel, node], sums[cut, 0, node]
                        whole, all_mass = sums[last, channel, node], sums[last, 0, node]
                        right, rest = whole - left, abs(all_mass - mass)
                        gain[node] += (
                            left * left / (mass + l2)
                            + right * right / (rest + l2)
                            - whole * whole / (all_mass + l2)
                        )
                if symmetric:
                    total = np.float32(0)
                    for node in range(width):
                        total += gain[node]
                    if total <= best[0]:
                        continue
                    gain[:] = total
                for node in range(width):
                    if gain[node] > best[node]:
                        best[node] = gain[node]
                        tree[0, width + node] = column
                        tree[1, width + node] = ((cut + 1) << shift) - 1 - offset
        for i in range(len(rows)):
            node = width + place[i]
            place[i] = 2 * place[i] + (codes[tree[0, node], rows[i]] > tree[1, node])


@kernel
def fit_leaves(
    leaves: np.ndarray,  # float32 (leaves, outputs)
    outputs: np.ndarray,  # float32 (rows, outputs)
    tree: np.ndarray,
    codes: np.ndarray,
    gradient: np.ndarray,  # (rows, outputs), downhill and weighted
    curvature: np.ndarray,
    l2: np.float32,
    rate: np.float32,
    least_rows: int,
) -> None:
    """Take a damped Newton step in each leaf that has `least_rows`, and add it to `outputs`."""
    n_leaves, n_outputs = leaves.shape
    place, mass = np.ones(len(outputs), np.uint32), np.full(leaves.shape, l2)
    while place[0] < n_leaves:
        for row in range(len(place)):
            node = place[row]
            place[row] = 2 * node + (codes[np.uint32(tree[0, node]), row] > tree[1, node])
    leaves[:], counts = 0, np.zeros(n_leaves, np.int64)
    for row in range(len(place)):
        leaf = np.uint32(place[row] - n_leaves)
        counts[leaf] += curvature[row, 0] > 0
        for k in range(n_outputs):
            leaves[leaf, k] += gradient[row, k]
            mass[leaf, k] += curvature[row, k]
    for end in range(n_leaves):
        for k in range(n_outputs):
            step = min(max(rate * leaves[end, k] / mass[end, k], -10), 10)
            leaves[end, k] = step if counts[end] >= least_rows else 0
    for row in range(len(place)):
        leaf = np.uint32(place[row] - n_leaves)
        for k in range(n_outputs):
            outputs[row, k] += leaves[leaf, k]


@kernel
def add_trees(
    outputs: np.ndarray,  # float32 (rows, outputs)
    X: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,  # (trees, leaves)
    cuts: np.ndarray,
    leaves: np.ndarray,  # (trees, leaves, outputs)
) -> None:
    n_trees, n_leaves, n_outputs = leaves.shape
    place = np.empty(128, np.uint32)
    for start in range(0, len(rows), len(place)):
        block = rows[start : start + len(place)]
        for tree in range(n_trees):
            place[:] = 1
            while place[0] < n_leaves:
                for i in range(len(block)):
                    node = place[i]
                    value = X[np.uint32(block[i]), np.uint32(columns[tree, node])]
                    place[i] = 2 * node + (value > cuts[tree, node])
            for i in range(len(block)):
                for k in range(n_outputs):
                    outputs[start + i, k] += leaves[tree, place[i] - n_leaves, k]
