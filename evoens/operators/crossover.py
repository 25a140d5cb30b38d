"""Crossovers. A child starts as a weighted mean of what it took from each parent."""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from evoens.members.family import Model
from evoens.members.networks.family import MAX_WIDTH
from evoens.members.networks.mlp import MLP
from evoens.members.networks.network import Network
from evoens.members.networks.rbf import BLIND, RBF


def exchange_basis(first: Model, second: Model, rng: np.random.Generator) -> Model | None:
    """Replace the first RBF network's weakest basis functions by the second's strongest."""
    if not (isinstance(first, RBF) and isinstance(second, RBF)):
        return None
    share = rng.uniform(0.3, 0.5)
    kept, taken = _strongest(first, 1 - share), _strongest(second, share)
    mine, theirs = first.inputs.shared_with(second.inputs)
    centres = np.zeros((len(first.inputs), taken.genes.widths[0]), np.float32)
    precisions = np.full_like(centres, BLIND)
    centres[mine] = taken.layers[0][theirs]
    precisions[mine] = taken.layers[1][theirs] + _gain_gap(first, second, mine, theirs)
    layers = (
        np.hstack([kept.layers[0], centres]),
        np.hstack([kept.layers[1], precisions]),
        _mixed_output(kept.layers[2], taken.layers[2], share),
    )
    return _resized(replace(first, layers=layers))


def exchange_topology(first: Model, second: Model, rng: np.random.Generator) -> Model | None:
    """Set the strongest units of two MLPs side by side, each with its own connections.

    Links between the two parts start at zero. A second parent of another depth hands over its
    layer plan instead, and the layers that the plans share keep the first parent's weights.
    """
    if not (isinstance(first, MLP) and isinstance(second, MLP)):
        return None
    if len(first.layers) != len(second.layers):
        return first.with_genes(widths=(first.genes.widths[0], *second.genes.widths[1:]))
    share = rng.uniform(0.3, 0.5)
    kept, taken = _strongest(first, 1.1 - share), _strongest(second, 0.1 + share)
    mine, theirs = first.inputs.shared_with(second.inputs)
    entry = np.zeros((len(first.inputs) + 1, taken.genes.widths[0]), np.float32)
    entry[mine] = taken.layers[0][theirs] * np.exp(_gain_gap(first, second, mine, theirs))
    entry[-1] = taken.layers[0][-1]
    entry_mask = np.ones(entry.shape, bool)
    entry_mask[mine] = taken.masks[0][theirs]
    layers = [np.hstack([kept.layers[0], entry])]
    masks = [np.hstack([kept.masks[0], entry_mask])]
    for index in range(1, len(first.layers) - 1):
        layers.append(_side_by_side(kept.layers[index], taken.layers[index]))
        masks.append(~_side_by_side(~kept.masks[index], ~taken.masks[index]))
    layers.append(_mixed_output(kept.layers[-1], taken.layers[-1], share))
    masks.append(np.vstack([kept.masks[-1][:-1], taken.masks[-1]]))
    return _resized(replace(first, layers=tuple(layers), connected=tuple(masks)))


def _strongest[N: Network](network: N, share: float) -> N:
    for layer, width in enumerate(network.genes.widths):
        units = np.argsort(-network.unit_strength(layer))[: max(1, round(share * width))]
        network = network.keeping_units(layer, np.sort(units))
    return network


def _gain_gap(first: Network, second: Network, mine: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """What the second parent's units must absorb to act as before under the first's log gains."""
    return np.clip(second.log_gains[theirs] - first.log_gains[mine], -5, 2)[:, None]


def _side_by_side(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.vstack([block_diag(first[:-1], second[:-1]), np.hstack([first[-1], second[-1]])])


def _mixed_output(first: np.ndarray, second: np.ndarray, share: float) -> np.ndarray:
    first, second = first * np.float32(1 - share), second * np.float32(share)
    return np.vstack([first[:-1], second[:-1], first[-1] + second[-1]])


def _resized(network: Network) -> Network:
    """Make the genes tell the new widths, within the family's limit."""
    for layer, width in enumerate(network.wiring.sizes[1:-1]):
        units = np.arange(min(width, MAX_WIDTH[network.genes.family]))
        network = network.keeping_units(layer, units)
    return network
