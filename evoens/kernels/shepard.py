"""Normalised basis functions (1 + distance²)^-power, as in Shepard's interpolation (1968).

There are thousands of centres and perhaps one row, so these loops run along the centres. They take
differences before squaring: float32 would lose a near neighbour in the expanded square.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from evoens.kernels import inner_kernel, kernel
from evoens.kernels.descent import IDENTITY, Examples, apply_link
from evoens.kernels.passes import aligned_ones
from evoens.kernels.products import row_dots

AXIS_BLOCK = 4  # the number of axes is padded to a multiple of this
FARTHEST = 1e6  # in squared distance; keeps closeness clear of denormals
_ROWS_AT_ONCE, _CENTRES_AT_ONCE = 16, 512
_LONGEST_STEP = f32(0.3)  # as a share of the way to the point, so that no centre lands on one


class Basis(NamedTuple):
    """An output is Σ closeness · residual / (Σ closeness · mass + floor)."""

    centres: np.ndarray  # (axes, centres)
    votes: np.ndarray  # (2 · outputs, centres): the residuals, then the masses
    power: int  # 2, 3 or 4
    floor: np.float32


@inner_kernel
def _measure(
    inverse: np.ndarray, closeness: np.ndarray, point: np.ndarray, basis: Basis, first: int
) -> None:
    """inverse = 1 / (1 + distance²) to the centres from `first` on; closeness = inverse^power."""
    centres = basis.centres
    for c in range(len(inverse)):
        inverse[c] = 1
    for axis in range(0, len(centres), AXIS_BLOCK):
        p, q, r, s = point[axis], point[axis + 1], point[axis + 2], point[axis + 3]
        ps, qs = centres[axis, first:], centres[axis + 1, first:]
        rs, ss = centres[axis + 2, first:], centres[axis + 3, first:]
        for c in range(len(inverse)):
            inverse[c] += (ps[c] - p) ** 2 + (qs[c] - q) ** 2 + (rs[c] - r) ** 2 + (ss[c] - s) ** 2
    power = basis.power
    for c in range(len(inverse)):
        inverse[c] = t = f32(1) / min(inverse[c], f32(FARTHEST))
        closeness[c] = t * t * (t * t if power == 4 else t if power == 3 else f32(1))


@inner_kernel
def _add_votes(
    sums: np.ndarray, points: np.ndarray, basis: Basis, scratch: tuple[np.ndarray, ...]
) -> None:
    """sums (points, votes) += closeness · votes, by as many centres as stay in the cache."""
    inverse, closeness, part = scratch
    for first in range(0, basis.votes.shape[1], _CENTRES_AT_ONCE):
        votes = basis.votes[:, first : first + _CENTRES_AT_ONCE]
        count = votes.shape[1]
        for row in range(len(points)):
            _measure(inverse[0, :count], closeness[row], points[row], basis, first)
        row_dots(part, closeness[: len(points), :count], votes)
        for row in range(len(points)):
            for vote in range(len(votes)):
                sums[row, vote] += part[row, vote]


@kernel
def interpolate(out: np.ndarray, points: np.ndarray, basis: Basis) -> None:
    """Write the outputs (outputs, rows) at points (axes without the padding, rows)."""
    n_outputs, n_rows = out.shape
    most = min(n_rows, _ROWS_AT_ONCE)
    block, sums = np.zeros((most, len(basis.centres)), f32), aligned_ones(most, 2 * n_outputs)
    inverse, closeness = aligned_ones(1, _CENTRES_AT_ONCE), aligned_ones(most, _CENTRES_AT_ONCE)
    scratch = inverse, closeness, aligned_ones(most, 2 * n_outputs)
    for start in range(0, n_rows, _ROWS_AT_ONCE):
        count = min(most, n_rows - start)
        for row in range(count):
            for axis in range(len(points)):
                block[row, axis] = points[axis, start + row]
            for vote in range(2 * n_outputs):
                sums[row, vote] = 0
        _add_votes(sums, block[:count], basis, scratch)
        for output in range(n_outputs):
            for row in range(count):
                below = np.float64(sums[row, n_outputs + output]) + basis.floor
                out[output, start + row] = sums[row, output] / below


@kernel
def leave_one_out(
    slopes: np.ndarray, left_out: np.ndarray, strength: float, basis: Basis
) -> tuple[float, float]:
    """Predict each centre of `left_out` from the others: Σ output · residual, Σ output² · mass.

    `slopes` gains the derivative of Σ (output · residual - strength/2 · output² · mass) by the log
    scale of each axis, and then by the log of the floor.
    """
    scratch, point = aligned_ones(3, basis.centres.shape[1]), np.zeros(len(basis.centres), f32)
    inverse, closeness, pull = scratch[0], scratch[1], scratch[2]
    centres, n_outputs, agreement, spread = basis.centres, len(basis.votes) // 2, 0.0, 0.0
    for own in left_out:
        for axis in range(len(centres)):
            point[axis] = centres[axis, own]
        _measure(inverse, closeness, point, basis, 0)
        closeness[own] = 0
        for c in range(len(pull)):
            pull[c] = 0
        for output in range(n_outputs):
            residuals, masses = basis.votes[output], basis.votes[n_outputs + output]
            above, below = f32(0), basis.floor
            for c in range(len(closeness)):
                above += closeness[c] * residuals[c]
                below += closeness[c] * masses[c]
            value = above / below
            agreement += value * residuals[own]
            spread += value * value * masses[own]
            wanted = f32(residuals[own] - strength * value * masses[own]) / below
            slopes[-1] -= wanted * value * basis.floor
            for c in range(len(pull)):
                pull[c] += wanted * (residuals[c] - value * masses[c])
        for c in range(len(pull)):
            pull[c] *= closeness[c] * inverse[c]
        for axis in range(len(centres)):
            along, at, total = centres[axis], point[axis], f32(0)
            for c in range(len(pull)):
                total += pull[c] * (along[c] - at) ** 2
            slopes[axis] -= 2 * basis.power * total
    return agreement, spread


@kernel
def settle(
    basis: Basis,
    starts: np.ndarray,  # (rows, outputs): what the output is added to
    examples: Examples,  # its X holds the points (rows, axes)
    strength: np.float32,  # the factor on the output
    rates: np.ndarray,  # for the centres, and for the residuals
) -> None:
    """Stochastic gradient descent on the centres and their residuals, a step per point."""
    centres, votes, points, n_outputs = basis.centres, basis.votes, examples.X, starts.shape[1]
    scratch, own = aligned_ones(3, centres.shape[1]), aligned_ones(4, n_outputs)
    inverse, closeness, pull = scratch[0], scratch[1], scratch[2]
    value, below, predicted = own[0], own[1], own[2].reshape(n_outputs, 1)
    for row in range(len(points)):
        _measure(inverse, closeness, points[row], basis, 0)
        for output in range(n_outputs):
            residuals, masses = votes[output], votes[n_outputs + output]
            above, total = f32(0), basis.floor
            for c in range(len(pull)):
                above += closeness[c] * residuals[c]
                total += closeness[c] * masses[c]
            value[output], below[output] = above / total, total
            predicted[output, 0] = starts[row, output] + strength * value[output]
        apply_link(predicted, examples.link, own[3])
        for c in range(len(pull)):
            pull[c] = 0
        for output in range(n_outputs):
            residuals, masses, mean = votes[output], votes[n_outputs + output], value[output]
            miss = (examples.goals[row, output] - predicted[output, 0]) * examples.weight[row]
            if abs(miss) < f32(1e-3):
                continue
            wanted = miss / below[output]
            rate = rates[1] * wanted
            for c in range(len(pull)):
                pull[c] += wanted * closeness[c] * (residuals[c] - mean * masses[c])
            if examples.link == IDENTITY:
                for c in range(len(pull)):
                    residuals[c] += (
                        min(max(rate * closeness[c] * masses[c], f32(-1)), f32(1)) * masses[c]
                    )
            else:  # a vote keeps its sign, and its size is its mass
                for c in range(len(pull)):
                    step = rate * closeness[c] * (residuals[c] - mean * masses[c])
                    residuals[c] *= f32(1) + min(max(step, -_LONGEST_STEP), _LONGEST_STEP)
                    masses[c] = abs(residuals[c])
        for c in range(len(pull)):
            pull[c] = min(max(rates[0] * pull[c], -_LONGEST_STEP), _LONGEST_STEP)
        for axis in range(len(centres)):
            along, at = centres[axis], points[row, axis]
            for c in range(len(pull)):
                along[c] += pull[c] * (at - along[c])
