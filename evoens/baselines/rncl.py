"""Regularised negative correlation learning: the evidence sets each member's weight penalty."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from evoens.baselines.base import Baseline, equal_weights, network_genes
from evoens.ensemble.ensemble import mean_outputs
from evoens.ensemble.rules import WeightedSum
from evoens.estimators.base import TableClassifier, TableRegressor
from evoens.inputs.dataset import Dataset, Fold
from evoens.kernels.passes import aligned_ones, backward, count_values, forward, gather
from evoens.kernels.products import ROW_BLOCK
from evoens.members.networks.mlp import MLP
from evoens.members.networks.network import Network
from evoens.members.networks.training import Trainer

MAX_ROWS, MAX_CELLS = 1024, 2**24  # of the Jacobian; the curvature of more rows is estimated
MAX_STEP = 4.0  # the factor by which one update may change α, as training stops short of a minimum


@dataclass(eq=False, repr=False)
class RNCL(Baseline):
    """Minimises the ensemble's loss plus Σ α_i/2 · ‖w_i‖², and re-estimates each α_i in between.

    Parameters
    ----------
    n_members : the number of MLPs
    hidden_units, batch_size, learning_rate : of each network; see `MLPClassifier`
    epochs : before each update of α, and after the last
    n_updates : how often α is re-estimated
    random_state : a seed

    Attributes
    ----------
    alphas_ : each member's α
    effective_parameters_ : each member's γ, the number of weights that the data determine
    """

    n_members: int = 10
    _: KW_ONLY
    hidden_units: Any = (16,)
    epochs: float | str = "auto"
    batch_size: int | str = "auto"
    learning_rate: float = 0.02
    n_updates: int = 6
    random_state: Any = 0

    def _learn(self, data: Dataset, rng: np.random.Generator) -> None:
        n_rows, n_members, fold = len(data.X), self.n_members, Fold.whole(data)
        fixed = dict[str, Any](gain_pace=0.0, weight_decay=0.0, learning_rate=self.learning_rate)
        sizes = (self.hidden_units, data.X.shape, self.epochs, self.batch_size)
        genes = network_genes("mlp", *sizes, **fixed)
        trainer = Trainer([MLP.initialise(genes, fold, own) for own in rng.spawn(n_members)], rng)
        examples, n_gains = genes.examples(data)._replace(penalty=data.weight), data.X.shape[1]
        rates = trainer.schedule(n_rows, genes.epochs / (2 if self.epochs == "auto" else 1))
        alphas = np.full(n_members, (0.3 if self._classify else 0.1) / n_members)
        for update in range(self.n_updates + 1):
            # At λ = 1 a member's gradient is n_members times its part in the ensemble's.
            trainer.state.l2[:, n_gains:] = n_members * alphas[:, None]
            trainer.run(examples, fold.train, rates)
            members = tuple(trainer.networks)
            if update == self.n_updates:
                break
            outputs = mean_outputs(members, data.X)
            gammas = effective_parameters(_loss_jacobian(members, outputs, data, rng), alphas)
            norms = np.square(trainer.state.parameters[:, n_gains:], dtype=float).sum(axis=1)
            error = None if self._classify else float(data.weight @ (outputs[0] - data.y) ** 2)
            proposed = updated_alphas(gammas, norms, error, n_rows)
            alphas = np.clip(proposed, alphas / MAX_STEP, alphas * MAX_STEP).clip(1e-7, 1e4)
        self.members_, self.rule_ = members, WeightedSum(equal_weights(n_members))
        self.alphas_, self.effective_parameters_ = alphas, gammas


def updated_alphas(
    gammas: np.ndarray, norms: np.ndarray, squared_error: float | None, n_rows: int
) -> np.ndarray:
    """α_i = γ_i σ² / ‖w_i‖², with σ² = Σe² / (N - Σγ). Cross-entropy has no σ² to estimate."""
    noise = 1.0 if squared_error is None else squared_error / max(n_rows - gammas.sum(), 1.0)
    return gammas * noise / np.maximum(norms, 1e-30)


def effective_parameters(jacobian: np.ndarray, alphas: np.ndarray) -> np.ndarray:
    """γ_i = n_i - α_i · trace_i((JᵀJ + A)⁻¹), for J as (members, weights, rows)."""
    scaled = (jacobian / np.sqrt(alphas)[:, None, None]).reshape(-1, jacobian.shape[2])
    if len(scaled) <= scaled.shape[1]:
        shares = 1 - np.linalg.inv(scaled @ scaled.T + np.eye(len(scaled))).diagonal()
    else:  # the same by Woodbury's identity, through the smaller matrix
        root = cholesky(scaled.T @ scaled + np.eye(scaled.shape[1]), lower=True)
        shares = np.square(solve_triangular(root, scaled.T, lower=True)).sum(axis=0)
    return shares.reshape(len(alphas), -1).sum(axis=1)


def weight_jacobian(
    network: Network, X: np.ndarray, rows: np.ndarray, directions: np.ndarray
) -> np.ndarray:
    """(weights, rows): the derivative of each row's directions · outputs, for a plain MLP."""
    wiring, weights = network.wiring, network.dense_weights
    batch = np.resize(rows, -(-len(rows) // ROW_BLOCK) * ROW_BLOCK).astype(np.int32)
    shape = count_values(wiring.sizes), len(batch)
    values, slopes, deltas = (aligned_ones(*shape) for _ in range(3))
    gather(values, X, batch, wiring.columns)
    forward(values, slopes, weights[:0], weights, wiring)
    deltas[-len(directions) :, : len(rows)] = directions
    scratch = np.empty(deltas.size, np.float32), np.arange(len(deltas), dtype=np.int32)
    backward(np.empty_like(weights), deltas, values, slopes, weights, wiring.sizes, *scratch)
    values[: len(network.log_gains)] *= np.exp(network.log_gains)[:, None]
    blocks, at = [], 0
    for n_in, n_out in (layer.shape for layer in network.layers):
        block = values[at : at + n_in, None] * deltas[at + n_in : at + n_in + n_out]
        blocks.append(block.reshape(n_in * n_out, -1)[:, : len(rows)])
        at += n_in
    return np.concatenate(blocks)


def _loss_jacobian(
    members: Sequence[Network], outputs: np.ndarray, data: Dataset, rng: np.random.Generator
) -> np.ndarray:
    """J such that JᵀJ is the Gauss-Newton curvature of the ensemble's loss, in expectation."""
    # Per row, a direction whose outer product is the loss's curvature in the outputs.
    directions = np.ones(outputs.shape)
    if data.target.n_classes:
        chances = data.target.predictions(outputs.astype(float)).T
        directions = np.sqrt(chances) * rng.choice([-1, 1], chances.shape)
        directions -= chances * directions.sum(axis=0)
        if data.target.n_classes == 2:
            directions = np.sqrt(chances.prod(axis=0, keepdims=True))
    directions *= np.sqrt(data.weight) / len(members)
    rows = np.arange(len(data.X))
    most = np.clip(MAX_CELLS // (len(members) * members[0].n_dense_weights), 64, MAX_ROWS)
    if len(rows) > most:  # rows are drawn by their curvature, and reweighted to make up for it
        curvature = np.square(directions).sum(axis=0) + 1e-30
        rows, counts = np.unique(
            rng.choice(rows, most, p=curvature / curvature.sum()), return_counts=True
        )
        directions[:, rows] *= np.sqrt(counts * curvature.sum() / (most * curvature[rows]))
    return np.stack([weight_jacobian(m, data.X, rows, directions[:, rows]) for m in members])


class RNCLClassifier(RNCL, TableClassifier):
    __doc__ = RNCL.__doc__


class RNCLRegressor(RNCL, TableRegressor):
    __doc__ = RNCL.__doc__
