"""A few made-up rows that stand for the training table when a prediction is explained."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from evoens.inputs.dataset import Dataset
from evoens.inputs.texts import Texts
from evoens.limits import LEAST_ROWS

N_ROWS, _SAMPLE = 16, 1024


def background_rows(data: Dataset) -> np.ndarray:
    """Encoded. Each column has its quantiles, or its labels in their shares.

    They are dealt to the rows so as to resemble the means of large groups of similar rows, which
    keeps related columns in step. No row is a training row.
    """
    rng, encoder = np.random.default_rng(0), data.encoder
    X = data.X[rng.permutation(len(data.X))[:_SAMPLE]]
    count = int(np.clip(len(X) // LEAST_ROWS, 1, N_ROWS))
    plain = np.setdiff1d(data.readable(), list(encoder.parents))
    centres = _group_means(X, plain, count, rng)
    rows = np.zeros((count, X.shape[1]), np.float32)
    wordy = {block.vocabulary.column for block in encoder.blocks if isinstance(block, Texts)}
    stored = np.setdiff1d(np.arange(encoder.width), list(encoder.parents))
    for index in encoder.needed:
        own = stored[data.source[stored] == index]
        if index in wordy:  # one text's values would give it away
            rows[:, own] = centres[:, own]
            continue
        cells, seen = X[:, own], ~encoder.hidden[own]
        middles = cells[
            np.lexsort(cells.T[::-1])[((np.arange(count) + 0.5) * len(X) / count).astype(int)]
        ]
        likeness = centres[:, own[seen]] @ middles[:, seen].T
        rows[:, own] = middles[linear_sum_assignment(likeness, maximize=True)[1]]
    scaled = stored[~encoder.hidden[stored]]
    rows[:, scaled] = rows[:, scaled].astype(np.float16)
    encoder.derive(rows)
    return rows


def shrunk(rows: np.ndarray) -> np.ndarray:
    """In half the bytes where that loses nothing, as they can outweigh a small point."""
    with np.errstate(over="ignore"):
        return half if np.array_equal(half := rows.astype(np.float16), rows) else rows


def _group_means(
    X: np.ndarray, columns: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Of equally large groups, made by halving the largest along its main axis."""
    groups = [X]
    while len(groups) < count:
        largest = groups.pop(0)
        centred = largest[:, columns] - largest[:, columns].mean(axis=0)
        along = rng.standard_normal(len(largest), np.float32)
        for _ in range(4):
            along = centred @ (along @ centred)
            along /= np.abs(along).max() + 1e-30
        groups += np.array_split(largest[np.argsort(along, kind="stable")], 2)
    return np.array([each.mean(axis=0) for each in groups])
