"""Multi-layer perceptrons with a connection mask."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from evoens.inputs.dataset import Fold
from evoens.members.networks.genes import Genes
from evoens.members.networks.network import Network
from evoens.stored import stored

FIRST_SCALE = 0.25


@stored
@dataclass(frozen=True, eq=False)
class MLP(Network):
    """Each layer is (inputs + 1, units), with the biases in its last row."""

    radial = False

    @classmethod
    def initialise(cls, genes: Genes, fold: Fold, rng: np.random.Generator) -> Self:
        inputs = genes.inputs(fold)
        sizes = [len(inputs), *genes.widths, fold.data.goals.shape[1]]
        layers = [rng.standard_normal((a + 1, b), np.float32) for a, b in pairwise(sizes)]
        # The first layer's weights are as small as the others', and the gains make up for it.
        layers[0] *= FIRST_SCALE
        for layer in layers[1:]:
            layer *= np.sqrt(1.5 / len(layer))
        layers[-1] *= 0.3
        layers[-1][-1] = fold.baseline
        log_gains = inputs.starting_gains(genes.focus, fold) - np.float32(np.log(FIRST_SCALE))
        return cls(genes, inputs, log_gains, tuple(layers))

    def inheriting(self, parent: Self) -> Self:
        layers = [layer.copy() for layer in self.layers]
        log_gains = self.log_gains.copy()
        masks = [np.ones(layer.shape, bool) for layer in layers]
        mine, theirs = self.inputs.shared_with(parent.inputs)
        log_gains[mine] = parent.log_gains[theirs]
        depth = min(len(layers), len(parent.layers))
        for index in range(depth if len(layers) == len(parent.layers) else depth - 1):
            old = parent.layers[index]
            kept = min(old.shape[1], layers[index].shape[1])
            mine, theirs = np.append(mine, -1), np.append(theirs, -1)  # with the bias
            layers[index][:, :kept] = 0  # new inputs and units start without effect
            layers[index][mine, :kept] = old[theirs, :kept]
            if parent.connected:
                masks[index][mine, :kept] = parent.connected[index][theirs, :kept]
            mine = theirs = np.arange(kept)
        connected = None if all(mask.all() for mask in masks) else tuple(masks)
        return replace(self, log_gains=log_gains, layers=tuple(layers), connected=connected)

    @property
    def masks(self) -> tuple[np.ndarray, ...]:
        """Per layer, which connections exist."""
        return self.connected or tuple(np.ones(layer.shape, bool) for layer in self.layers)

    def keeping_units(self, layer: int, units: np.ndarray) -> Self:
        def cut(arrays: tuple[np.ndarray, ...]) -> tuple[np.ndarray, ...]:
            into, out_of = arrays[layer][:, units], arrays[layer + 1][np.append(units, -1)]
            return (*arrays[:layer], into, out_of, *arrays[layer + 2 :])

        layers = cut(self.layers)
        smaller = replace(self, layers=layers, connected=self.connected and cut(self.connected))
        return smaller.with_genes(widths=tuple(array.shape[1] for array in layers[:-1]))

    def with_gains_folded(self) -> Self:
        """The same function, in fewer stored numbers."""
        first = np.vstack([self.input_weights, self.layers[0][-1]])
        return replace(self, log_gains=0 * self.log_gains, layers=(first, *self.layers[1:]))

    def with_gains_unfolded(self) -> Self:
        """The same function, with first weights of the size that training expects."""
        weights, counts = self.input_weights, self.masks[0][:-1].sum(axis=1)
        gains = np.sqrt(np.square(weights).sum(axis=1) / np.maximum(counts, 1)) / (2 * FIRST_SCALE)
        gains = np.where(gains > 1e-4, gains, 1).astype(np.float32)
        first = np.vstack([weights / gains[:, None], self.layers[0][-1]])
        return replace(self, log_gains=np.log(gains), layers=(first, *self.layers[1:]))

    def unit_strength(self, layer: int) -> np.ndarray:
        into = self.layers[layer][:-1] if layer else self.input_weights
        out_of = self.layers[layer + 1][:-1]
        return np.linalg.norm(into, axis=0) * np.linalg.norm(out_of, axis=1)

    def paces(self) -> list[tuple[float, bool]]:
        return [(0.7, True)] + [(1.0, True)] * (len(self.layers) - 1)

    @property
    def regularization(self) -> float:
        return float(sum(np.square(layer[:-1]).sum(dtype=float) for layer in self.layers))
