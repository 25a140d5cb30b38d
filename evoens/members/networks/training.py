"""The one trainer."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from math import ceil
from typing import cast

import numpy as np

from evoens.inputs.dataset import Dataset, Fold
from evoens.kernels import announcing_compilation
from evoens.kernels.descent import Examples, Optimiser, descend
from evoens.kernels.passes import aligned_ones, count_values
from evoens.kernels.products import ROW_BLOCK
from evoens.members.family import Check
from evoens.members.networks.genes import Genes
from evoens.members.networks.mlp import MLP
from evoens.members.networks.monotone import obeying, with_free_units
from evoens.members.networks.network import Network
from evoens.members.networks.rbf import RBF
from evoens.members.networks.ridge import fit_output_layer
from evoens.targets.values import SquaredError

NETWORKS: dict[str, type[Network]] = {"mlp": MLP, "rbf": RBF}
WARM_UP = 0.25  # the share of steps over which the learning rate rises
_WORK_PER_CALL = 1e9  # rows times weights between two calls of `check`: some 30 ms
_TABLE_SLACK = 4096


def _carry_on() -> None:
    pass


class Trainer:
    """AdamW on networks of one shape. They share batches, and `examples.penalty` couples them.

    The first network's genes set the batch size, the noise and the dropout. The optimiser's state
    lasts from one `run` to the next, also when the examples change.
    """

    def __init__(
        self, networks: Sequence[Network], rng: np.random.Generator, data: Dataset | None = None
    ) -> None:
        """With `data`, MLPs are held to its monotonic constraints."""
        for network in networks:
            network.check_shapes()
        signs = np.empty((len(networks), 0), np.float32)
        if data and data.monotone and not networks[0].radial:
            networks, own = zip(
                *(obeying(cast(MLP, n), data.directions) for n in networks), strict=True
            )
            signs = np.array(own)
        self._templates = list(networks)
        first, parameters = networks[0], [network.flatten() for network in networks]
        self.genes, self._wiring, self._n_weights = first.genes, first.wiring, first.n_dense_weights
        state = [aligned_ones(len(networks), len(parameters[0])) for _ in range(6)]
        state[0][:], state[1][:], state[2][:] = parameters, 0, 0
        factors = np.stack([network.training_factors() for network in networks], axis=1)
        state[3][:], state[4][:], state[5][:] = factors
        width = _padded(self.genes.batch_size)
        noise: np.ndarray = np.empty(0, np.float32)
        keep = noise
        if self.genes.noise:
            noise = _normal_table(len(first.columns) * width) * np.float32(self.genes.noise)
        if self.genes.dropout:
            dropout = np.float32(self.genes.dropout)
            keep = (_uniform_table(count_values(self._wiring.sizes) * width) >= dropout) / (
                1 - dropout
            )
        counters = np.array([rng.integers(2**63), 0, 0], np.uint64)
        gain_decay, order = np.float32(self.genes.gain_decay), np.empty(0, np.int32)
        self.state = Optimiser._make([*state, gain_decay, order, counters, noise, keep, signs])

    @property
    def networks(self) -> list[Network]:
        pairs = zip(self._templates, self.state.parameters, strict=True)
        return [template.unflatten(parameters) for template, parameters in pairs]

    def schedule(self, n_rows: int, epochs: float) -> np.ndarray:
        """A learning rate per step: a warm-up, then linear decay to zero."""
        n_steps = ceil(epochs * n_rows / min(self.genes.batch_size, n_rows))
        progress = (np.arange(n_steps, dtype=np.float32) + 0.5) / max(n_steps, 1)
        shape = np.minimum(progress / WARM_UP, (1 - progress) / (1 - WARM_UP))
        return shape * np.float32(self.genes.learning_rate)

    def run(
        self,
        examples: Examples,
        rows: np.ndarray,
        rates: np.ndarray,
        check: Check = _carry_on,
    ) -> None:
        """Take a step per rate on shuffled batches of `rows`. `check` may raise to stop."""
        state = self.state._replace(order=rows.astype(np.int32))
        state.counters[1] = 0
        batch_size = min(self.genes.batch_size, len(rows))
        width = _padded(batch_size)
        n_steps = ceil(_WORK_PER_CALL / (width * self._n_weights * len(self._templates)))
        for start in range(0, len(rates), n_steps):
            check()
            part = np.ascontiguousarray(rates[start : start + n_steps], np.float32)
            descend(state, self._wiring, examples, part, batch_size, width, self._n_weights)


def untrained(genes: Genes, fold: Fold, rng: np.random.Generator) -> Network:
    network = NETWORKS[genes.family].initialise(genes, fold, rng)
    if fold.data.monotone and isinstance(network, MLP):
        return with_free_units(network, fold.data.directions)
    return network


def train(
    genes: Genes,
    fold: Fold,
    rng: np.random.Generator,
    parent: Network | None = None,
    examples: Examples | None = None,
    check: Check = _carry_on,
) -> Network:
    """A network trained on the fold's training rows, starting from `parent`'s weights if given."""
    network, data = untrained(genes, fold, rng), fold.data
    if parent is not None:
        network = network.inheriting(parent)
    examples = examples or genes.examples(data)
    if genes.epochs or data.monotone:
        trainer = Trainer([network], rng, data)
        trainer.run(examples, fold.train, trainer.schedule(len(fold.train), genes.epochs), check)
        (network,) = trainer.networks
        if not len(fold.test) and isinstance(data.target, SquaredError):
            network = _straightened(network, examples, fold.train[:: len(fold.train) // 8192 + 1])
    return fit_output_layer(network, examples, fold, check) if network.radial else network


@cache
def toy_network() -> tuple[Network, Fold]:
    """Training it compiles the kernels, which should happen before any clock starts."""
    X = np.arange(8, dtype=np.float32)[:, None]
    fold = Fold.whole(Dataset(X, X[:, 0].copy(), SquaredError(), X[:, 0] * 0 + 1, np.zeros(1, int)))
    with announcing_compilation():
        network = train(Genes("rbf", (2,), epochs=1, focus=1), fold, np.random.default_rng(0))
        network.outputs(X, fold.test)
    return network, fold


def _straightened(network: Network, examples: Examples, rows: np.ndarray) -> Network:
    """With the best slope and offset on its training rows, for a twin that no other rows test."""
    outputs, root = network.outputs(examples.X, rows)[0], np.sqrt(examples.weight[rows])
    design, misses = np.c_[outputs, np.ones(len(rows))], examples.goals[rows, 0] - outputs
    slope, offset = np.linalg.lstsq(design * root[:, None], misses * root, rcond=1e-3)[0]
    last = network.layers[-1] * np.float32(max(1 + slope, 0))
    last[-1] += offset
    return replace(network, layers=(*network.layers[:-1], last))


def _padded(batch_size: int) -> int:
    return -(-batch_size // ROW_BLOCK) * ROW_BLOCK


@cache
def _tables() -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    return rng.standard_normal(65_521, np.float32), rng.random(65_521, np.float32)


def _normal_table(size: int) -> np.ndarray:
    return np.resize(_tables()[0], size + _TABLE_SLACK)


def _uniform_table(size: int) -> np.ndarray:
    return np.resize(_tables()[1], size + _TABLE_SLACK)
