"""Normalised basis functions (1 + distance²)^-power, as in Shepard's interpolation (1968).

There are thousands of centres and perhaps one row, so these loops run along the centres. They take
differences before squaring: float32 would lose a near neighbour in the expanded square.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from evoens.networks.kernels import inner_kernel, kernel
from evoens.networks.kernels.passes import aligned_ones

AXIS_BLOCK = 4  # the number of axes is padded to a multiple of this
FARTHEST = 1e6  # in squared distance; keeps closeness clear of denormals


class Basis(NamedTuple):
    """An output is Σ closeness · residual / (Σ closeness · mass + floor)."""

    centres: np.ndarray  # (axes, centres)
    residuals: np.ndarray  # (outputs, centres)
    masses: np.ndarray  # the same
    power: int  # 2, 3 or 4
    floor: np.float32


@inner_kernel
def _measure(inverse: np.ndarray, closeness: np.ndarray, point: np.ndarray, basis: Basis) -> None:
    """inverse = 1 / (1 + distance²) to every centre, and closeness = inverse^power."""
    centres = basis.centres
    for c in range(len(inverse)):
        inverse[c] = 1
    for axis in range(0, len(centres), AXIS_BLOCK):
        p, q, r, s = point[axis], point[axis + 1], point[axis + 2], point[axis + 3]
        ps, qs, rs, ss = centres[axis], centres[axis + 1], centres[axis + 2], centres[axis + 3]
        for c in range(len(inverse)):
            inverse[c] += (ps[c] - p) ** 2 + (qs[c] - q) ** 2 + (rs[c] - r) ** 2 + (ss[c] - s) ** 2
    power = basis.power
    for c in range(len(inverse)):
        inverse[c] = t = f32(1) / min(inverse[c], f32(FARTHEST))
        closeness[c] = t * t * (t * t if power == 4 else t if power == 3 else f32(1))


@inner_kernel
def _sums(closeness: np.ndarray, basis: Basis, output: int) -> tuple[np.float32, np.float32]:
    residuals, masses, above, below = basis.residuals[output], basis.masses[output], f32(0), f32(0)
    for c in range(len(closeness)):
        above += closeness[c] * residuals[c]
        below += closeness[c] * masses[c]
    return above, below + basis.floor


@kernel
def interpolate(out: np.ndarray, points: np.ndarray, basis: Basis) -> None:
    """Write the outputs (outputs, rows) at points (axes without the padding, rows)."""
    scratch, point = aligned_ones(2, basis.centres.shape[1]), np.zeros(len(basis.centres), f32)
    inverse, closeness = scratch[0], scratch[1]
    for row in range(points.shape[1]):
        for axis in range(len(points)):
            point[axis] = points[axis, row]
        _measure(inverse, closeness, point, basis)
        for output in range(len(out)):
            above, below = _sums(closeness, basis, output)
            out[output, row] = above / below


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
    centres, agreement, spread = basis.centres, 0.0, 0.0
    for own in left_out:
        for axis in range(len(centres)):
            point[axis] = centres[axis, own]
        _measure(inverse, closeness, point, basis)
        closeness[own] = 0
        for c in range(len(pull)):
            pull[c] = 0
        for output in range(len(basis.residuals)):
            residuals, masses = basis.residuals[output], basis.masses[output]
            above, below = _sums(closeness, basis, output)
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
