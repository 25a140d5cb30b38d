"""A normalised RBF network that predicts what an ensemble gets wrong near its training rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from evoens.inputs.ramps import Inputs
from evoens.kernels.passes import Wiring, aligned_ones
from evoens.kernels.products import ROW_BLOCK
from evoens.kernels.shepard import AXIS_BLOCK, FARTHEST, Basis, interpolate
from evoens.members.family import Model
from evoens.members.networks.network import run_layers
from evoens.onnx_graph import Encoded, Tensor, total
from evoens.stored import stored

_CENTRES_AT_ONCE = 512  # an ONNX runtime holds rows times this many distances


@stored
@dataclass(frozen=True)
class CorrectionGenes:
    axes: str  # where the lens comes from: "hidden" or "columns"
    n_axes: int
    power: int
    sharpness: float  # a factor on the ensemble's logits
    steps: int  # of training the lens
    n_centres: int = 4096
    batch_size: int = 128
    learning_rate: float = 0.6


@stored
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


@stored
@dataclass(frozen=True, eq=False)
class Correction(Model):
    """Its output is a mean of the residuals at the centres, weighted by closeness.

    For classes it is divided by the mean absolute residual. That makes it a vote from -1 to 1 on
    each logit, in which a centre counts as much as the ensemble missed it.
    """

    genes: CorrectionGenes
    lens: Lens
    centres: np.ndarray  # float32 (axes, centres): pools of training rows, through the lens
    residuals: np.ndarray  # float32 (outputs, centres), times the row's weight
    weights: np.ndarray | None  # float32 (centres,): the rows' weights; None for classes
    floor: float  # the total closeness below which the output fades to zero

    regularization = 0.0  # its output weights are not trained

    def __post_init__(self) -> None:
        # Kernels check no bounds, and arrays may come from a file.
        n_centres = self.residuals.shape[-1]
        fitting = self.residuals.ndim == 2 and self.centres.shape == (self.lens.n_axes, n_centres)
        fitting &= self.weights is None or self.weights.shape == (n_centres,)
        if not (fitting and n_centres and self.floor > 0 and self.genes.power in (2, 3, 4)):
            raise ValueError("The arrays of a correction do not fit together.")

    @property
    def columns(self) -> np.ndarray:
        return self.lens.inputs.columns

    @cached_property
    def n_parameters(self) -> int:
        lens = np.count_nonzero(self.lens.matrix) + 2 * len(self.lens.inputs.cut_source)
        weights = 0 if self.weights is None else self.weights.size
        return int(lens) + self.centres.size + self.residuals.size + weights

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
        return Basis(block[:padded], block[padded:], self.genes.power, np.float32(self.floor))

    def outputs(self, X: np.ndarray, rows: np.ndarray) -> np.ndarray:
        out = np.empty((len(self.residuals), len(rows)), np.float32)
        interpolate(out, self.lens.project(X, rows), self.basis)
        return out

    def moved(self, position: np.ndarray) -> Self:
        return replace(self, lens=replace(self.lens, inputs=self.lens.inputs.moved(position)))

    def export(self, encoded: Encoded) -> Tensor:
        """Squared distances become a product, which takes float64 to keep near neighbours."""
        points = self.lens.inputs.export(encoded).affine(self.lens.matrix).cast(np.float64)
        lengths = points.apply("ReduceSumSquare", axes=[1]) + 1
        votes, parts = self.votes.T, []
        for start in range(0, len(votes), _CENTRES_AT_ONCE):
            block = slice(start, start + _CENTRES_AT_ONCE)
            centres = points.graph.constant(self.centres[:, block]).cast(np.float64)
            squares = np.square(self.centres[:, block], dtype=np.float64).sum(axis=0)
            far = (points.apply("Gemm", centres, squares, alpha=-2.0) + lengths).cast(np.float32)
            closeness = inverse = far.apply("Min", FARTHEST).apply("Reciprocal")
            for _ in range(self.genes.power - 1):
                closeness *= inverse
            parts.append(closeness.apply("MatMul", votes[block]))
        above, below = np.split(np.arange(votes.shape[1]), [len(self.residuals)])
        sums = total(parts)
        return sums.take(above) / (sums.take(below) + self.floor)
