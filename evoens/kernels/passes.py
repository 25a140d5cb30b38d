"""The forward and backward pass of one network over one batch.

Both families run as dense layers. A Gaussian's exponent is linear in the inputs and their squares,
so an RBF network is one layer over [u, u²] followed by exp. `values` stacks the layers' inputs,
each followed by a row of ones for the bias, and then the outputs.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from evoens.kernels import inner_kernel, kernel
from evoens.kernels.products import ROW_BLOCK, SQUARE, multiply, row_dots, transpose_tile

SMOOTH_REACH = 2.5  # the activation is 0 below -reach and the identity above +reach
RISING_REACH = 1.5  # the same for monotone networks, whose activation has no dip
LOWEST_EXPONENT = -30.0  # keeps Gaussians, and products of them, clear of denormals
_PREDICT_BLOCK = 3 * ROW_BLOCK  # at a power of two, units evict each other from the cache


class Wiring(NamedTuple):
    """A network's shape, as the kernels see it."""

    radial: bool
    sizes: np.ndarray  # int64: first-layer inputs, hidden widths, outputs
    columns: np.ndarray  # int32: the encoded columns that are read
    cut_source: np.ndarray  # int32: each ramp's position in `columns`
    cut_centre: np.ndarray
    cut_slope: np.ndarray
    rising: bool = False  # whether the activation must never fall


@kernel
def exp32(x: np.float32) -> np.float32:
    """exp to 3e-7, in operations that vectorise."""
    x = min(max(x, f32(LOWEST_EXPONENT)), f32(30))
    whole = np.floor(x * f32(1.44269504) + f32(0.5))
    r = x - whole * f32(0.69314718)
    tail = f32(1 / 6) + r * (f32(1 / 24) + r * (f32(1 / 120) + r * f32(1 / 720)))
    power_of_two = np.int32((np.int32(whole) + 127) << 23).view(np.float32)
    return (f32(1) + r * (f32(1) + r * (f32(0.5) + r * tail))) * power_of_two


@kernel
def aligned_ones(n_rows: int, n_columns: int) -> np.ndarray:
    """A matrix that starts on a cache line, so that no vector load straddles two."""
    size = n_rows * n_columns
    block = np.empty(size + 16, f32)
    for i in range(size + 16):
        block[i] = 1
    start = (64 - np.int64(block.ctypes.data) % 64) // 4
    return block[start : start + size].reshape(n_rows, n_columns)


@kernel
def count_values(sizes: np.ndarray) -> int:
    total = -1
    for size in sizes:
        total += size + 1
    return total


@inner_kernel
def gather(values: np.ndarray, X: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> None:
    """values[:len(columns)] = X[rows][:, columns].T, by tiles where the columns are adjacent."""
    done = 0
    while done < len(columns):
        unit = min(done, len(columns) - SQUARE)  # the last tile overlaps the one before
        if unit >= 0 and columns[unit + SQUARE - 1] - columns[unit] == SQUARE - 1:
            for start in range(0, len(rows), SQUARE):
                transpose_tile(values, X, rows, unit, columns[unit], start)  # type: ignore[call-arg]
            done = unit + SQUARE
        else:
            column = np.uint32(columns[done])  # an unsigned index needs no check for wrap-around
            for i in range(len(rows)):
                values[done, i] = X[np.uint32(rows[i]), column]
            done += 1


@inner_kernel
def derive_inputs(values: np.ndarray, wiring: Wiring) -> None:
    """Fill in the ramps below the gathered columns and, for an RBF network, the squares."""
    n_columns, n_cuts = len(wiring.columns), len(wiring.cut_source)
    for cut in range(n_cuts):
        source, ramp = values[wiring.cut_source[cut]], values[n_columns + cut]
        centre, slope = wiring.cut_centre[cut], wiring.cut_slope[cut]
        for row in range(len(ramp)):
            ramp[row] = min(max((source[row] - centre) * slope, f32(-1)), f32(1))
    if wiring.radial:
        size = (n_columns + n_cuts) * values.shape[1]
        plain = values.reshape(-1)
        squares = plain[size:]
        for i in range(size):
            squares[i] = plain[i] * plain[i]


@inner_kernel
def _smooth_ramp(x: np.float32) -> tuple[np.float32, np.float32]:
    """x times a smooth step, and its derivative: close to GELU, but a polynomial."""
    t = min(max(x * f32(1 / SMOOTH_REACH), f32(-1)), f32(1))
    slope = f32(0.5) + t * (f32(1.5) - t * t)
    return x * (f32(0.5) + t * (f32(0.75) - f32(0.25) * t * t)), slope


@inner_kernel
def _rising_slope(x: np.float32) -> np.float32:
    return min(max(x * f32(0.5 / RISING_REACH) + f32(0.5), f32(0)), f32(1))


@inner_kernel
def _activate(hidden: np.ndarray, slopes: np.ndarray, keep: np.ndarray, wiring: Wiring) -> None:
    """In place. `slopes` receives the derivatives and `keep` is dropout; both may be empty."""
    if wiring.radial:
        for i in range(len(hidden)):
            hidden[i] = exp32(hidden[i])
        for i in range(len(slopes)):
            slopes[i] = hidden[i]
    elif wiring.rising:
        for i in range(len(slopes)):
            slopes[i] = _rising_slope(hidden[i])
        for i in range(len(hidden)):
            slope = _rising_slope(hidden[i])
            hidden[i] = max(hidden[i], f32(RISING_REACH) * slope * slope)
    elif len(slopes):
        for i in range(len(hidden)):
            hidden[i], slopes[i] = _smooth_ramp(hidden[i])
    else:
        for i in range(len(hidden)):
            hidden[i] = _smooth_ramp(hidden[i])[0]
    for i in range(min(len(keep), len(slopes))):
        hidden[i] *= keep[i]
        slopes[i] *= keep[i]


@inner_kernel
def forward(
    values: np.ndarray, slopes: np.ndarray, keep: np.ndarray, weights: np.ndarray, wiring: Wiring
) -> None:
    sizes, width = wiring.sizes, values.shape[1]
    at, offset = 0, 0
    for layer in range(len(sizes) - 1):
        n_in, n_out = sizes[layer] + 1, sizes[layer + 1]
        matrix = weights[offset : offset + n_in * n_out].reshape(n_in, n_out)
        multiply(values[at + n_in :], matrix.T[::1], values[at:])
        at, offset = at + n_in, offset + n_in * n_out
        if layer < len(sizes) - 2:
            hidden, kept = values[at : at + n_out].reshape(-1), keep[at * width :]
            _activate(hidden, slopes[at : at + n_out].reshape(-1), kept, wiring)


@inner_kernel
def backward(
    gradient: np.ndarray,
    deltas: np.ndarray,
    values: np.ndarray,
    slopes: np.ndarray,
    weights: np.ndarray,
    sizes: np.ndarray,
    spare: np.ndarray,
    counting: np.ndarray,
) -> None:
    """From the loss's derivative in the last rows of `deltas` to the gradient of `weights`.

    `spare` is flat scratch as large as `deltas`, and `counting` is 0, 1, 2, ... in int32.
    """
    at, offset, width = len(values) - sizes[-1], len(weights), values.shape[1]
    for layer in range(len(sizes) - 2, -1, -1):
        n_in, n_out = sizes[layer] + 1, sizes[layer + 1]
        above = deltas[at : at + n_out]
        at, offset = at - n_in, offset - n_in * n_out
        out = gradient[offset : offset + n_in * n_out].reshape(n_in, n_out)
        # Each dot product ends in a sum across a vector. For a short batch and a large layer it
        # is cheaper to transpose the deltas and take a plain product.
        if width <= 2 * ROW_BLOCK and min(n_in, n_out) >= ROW_BLOCK:
            turned = spare[: width * n_out].reshape(width, n_out)
            for done in range(0, n_out, SQUARE):
                unit = min(done, n_out - SQUARE)
                for row in range(0, width, SQUARE):
                    transpose_tile(turned, above, counting, row, row, unit)  # type: ignore[call-arg]
            multiply(out, values[at : at + n_in], turned)
        else:
            row_dots(out, values[at : at + n_in], above)
        if layer > 0:
            matrix = weights[offset : offset + (n_in - 1) * n_out].reshape(n_in - 1, n_out)
            multiply(deltas[at:], matrix[::1], above)
            below, slope = deltas[at : at + n_in - 1].reshape(-1), slopes[at:].reshape(-1)
            for i in range(len(below)):
                below[i] *= slope[i]


@inner_kernel
def run_block(
    values: np.ndarray,
    batch: np.ndarray,
    X: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    wiring: Wiring,
) -> None:
    """Fill `values` for as many of `rows` as fit in the scratch `batch`; the last one pads it."""
    for i in range(len(batch)):
        batch[i] = rows[min(i, len(rows) - 1)]
    gather(values, X, batch, wiring.columns)
    derive_inputs(values, wiring)
    forward(values, values[:0], weights[:0], weights, wiring)


@inner_kernel
def _run_alone(values: np.ndarray, row: np.ndarray, weights: np.ndarray, wiring: Wiring) -> None:
    """`forward` for one row, along the units. It adds in the same order, and so rounds alike."""
    flat, sizes, at, offset = values.reshape(-1), wiring.sizes, 0, 0
    for place in range(len(wiring.columns)):
        flat[place] = row[wiring.columns[place]]
    derive_inputs(values, wiring)
    for layer in range(len(sizes) - 1):
        n_in, n_out = sizes[layer] + 1, sizes[layer + 1]
        sums = flat[at + n_in : at + n_in + n_out]
        for unit in range(n_out):
            sums[unit] = 0
        for source in range(n_in):
            value, links = flat[at + source], weights[offset + source * n_out :]
            for unit in range(n_out):
                sums[unit] += value * links[unit]
        at, offset = at + n_in, offset + n_in * n_out
        if layer < len(sizes) - 2:
            _activate(sums, flat[:0], flat[:0], wiring)


@kernel
def run_rows(
    out: np.ndarray, X: np.ndarray, rows: np.ndarray, weights: np.ndarray, wiring: Wiring
) -> None:
    """Write the outputs for X[rows] to out (outputs, rows)."""
    if len(rows) == 1:
        values = aligned_ones(count_values(wiring.sizes), 1)
        _run_alone(values, X[rows[0]], weights, wiring)
        for output in range(len(out)):
            out[output, 0] = values[len(values) - len(out) + output, 0]
        return
    width = ROW_BLOCK if len(rows) <= ROW_BLOCK else _PREDICT_BLOCK
    values = aligned_ones(count_values(wiring.sizes), width)
    batch = np.empty(width, np.int32)
    for start in range(0, len(rows), width):
        run_block(values, batch, X, rows[start:], weights, wiring)
        for output in range(len(out)):
            source, target = values[len(values) - len(out) + output], out[output, start:]
            for i in range(min(width, len(target))):
                target[i] = source[i]
