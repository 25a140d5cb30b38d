"""Makes each centre of a correction stand for several rows, and trains away most of the cost."""

from dataclasses import replace

import numpy as np

from evoens.inputs.dataset import Dataset
from evoens.kernels.descent import Examples
from evoens.kernels.shepard import settle
from evoens.members.family import Check
from evoens.members.networks.pooling import blocks, pool_all
from evoens.stages.corrections.correction import Correction

_MOST_ROWS = 16_384
_UNCLIPPED = 0.98  # of the residuals of values: an outlier would stand for its whole pool
_OWN_CENTRES, _NEAR_CENTRES = 64, 256  # the rows of a block of centres train only those nearby
_ROUNDS, _PASSES = 4, 2
# The factor on the output, then the learning rates of the centres and of the residuals.
_FOR_CLASSES = np.array([4, 3, 2], np.float32)
_FOR_VALUES = np.array([1, 0.5, 0.5], np.float32)
_SOFTENING = np.float32(0.6)  # on the logits, so that rows which the ensemble knows teach too


def pooled(
    correction: Correction,
    data: Dataset,
    rows: np.ndarray,
    outputs: np.ndarray,
    misses: np.ndarray,
    rng: np.random.Generator,
    check: Check,
) -> Correction:
    """The ensemble's `outputs` and `misses` are (outputs, rows), for these training rows."""
    rows, outputs, misses = rows[:_MOST_ROWS], outputs[:, :_MOST_ROWS], misses[:, :_MOST_ROWS]
    points, weight = correction.lens.project(data.X, rows), data.weight[rows]
    if len(rows) < data.least_rows:
        nothing = np.zeros((len(misses), 1), np.float32)
        return replace(correction, centres=0 * points[:, :1], residuals=nothing, weights=None)
    if data.target.n_classes:
        unit, starts, targets = np.float32(1), outputs.T * _SOFTENING, data.goals[rows]
    else:
        bound = float(np.quantile(np.abs(misses), _UNCLIPPED))
        unit = (misses := np.clip(misses, -bound, bound)).std() + np.float32(1e-12)
        starts, targets = 0 * outputs.T, misses.T / unit
    pools = _alike(points, misses, data.least_rows, rng)
    residuals = (misses * weight)[:, pools].sum(axis=2) / unit
    residuals[np.abs(residuals) < 1e-9] = 0
    weights = None if data.target.n_classes else weight[pools].sum(axis=1)
    centres = points[:, pools].mean(axis=2)
    basis = replace(correction, centres=centres, residuals=residuals, weights=weights).basis

    padded = np.pad(points.T, ((0, 0), (0, len(basis.centres) - len(points))))
    settings, n_near = _FOR_CLASSES if data.target.n_classes else _FOR_VALUES, _NEAR_CENTRES
    districts = []
    for own in blocks(centres, _OWN_CENTRES):
        gaps = _squared_distances(centres[:, own], centres).min(axis=0)
        districts.append((pools[own].ravel(), gaps.argsort(kind="stable")[:n_near]))
    for fade in 1 - (np.arange(_ROUNDS, dtype=np.float32) + 0.5) / _ROUNDS:
        for own, near in districts:
            check()
            at = np.concatenate([rng.permutation(own) for _ in range(_PASSES)])
            part = basis._replace(
                centres=basis.centres.take(near, 1), votes=basis.votes.take(near, 1)
            )
            lesson = Examples.of(padded[at], targets[at], data.target.link, weight[at])
            settle(part, starts[at], lesson, settings[0], settings[1:] * fade)
            basis.centres[:, near], basis.votes[:, near] = part.centres, part.votes
    centres, residuals = basis.centres[: len(points)], basis.votes[: len(misses)] * unit
    centres, residuals = (each[:, : len(pools)].copy() for each in (centres, residuals))
    return replace(correction, centres=centres, residuals=residuals, weights=weights)


def _alike(
    points: np.ndarray, misses: np.ndarray, size: int, rng: np.random.Generator
) -> np.ndarray:
    """Pools of rows that are near and also miss alike, or their residuals would cancel."""
    if len(misses) > 4:
        misses = rng.standard_normal((4, len(misses)), np.float32) @ misses
    far = np.partition(_squared_distances(points[:, :32], points), size - 1)[:, size - 1]
    return pool_all(
        np.vstack([points, misses * np.median(far) ** 0.5 / (misses.std() + 1e-9)]), size
    )


def _squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(first, second), between points that are (axes, rows)."""
    first, second = first - first[:, :1], second - first[:, :1]  # keeps float32 precise nearby
    squares = np.square(first).sum(axis=0)[:, None] + np.square(second).sum(axis=0)
    return np.maximum(squares - 2 * first.T @ second, 0)
