"""Mini-batch AdamW for one network, or for a team of equal shape with negative correlation.

A network's parameters are one vector. It starts with a log gain per input, then holds the layers
(MLP), or the centres, the log precisions and the output layer (RBF).
"""

from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from evoens.kernels import inner_kernel, kernel
from evoens.kernels.passes import (
    Wiring,
    aligned_ones,
    backward,
    count_values,
    derive_inputs,
    exp32,
    forward,
    gather,
)
from evoens.kernels.slopes import call_slope

BETA1, BETA2, EPSILON = 0.9, 0.95, 1e-8
LOWEST_LOG_GAIN = -10.0
IDENTITY, LOGISTIC, SOFTMAX = 0, 1, 2  # the link, and with it the loss


class Examples(NamedTuple):
    """What to learn. `penalty` and `others` may be empty."""

    X: np.ndarray  # (rows, encoded columns)
    goals: np.ndarray  # (rows, outputs): values or class probabilities
    link: int
    weight: np.ndarray  # (rows,)
    penalty: np.ndarray  # (rows,): λ of negative correlation, times the row's weight
    others: np.ndarray  # (rows, outputs): summed outputs of members that are not being trained
    n_others: int
    # For a loss that the link does not imply: from `compiled_slope`, and its third argument.
    slope: int = 0
    setting: float = 0.0

    @classmethod
    def of(cls, X: np.ndarray, goals: np.ndarray, link: int, weight: np.ndarray) -> Examples:
        return cls(X, goals, link, weight, np.empty(0, f32), goals[:0], 0)


class Optimiser(NamedTuple):
    """State that carries over from one call to the next."""

    parameters: np.ndarray  # (members, parameters)
    first_moment: np.ndarray
    second_moment: np.ndarray
    pace: np.ndarray  # (members, parameters): a factor on the learning rate; 0 holds a weight
    decay: np.ndarray  # (members, parameters): decoupled weight decay
    l2: np.ndarray  # (members, parameters): α of a penalty α/2 · w² on the summed loss
    gain_decay: np.float32  # decoupled decay of the input gains: a steady fall of their logs
    order: np.ndarray  # int32: the training rows, shuffled as they are drawn
    counters: np.ndarray  # uint64: generator state, position in `order`, steps taken
    noise: np.ndarray  # tables read from a random start; empty for none
    keep: np.ndarray
    signs: np.ndarray  # (members, parameters or 0): the sign that each must keep; 0 for any


@inner_kernel
def to_dense(weights: np.ndarray, parameters: np.ndarray, wiring: Wiring) -> None:
    """Write the dense layers that `parameters` stand for."""
    n_inputs, width = len(wiring.columns) + len(wiring.cut_source), wiring.sizes[1]
    block = n_inputs * width
    first = parameters[n_inputs:]
    if wiring.radial:
        bias = weights[2 * block : 2 * block + width]
        for k in range(width):
            bias[k] = 0
        for j in range(n_inputs):
            centre, log_precision = first[j * width :], first[block + j * width :]
            linear, square = weights[j * width :], weights[block + j * width :]
            log_gain = parameters[j]
            for k in range(width):
                square[k] = -exp32(f32(2) * (log_gain + log_precision[k]))
            for k in range(width):
                linear[k] = f32(-2) * square[k] * centre[k]
                bias[k] += square[k] * centre[k] * centre[k]
        source, target = first[2 * block :], weights[2 * block + width :]
    else:
        for j in range(n_inputs):
            gain, source, target = exp32(parameters[j]), first[j * width :], weights[j * width :]
            for k in range(width):
                target[k] = gain * source[k]
        source, target = first[block:], weights[block:]
    for i in range(len(target)):
        target[i] = source[i]


@inner_kernel
def from_dense(
    gradient: np.ndarray,
    dense: np.ndarray,
    parameters: np.ndarray,
    weights: np.ndarray,
    wiring: Wiring,
) -> None:
    """The chain rule through `to_dense`."""
    n_inputs, width = len(wiring.columns) + len(wiring.cut_source), wiring.sizes[1]
    block = n_inputs * width
    for j in range(n_inputs):
        at, total = j * width, f32(0)
        d_linear, d_first = dense[at:], gradient[n_inputs + at :]
        if wiring.radial:
            centre, square = parameters[n_inputs + at :], weights[block + at :]
            d_square, d_bias = dense[block + at :], dense[2 * block :]
            d_precision = gradient[n_inputs + block + at :]
            for k in range(width):
                d_first[k] = f32(-2) * square[k] * (d_linear[k] - centre[k] * d_bias[k])
            for k in range(width):
                spread = d_square[k] + centre[k] * (centre[k] * d_bias[k] - f32(2) * d_linear[k])
                d_precision[k] = f32(2) * square[k] * spread
                total += d_precision[k]
        else:
            gain, linear = exp32(parameters[j]), weights[at:]
            for k in range(width):
                d_first[k] = gain * d_linear[k]
                total += linear[k] * d_linear[k]
        gradient[j] = total
    source = dense[2 * block + width :] if wiring.radial else dense[block:]
    target = gradient[len(gradient) - len(source) :]
    for i in range(len(source)):
        target[i] = source[i]


@inner_kernel
def apply_link(outputs: np.ndarray, link: int, scratch: np.ndarray) -> None:
    """Turn outputs (outputs, rows) into probabilities, in place; scratch holds one row."""
    if link == LOGISTIC:
        flat = outputs.reshape(-1)
        for i in range(len(flat)):
            flat[i] = f32(1) / (f32(1) + exp32(-flat[i]))
    elif link == SOFTMAX:
        n_outputs, n_rows = outputs.shape
        for i in range(n_rows):
            scratch[i] = outputs[0, i]
        for k in range(n_outputs):
            for i in range(n_rows):
                scratch[i] = max(scratch[i], outputs[k, i])
        for k in range(n_outputs):
            for i in range(n_rows):
                outputs[k, i] = exp32(outputs[k, i] - scratch[i])
        for i in range(n_rows):
            scratch[i] = 0
        for k in range(n_outputs):
            for i in range(n_rows):
                scratch[i] += outputs[k, i]
        for k in range(n_outputs):
            for i in range(n_rows):
                outputs[k, i] /= scratch[i]


@inner_kernel
def _draw(counters: np.ndarray, below: int) -> np.int64:
    counters[0] = counters[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(((counters[0] >> np.uint64(32)) * np.uint64(below)) >> np.uint64(32))


@inner_kernel
def _next_batch(batch: np.ndarray, n_rows: int, order: np.ndarray, counters: np.ndarray) -> None:
    """Continue a Fisher-Yates shuffle, epoch after epoch."""
    position = np.int64(counters[1])
    for i in range(n_rows):
        other = position + _draw(counters, len(order) - position)
        batch[i] = order[other]
        order[other], order[position] = order[position], batch[i]
        position = position + 1 if position + 1 < len(order) else np.int64(0)
    for i in range(n_rows, len(batch)):
        batch[i] = batch[0]
    counters[1] = position


@inner_kernel
def _adam(optimiser: Optimiser, member: int, gradient: np.ndarray, rate: np.float32) -> None:
    parameters, pace = optimiser.parameters[member], optimiser.pace[member]
    first, second = optimiser.first_moment[member], optimiser.second_moment[member]
    decay, l2 = optimiser.decay[member], optimiser.l2[member]
    step, per_row = np.float64(optimiser.counters[2]), f32(1 / len(optimiser.order))
    unbias = f32(np.sqrt(1 - BETA2**step) / (1 - BETA1**step))
    for i in range(len(parameters)):
        # Without the constant, a dead unit's moments would decay into denormals.
        g = gradient[i] + per_row * l2[i] * parameters[i] + f32(1e-15)
        first[i] = f32(BETA1) * first[i] + f32(1 - BETA1) * g
        second[i] = f32(BETA2) * second[i] + f32(1 - BETA2) * g * g
        move = unbias * first[i] / np.sqrt(second[i] + f32(EPSILON**2))
        parameters[i] -= rate * pace[i] * (move + decay[i] * parameters[i])
    signs = optimiser.signs[member]
    for i in range(len(signs)):
        parameters[i] = parameters[i] if parameters[i] * signs[i] >= 0 else f32(0)


@inner_kernel
def _loss_slope(
    delta: np.ndarray, own: np.ndarray, team: np.ndarray, batch: np.ndarray, examples: Examples
) -> None:
    """weight · (own - target) - penalty · (own - team), as a mean over the rows of `batch`."""
    targets, weight, penalty = examples.goals, examples.weight, examples.penalty
    share = f32(1 / len(batch))
    for k in range(len(delta)):
        for i in range(len(batch)):
            row = np.uint32(batch[i])
            delta[k, i] = share * weight[row] * (own[k, i] - targets[row, k])
        if examples.slope:
            for i in range(len(batch)):
                row, setting = np.uint32(batch[i]), f32(examples.setting)
                slope: float = call_slope(examples.slope, own[k, i], targets[row, k], setting)  # type: ignore[call-arg]
                delta[k, i] = share * weight[row] * slope
        if len(penalty):
            for i in range(len(batch)):
                delta[k, i] -= share * penalty[batch[i]] * (own[k, i] - team[k, i])
        for i in range(len(batch), delta.shape[1]):
            delta[k, i] = 0


@kernel
def descend(
    optimiser: Optimiser,
    wiring: Wiring,
    examples: Examples,
    rates: np.ndarray,
    batch_size: int,
    width: int,
    n_weights: int,
) -> None:
    """Take one step per entry of `rates`. `width` is `batch_size`, padded for the products."""
    n_members, n_parameters = optimiser.parameters.shape
    n_values = count_values(wiring.sizes)
    scratch = (
        aligned_ones(n_members * n_values, width),
        aligned_ones(n_members * n_values, width),
        aligned_ones(n_values, width),
        aligned_ones(wiring.sizes[-1] + 1, width),
        aligned_ones(n_members + 1, n_weights),
        aligned_ones(1, n_parameters),
        aligned_ones(1, n_values * width),
    )
    batch, counting = np.empty(width, np.int32), np.empty(n_values, np.int32)
    for i in range(n_values):
        counting[i] = i
    _steps(optimiser, wiring, examples, rates, batch, batch_size, counting, scratch)


@inner_kernel
def _steps(
    optimiser: Optimiser,
    wiring: Wiring,
    examples: Examples,
    rates: np.ndarray,
    batch: np.ndarray,
    batch_size: int,
    counting: np.ndarray,
    scratch: tuple[np.ndarray, ...],
) -> None:
    values, slopes, deltas, team, weights, gradients, spare = scratch
    n_members, n_values, n_outputs = len(weights) - 1, len(deltas), wiring.sizes[-1]
    width, counters, gradient = len(batch), optimiser.counters, gradients[0]
    for rate in rates:
        _next_batch(batch, batch_size, optimiser.order, counters)
        counters[2] += np.uint64(1)
        for member in range(n_members):
            at = member * n_values
            own = values[at : at + n_values]
            gather(own, examples.X, batch, wiring.columns)
            if len(optimiser.noise):
                read = own[: len(wiring.columns)].reshape(-1)
                noise = optimiser.noise[_draw(counters, len(optimiser.noise) - len(read)) :]
                for i in range(len(read)):
                    read[i] += noise[i]
            derive_inputs(own, wiring)
            to_dense(weights[member], optimiser.parameters[member], wiring)
            keep = optimiser.keep[_draw(counters, max(len(optimiser.keep) - own.size, 0)) :]
            forward(own, slopes[at : at + n_values], keep, weights[member], wiring)
        if len(examples.penalty):
            for k in range(n_outputs):
                for i in range(width):
                    total = examples.others[batch[i], k] if examples.n_others else f32(0)
                    for member in range(n_members):
                        total += values[(member + 1) * n_values - n_outputs + k, i]
                    team[k, i] = total / f32(n_members + examples.n_others)
            apply_link(team[:n_outputs], examples.link, team[n_outputs])
        for member in range(n_members):
            at = member * n_values
            own = values[at : at + n_values]
            outputs, dense = own[n_values - n_outputs :], weights[n_members]
            apply_link(outputs, examples.link, team[n_outputs])
            _loss_slope(deltas[n_values - n_outputs :], outputs, team, batch[:batch_size], examples)
            backward(
                dense, deltas, own, slopes[at:], weights[member], wiring.sizes, spare[0], counting
            )
            from_dense(gradient, dense, optimiser.parameters[member], weights[member], wiring)
            _adam(optimiser, member, gradient, rate)
            log_gains = optimiser.parameters[member]
            for j in range(len(wiring.columns) + len(wiring.cut_source)):
                log_gains[j] = max(log_gains[j] - rate * optimiser.gain_decay, f32(LOWEST_LOG_GAIN))
