"""Gaussian radial basis function networks."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from evoens.inputs.dataset import Fold
from evoens.members.networks.genes import Genes
from evoens.members.networks.network import Network
from evoens.members.networks.pooling import pooled_centres
from evoens.stored import stored

BLIND = -2.0  # the log precision of a centre along an input that it has never seen
_ROWS_TO_POOL = 1024


@stored
@dataclass(frozen=True, eq=False)
class RBF(Network):
    """The layers are centres and log precisions, both (inputs, units), and the output layer.

    Unit k answers exp(-Σ_j (exp(log_gains[j] + log_precisions[j, k]) · (u_j - centres[j, k]))²).
    """

    radial = True

    @classmethod
    def initialise(cls, genes: Genes, fold: Fold, rng: np.random.Generator) -> Self:
        inputs, (n_units,) = genes.inputs(fold), genes.widths
        log_gains = inputs.starting_gains(genes.focus, fold) - np.float32(np.log(genes.spread))
        size = fold.data.least_rows
        rows = rng.permutation(fold.train)[: max(size * n_units, _ROWS_TO_POOL)]
        values = inputs.values(fold.data.X[rows])
        centres = pooled_centres(values, np.exp(log_gains), n_units, size, rng).T.copy()
        scales = 0.4 * rng.standard_normal(n_units, np.float32)
        output = np.zeros((n_units + 1, fold.data.goals.shape[1]), np.float32)
        output[-1] = fold.baseline
        return cls(genes, inputs, log_gains, (centres, np.tile(scales, (len(inputs), 1)), output))

    def inheriting(self, parent: Self) -> Self:
        centres, precisions, output = (layer.copy() for layer in self.layers)
        mine, theirs = self.inputs.shared_with(parent.inputs)
        kept = min(centres.shape[1], parent.layers[0].shape[1])
        log_gains = self.log_gains.copy()
        log_gains[mine] = parent.log_gains[theirs]
        precisions[:, :kept] = BLIND
        centres[mine, :kept] = parent.layers[0][theirs, :kept]
        precisions[mine, :kept] = parent.layers[1][theirs, :kept]
        output[:kept], output[-1] = parent.layers[2][:kept], parent.layers[2][-1]
        return replace(self, log_gains=log_gains, layers=(centres, precisions, output))

    def keeping_units(self, layer: int, units: np.ndarray) -> Self:
        centres, precisions, output = self.layers
        layers = (centres[:, units], precisions[:, units], output[np.append(units, -1)])
        return replace(self, layers=layers).with_genes(widths=(len(units),))

    def unit_strength(self, layer: int) -> np.ndarray:
        return np.linalg.norm(self.layers[2][:-1], axis=1)

    def paces(self) -> list[tuple[float, bool]]:
        return [(1.0, False), (2.0, False), (2.0, True)]

    @property
    def regularization(self) -> float:
        return float(np.square(self.layers[2][:-1]).sum(dtype=float))
