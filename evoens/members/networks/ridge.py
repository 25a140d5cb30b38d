"""The ridge solution for a network's output layer."""

from dataclasses import replace

import numpy as np

from evoens.inputs.dataset import Fold
from evoens.kernels.descent import Examples
from evoens.kernels.gram import add_gram
from evoens.members.family import Check
from evoens.members.networks.network import Network
from evoens.targets.values import SquaredError

_ROUNDING = 3e-7  # of the Gram matrix, whose blocks are float32
_ROWS_PER_CALL = 16_384


def fit_output_layer(network: Network, examples: Examples, fold: Fold, check: Check) -> Network:
    """Exact for squared error, and else Newton steps on the penalised loss."""
    n_weights, rows, target = len(network.layers[-1]), fold.train, fold.data.target
    exact = isinstance(target, SquaredError)
    # One step is enough from where gradient descent left the weights.
    for _ in range(1 if exact or network.genes.epochs else 2):
        gram = np.zeros((n_weights + network.n_outputs,) * 2)
        for start in range(0, len(rows), _ROWS_PER_CALL):
            check()
            part = rows[start : start + _ROWS_PER_CALL]
            weight, goals = examples.weight[part], examples.goals[part]
            if not exact:
                curvature, goals = target.linearised(network.outputs(examples.X, part), goals)
                weight = weight * curvature
            add_gram(gram, examples.X, part, weight, goals, network.dense_weights, network.wiring)
        lower = gram[:n_weights, :n_weights]
        normal, diagonal = lower + lower.T, lower.diagonal() * (1 + _ROUNDING) + 1e-9
        diagonal[:-1] += network.genes.ridge  # the bias is free
        np.fill_diagonal(normal, diagonal)
        output = np.linalg.solve(normal, gram[n_weights:, :n_weights].T)
        network = replace(network, layers=(*network.layers[:-1], output.astype(np.float32)))
    return network
