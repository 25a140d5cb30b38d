"""Greedy forward selection with replacement (Caruana and others, 2004)."""

from collections.abc import Sequence

import numpy as np

from evoens.targets.base import Truth

N_STEPS, MAX_MEMBERS = 24, 32
_MAX_CELLS = 120_000  # rows times outputs; more would cost time and change little


def greedy_weights(
    outputs: Sequence[np.ndarray], truth: Truth, scales: Sequence[float] | None = None
) -> np.ndarray:
    """Weights that sum to 1, for the mean of the members' outputs, each times its scale."""
    rows = slice(None, None, -(-outputs[0].size // _MAX_CELLS))
    truth = truth.subset(rows)
    factors = np.array([1] * len(outputs) if scales is None else scales, np.float32)
    stack = np.stack([member[:, rows] for member in outputs]) * factors[:, None, None]
    shortlist = np.argsort(truth.loss(stack), kind="stable")[:MAX_MEMBERS]
    stack = stack[shortlist]
    total, picks, losses, sharpen = np.zeros_like(stack[0]), [], [], 1.0
    for step in range(1, N_STEPS + 1):
        trials = stack + total
        trials *= np.float32(sharpen / step)
        loss = truth.loss(trials)
        picks.append(int(loss.argmin()))
        losses.append(loss.min())
        total += stack[picks[-1]]
        if step in (3, 8):  # a mean of calibrated members is too timid, and would stop growing
            sharpen = truth.best_scale(total / np.float32(step))
    picks = picks[: int(np.argmin(losses)) + 1]
    return np.bincount(shortlist[picks], minlength=len(outputs)) / len(picks)
