"""The ridge solution for a network's output layer."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from evoens.networks.kernels.descent import IDENTITY, LOGISTIC, Examples
from evoens.networks.kernels.gram import add_gram
from evoens.networks.links import to_chances
from evoens.networks.network import Network

_ROUNDING = 3e-7  # of the Gram matrix, whose blocks are float32
_ROWS_PER_CALL = 16_384


def fit_output_layer(
    network: Network, examples: Examples, rows: np.ndarray, check: Callable[[], None]
) -> Network:
    """Exact for regression. For classes, Newton steps on the penalised cross-entropy."""
    n_weights = len(network.layers[-1])
    # One step is enough from where gradient descent left the weights.
    for _ in range(1 if examples.link == IDENTITY or network.genes.epochs else 2):
        gram = np.zeros((n_weights + network.n_outputs,) * 2)
        for start in range(0, len(rows), _ROWS_PER_CALL):
            check()
            part = rows[start : start + _ROWS_PER_CALL]
            weight, targets = _least_squares_problem(network, examples, part)
            add_gram(gram, examples.X, part, weight, targets, network.dense_weights, network.wiring)
        lower = gram[:n_weights, :n_weights]
        normal, diagonal = lower + lower.T, lower.diagonal() * (1 + _ROUNDING) + 1e-9
        diagonal[:-1] += network.genes.ridge  # the bias is free
        np.fill_diagonal(normal, diagonal)
        output = np.linalg.solve(normal, gram[n_weights:, :n_weights].T)
        network = replace(network, layers=(*network.layers[:-1], output.astype(np.float32)))
    return network


def _least_squares_problem(
    network: Network, examples: Examples, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Row weights and working targets. All classes share the weights, and so one Gram matrix."""
    weight, targets = examples.weight[rows], examples.targets[rows]
    if examples.link == IDENTITY:
        return weight, targets
    outputs = network.outputs(examples.X, rows)
    probabilities = to_chances(outputs)
    residuals = targets.T - probabilities
    curvature = (probabilities * (1 - probabilities)).max(axis=0)
    curvature *= 1 if examples.link == LOGISTIC else 2
    # A confident mistake has next to no curvature, and would ask for an enormous step.
    curvature = np.maximum(curvature, np.abs(residuals).max(axis=0) / 4) + np.float32(1e-5)
    return weight * curvature, np.ascontiguousarray((outputs + residuals / curvature).T)
