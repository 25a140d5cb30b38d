"""Mutations of a network's structure. Each changes a share of it: one weight would not show."""

from dataclasses import replace
from math import ceil

import numpy as np

from evoens.members.family import Model
from evoens.members.networks.family import MAX_WIDTH
from evoens.members.networks.mlp import MLP
from evoens.members.networks.network import Network


def add_unit(network: Model, rng: np.random.Generator) -> Model | None:
    """Add basis functions, or hidden units to one layer. They start without effect."""
    if not isinstance(network, Network):
        return None
    widths = list(network.genes.widths)
    layer = rng.integers(len(widths))
    room = MAX_WIDTH[network.genes.family] - widths[layer]
    widths[layer] += min(_some_of(widths[layer], 0.6, rng), room)
    return network.with_genes(widths=tuple(widths)) if room > 0 else None


def delete_unit(network: Model, rng: np.random.Generator) -> Model | None:
    """Delete the weakest basis functions, or hidden units of one layer."""
    if not isinstance(network, Network):
        return None
    layer = int(rng.integers(len(network.genes.widths)))
    width = network.genes.widths[layer]
    strongest = np.argsort(network.unit_strength(layer))[_some_of(width, 0.4, rng) :]
    return network.keeping_units(layer, np.sort(strongest)) if len(strongest) else None


def add_connection(network: Model, rng: np.random.Generator) -> Model | None:
    """Restore most of an MLP's missing connections, at weight zero."""
    if not isinstance(network, MLP):
        return None
    if all(mask.all() for mask in network.masks):
        return None
    masks, share = [mask.copy() for mask in network.masks], rng.uniform(0.5, 1)
    for mask in masks:
        missing = rng.permutation(np.flatnonzero(~mask))
        mask.flat[missing[: ceil(share * len(missing))]] = True
    return replace(network, connected=tuple(masks))


def delete_connection(network: Model, rng: np.random.Generator) -> Model | None:
    """Cut the weakest connections into one hidden layer of an MLP. Biases stay."""
    if not isinstance(network, MLP):
        return None
    masks = [mask.copy() for mask in network.masks]
    index = rng.integers(len(masks) - 1)
    strength = np.abs(network.layers[index][:-1] if index else network.input_weights)
    present = np.flatnonzero(masks[index][:-1])
    if len(present) < 2:
        return None
    weakest = np.argsort(strength.ravel()[present])[: _some_of(len(present), 0.6, rng)]
    masks[index].flat[present[weakest]] = False
    layers = tuple(layer * mask for layer, mask in zip(network.layers, masks, strict=True))
    return replace(network, layers=layers, connected=tuple(masks))


def _some_of(count: int, largest_share: float, rng: np.random.Generator) -> int:
    return max(1, int(count * largest_share * rng.uniform(0.25, 1)))
