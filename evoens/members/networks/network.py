"""What RBF and MLP networks have in common."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from math import prod
from typing import Any, ClassVar, Self

import numpy as np

from evoens.inputs.dataset import Fold
from evoens.inputs.ramps import Inputs
from evoens.kernels.descent import to_dense
from evoens.kernels.passes import LOWEST_EXPONENT, RISING_REACH, SMOOTH_REACH, Wiring, run_rows
from evoens.members.family import Model
from evoens.members.networks.genes import Genes
from evoens.onnx_graph import Encoded, Tensor


def run_layers(X: np.ndarray, rows: np.ndarray, weights: np.ndarray, wiring: Wiring) -> np.ndarray:
    """The last layer's values for the encoded X[rows], as (units, rows)."""
    if wiring.columns[-1] >= X.shape[1]:
        raise ValueError(f"The network reads more than the {X.shape[1]} encoded columns.")
    out = np.empty((wiring.sizes[-1], len(rows)), np.float32)
    run_rows(out, np.ascontiguousarray(X, np.float32), rows, weights, wiring)
    return out


@dataclass(frozen=True, eq=False)
class Network(Model):
    """An immutable network. Operators return a changed copy, which the trainer then finishes.

    The trainer makes the weights fit the genes: raise `genes.widths` and it adds units, change
    the input genes and it rewires the first layer.
    """

    genes: Genes
    inputs: Inputs
    log_gains: np.ndarray  # per input
    layers: tuple[np.ndarray, ...]  # float32; the last is (units + 1, outputs), bias last
    connected: tuple[np.ndarray, ...] | None = None  # a mask per layer; None: fully connected

    radial: ClassVar[bool]

    def __post_init__(self) -> None:
        for array in (self.log_gains, *self.layers, *(self.connected or ())):
            array.flags.writeable = False  # children share arrays with their parents

    @classmethod
    @abstractmethod
    def initialise(cls, genes: Genes, fold: Fold, rng: np.random.Generator) -> Self:
        """An untrained network."""

    @abstractmethod
    def inheriting(self, parent: Self) -> Self:
        """This untrained network with the parent's weights wherever both have them."""

    @abstractmethod
    def keeping_units(self, layer: int, units: np.ndarray) -> Self:
        """A copy with only these units in one hidden layer."""

    @abstractmethod
    def unit_strength(self, layer: int) -> np.ndarray:
        """A rough measure of how much each unit of a hidden layer matters."""

    @abstractmethod
    def paces(self) -> list[tuple[float, bool]]:
        """Per layer, the factor on the learning rate and whether weights are penalised."""

    @property
    @abstractmethod
    def regularization(self) -> float:
        """The squared norm of the weights."""

    @property
    def n_outputs(self) -> int:
        return self.layers[-1].shape[1]

    @property
    def columns(self) -> np.ndarray:
        """The encoded columns that the network reads."""
        return self.inputs.columns

    @property
    def input_weights(self) -> np.ndarray:
        """(inputs, first units), with the gains: weights, or for Gaussians the inverse widths."""
        first = np.exp(self.layers[1]) if self.radial else self.layers[0][:-1]
        return first * np.exp(self.log_gains)[:, None]

    @cached_property
    def n_parameters(self) -> int:
        masks = self.connected
        weights = sum(map(np.count_nonzero, masks) if masks else map(np.size, self.layers))
        return int(weights + np.count_nonzero(self.log_gains)) + 2 * len(self.inputs.cut_source)

    @cached_property
    def wiring(self) -> Wiring:
        widths = [layer.shape[1] for layer in self.layers[self.radial :]]
        return self.inputs.wiring(self.radial, widths, self.genes.monotone)

    @property
    def n_dense_weights(self) -> int:
        sizes = self.wiring.sizes
        return int((sizes[:-1] + 1) @ sizes[1:])

    @cached_property
    def dense_weights(self) -> np.ndarray:
        """The layers as the kernels run them, each (inputs + 1, outputs), end to end."""
        self.check_shapes()
        weights = np.empty(self.n_dense_weights, np.float32)
        to_dense(weights, self.flatten(), self.wiring)
        return weights

    def outputs(self, X: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Logits or standard scores for the encoded X[rows], as (outputs, rows)."""
        return run_layers(X, rows, self.dense_weights, self.wiring)

    def check_shapes(self) -> None:
        """Kernels check no bounds, and arrays may come from a plug-in or a file."""
        widths = [layer.shape[-1] for layer in self.layers]
        n_inputs = len(self.inputs)
        if self.radial:
            expected = [(n_inputs, widths[0])] * 2 + [(widths[0] + 1, widths[-1])]
        else:
            expected = [(a + 1, b) for a, b in zip([n_inputs, *widths], widths, strict=False)]
        for arrays in (self.layers, self.connected or self.layers):
            found = [array.shape for array in arrays]
            if found != expected or self.log_gains.shape != (n_inputs,) or min(widths) < 1:
                raise ValueError(f"A network's layers have the shapes {found}, not {expected}.")

    def flatten(self) -> np.ndarray:
        return np.concatenate([self.log_gains, *self.layers], axis=None, dtype=np.float32)

    def unflatten(self, parameters: np.ndarray) -> Self:
        """A copy that holds `parameters`, laid out as by `flatten`."""
        ends = accumulate(array.size for array in (self.log_gains, *self.layers))
        own = parameters.astype(np.float32)
        gains, *parts = (own[start:end] for start, end in pairwise([0, *ends]))
        layers = [part.reshape(old.shape) for part, old in zip(parts, self.layers, strict=True)]
        if self.connected:
            layers = [layer * mask for layer, mask in zip(layers, self.connected, strict=True)]
        return replace(self, log_gains=gains, layers=tuple(layers))

    def training_factors(self) -> np.ndarray:
        """(3, parameters): the factor on the learning rate, the weight decay and the L2 penalty."""
        genes = self.genes
        columns = [(genes.gain_pace, 0.0, 0.0)]
        columns += [(pace, on * genes.weight_decay, on * genes.l2) for pace, on in self.paces()]
        sizes = [len(self.log_gains), *(layer.size for layer in self.layers)]
        factors = np.repeat(np.array(columns, np.float32).T, sizes, axis=1)
        if self.connected:
            factors[0, sizes[0] :] *= np.concatenate(self.connected, axis=None)
        return factors

    def moved(self, position: np.ndarray) -> Self:
        return replace(self, inputs=self.inputs.moved(position))

    def to_stored(self) -> dict[str, Any]:
        """A deleted connection takes one bit, and gains that are all 1 take nothing."""
        state = self.__getstate__() | ({} if self.log_gains.any() else {"log_gains": None})
        if masks := self.connected:
            state["layers"] = tuple(
                layer[mask] for layer, mask in zip(self.layers, masks, strict=True)
            )
            state["connected"] = tuple((np.packbits(mask), mask.shape) for mask in masks)
        return state

    @classmethod
    def from_stored(
        cls, genes: Genes, inputs: Inputs, log_gains: Any, layers: Any, connected: Any
    ) -> Self:
        if connected and isinstance(connected[0], tuple):
            connected = tuple(
                np.unpackbits(bits)[: prod(shape)].reshape(shape) > 0 for bits, shape in connected
            )
            values, layers = layers, tuple(np.zeros(mask.shape, np.float32) for mask in connected)
            for layer, mask, own in zip(layers, connected, values, strict=True):
                layer[mask] = own
        log_gains = np.zeros(len(inputs), np.float32) if log_gains is None else log_gains
        network = cls(genes, inputs, log_gains, layers, connected)
        network.check_shapes()
        return network

    def export(self, encoded: Encoded) -> Tensor:
        values, weights = self.inputs.export(encoded), self.dense_weights
        if self.radial:
            values = values.beside(values * values)
        for depth, (n_in, n_out) in enumerate(pairwise(self.wiring.sizes)):
            if depth and self.radial:
                values = values.apply("Max", LOWEST_EXPONENT).apply("Exp")
            elif depth and self.genes.monotone:
                slope = (values * (0.5 / RISING_REACH) + 0.5).apply("Clip", 0, 1)
                values = values.apply("Max", slope * slope * RISING_REACH)
            elif depth:
                t = (values / SMOOTH_REACH).apply("Clip", -1, 1)
                values = values * (t * (t * t * -0.25 + 0.75) + 0.5)
            layer, weights = np.split(weights, [(n_in + 1) * n_out])
            values = values.affine(layer.reshape(n_in + 1, n_out))
        return values
