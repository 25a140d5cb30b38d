"""Holds an MLP to monotonic constraints, by the signs of its weights.

A hidden unit rises with every constrained input's direction, falls with them all, or reads none:
its polarity is 1, -1 or 0. A weight has the sign of its two ends' polarities, the output's is 1,
and the activation never falls. Rising units bend the output up, and falling ones bend it down.
"""

from dataclasses import replace

import numpy as np

from evoens.members.networks.mlp import MLP


def with_free_units(network: MLP, directions: np.ndarray) -> MLP:
    """An untrained network in which some units read no constrained input, and so keep any shape."""
    bound, layers = network.inputs.per_input(directions) != 0, list(network.layers)
    share = min(1 - bound.mean(), 0.4)
    for depth, layer in enumerate(layers[:-1]):
        free = np.diff(np.floor(np.arange(layer.shape[1] + 1) * share)) > 0
        layers[depth], bound = layer * ~np.outer(np.append(bound, False), free), ~free
    return replace(network, layers=tuple(layers))


def obeying(network: MLP, directions: np.ndarray) -> tuple[MLP, np.ndarray]:
    """The nearest network that obeys, and the signs that its flat parameters must keep.

    Polarities are read off the weights, so no operator needs to know of them.
    """
    polarity, layers, masks, signs = network.inputs.per_input(directions), [], [], []
    for layer, mask in zip(network.layers, network.masks, strict=True):
        source = np.append(polarity, np.float32(0))
        polarity = np.sign(source @ layer) if layer is not network.layers[-1] else np.ones(1)
        signs.append(np.outer(source, polarity).astype(np.float32))
        masks.append(mask & ~np.outer(source != 0, polarity == 0))
        layers.append(np.where(signs[-1], np.abs(layer) * signs[-1], layer) * masks[-1])
    held = replace(network, layers=tuple(layers), connected=tuple(masks)).with_genes(monotone=True)
    return held, np.concatenate([0 * network.log_gains, *signs], axis=None)
