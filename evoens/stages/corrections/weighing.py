"""Which corrections an ensemble takes, and with what weights."""

from collections.abc import Sequence

import numpy as np

from evoens.ensemble.linear import LinearFit
from evoens.targets.base import Truth

MAX_CORRECTIONS = 2
_LEAST_NATS, _LEAST_SHARE = 1.0, 1e-3  # of the loss: what a correction must save to be kept
_MAX_CELLS = 160_000  # rows times outputs


def choose_corrections(
    outputs: np.ndarray, corrections: Sequence[np.ndarray], truth: Truth, shift: float = 0.0
) -> tuple[list[int], np.ndarray]:
    """The positions of those worth keeping, the most useful first, and the weights for a sum.

    The first weight is that of the ensemble's own `outputs`.
    """
    rows = slice(None, None, -(-outputs.size // _MAX_CELLS))
    stack = np.stack([each[:, rows] for each in (outputs, *corrections)])
    truth = truth.subset(rows)
    kept, offset = np.arange(len(stack)), np.float32(shift)
    if truth.refitted and not truth.n_classes:  # the ensemble keeps its weight of 1
        offset, stack[0] = offset + stack[0], 0
    weights = start = (kept == 0).astype(float)
    while len(kept) > 1:
        weights, hessian, loss = LinearFit(stack[kept], truth, start[kept], 1.0, offset).solve(
            weights
        )
        # Wald's estimate of what the loss would rise by without each.
        worth = (weights**2 / np.linalg.inv(hessian).diagonal() / 2)[1:]
        if len(worth) <= MAX_CORRECTIONS and worth.min() > max(_LEAST_NATS, _LEAST_SHARE * loss):
            order = np.argsort(-worth, kind="stable")
            return (kept[1:][order] - 1).tolist(), np.append(weights[0], weights[1:][order])
        stays = np.append(True, (worth > 0) & (np.arange(len(worth)) != worth.argmin()))
        kept, weights = kept[stays], weights[stays]
    return [], np.ones(1)
