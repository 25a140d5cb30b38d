"""A normalised RBF network that predicts what an ensemble gets wrong near its training rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from evoens.networks.genes import Genes
from evoens.networks.inputs import Inputs
from evoens.networks.kernels.passes import Wiring, aligned_ones
from evoens.networks.kernels.products import ROW_BLOCK
from evoens.networks.kernels.shepard import AXIS_BLOCK, Basis, interpolate
from evoens.networks.network import run_layers

CORRECTION = "correction"  # its name as a family and as an operator


@dataclass(frozen=True, eq=False)
class Lens:
    """The linear map from inputs to the axes along which distance is measured."""

    inputs: Inputs
    matrix: np.ndarray  # float32 (inputs + 1, axes), with the shift in its last row

    def __post_init__(self) -> None:
        if self.matrix.ndim != 2 or len(self.matrix) != len(self.inputs) + 1 or not self.n_axes:
            raise ValueError("A lens does not fit its inputs.")

    @property
    def n_axes(self) -> int:
        return self.matrix.shape[1]

    def scaled(self, factors: Any) -> Lens:
        return replace(self, matrix=(self.matrix * factors).astype(np.float32))

    @cached_property
    def _wiring(self) -> Wiring:
        return self.inputs.wiring(False, [self.n_axes])

    def project(self, X: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """(axes, rows) for the encoded X[rows]."""
        weights = np.ascontiguousarray(self.matrix, np.float32).ravel()
        return run_layers(X, rows, weights, self._wiring)


@dataclass(frozen=True, eq=False)
class Correction:
    """Its output is a mean of the residuals at the centres, weighted by closeness.

    For classes it is divided by the mean absolute residual. That makes it a vote from -1 to 1 on
    each logit, in which a centre counts as much as the ensemble doubted it.
    """

    genes: Genes
    lens: Lens
    centres: np.ndarray  # float32 (axes, centres): training rows, through the lens
    residuals: np.ndarray  # float32 (outputs, centres), times the row's weight
    weights: np.ndarray | None  # float32 (centres,): the rows' weights; None for classes
    floor: float  # the total closeness below which the output fades to zero

    regularization = 0.0  # its output weights are not trained

    def __post_init__(self) -> None:
        # Kernels check no bounds, and arrays may come from a file.
        n_centres = self.residuals.shape[-1]
        fitting = self.residuals.ndim == 2 and self.centres.shape == (self.lens.n_axes, n_centres)
        fitting &= self.weights is None or self.weights.shape == (n_centres,)
        if not (fitting and n_centres and self.floor > 0 and self.power in (2, 3, 4)):
            raise ValueError("The arrays of a correction do not fit together.")

    @property
    def power(self) -> int:
        return int(self.genes.settings["power"])

    @property
    def columns(self) -> np.ndarray:
        return self.lens.inputs.columns

    @cached_property
    def n_parameters(self) -> int:
        lens = np.count_nonzero(self.lens.matrix) + 2 * len(self.lens.inputs.cut_source)
        return int(lens) + self.centres.size + self.residuals.size

    @property
    def votes(self) -> np.ndarray:
        """(2 · outputs, centres): the residuals, then the masses that their sum is divided by."""
        masses = np.abs(self.residuals) if self.weights is None else self.weights
        return np.vstack([self.residuals, np.broadcast_to(masses, self.residuals.shape)])

    @cached_property
    def basis(self) -> Basis:
        """As the kernels take it. The padding has no mass."""
        n_axes, n_centres = self.centres.shape
        padded = n_axes + -n_axes % AXIS_BLOCK
        block = aligned_ones(padded + len(votes := self.votes), n_centres + -n_centres % ROW_BLOCK)
        block[:] = 0
        block[:n_axes, :n_centres], block[padded:, :n_centres] = self.centres, votes
        return Basis(block[:padded], block[padded:], self.power, np.float32(self.floor))

    def outputs(self, X: np.ndarray, rows: np.ndarray) -> np.ndarray:
        out = np.empty((len(self.residuals), len(rows)), np.float32)
        interpolate(out, self.lens.project(X, rows), self.basis)
        return out

    def with_genes(self, **changes: Any) -> Self:
        return replace(self, genes=replace(self.genes, **changes))
