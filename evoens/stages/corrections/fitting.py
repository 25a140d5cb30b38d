"""Fits a correction to an ensemble's residuals on one fold's training rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from evoens.inputs.dataset import Fold
from evoens.inputs.ramps import Inputs
from evoens.kernels.passes import aligned_ones
from evoens.kernels.shepard import leave_one_out
from evoens.members.family import Check, Model
from evoens.members.networks.network import Network
from evoens.stages.corrections.correction import Correction, CorrectionGenes, Lens
from evoens.stages.corrections.pooling import pooled

_ROWS_PER_CENTRE = 8  # the centres are chosen among at most this many
_SAMPLE_ROWS, _NEIGHBOUR = 512, 8
_REACH = 10.0  # the squared distance at which a new lens puts that neighbour
_FLOOR = 3e-4  # at the start, as a share of that neighbour's closeness
_WIDEST = 300.0  # deviation along an axis; beyond it float32 would blur the nearest neighbours


def fit_correction(
    genes: CorrectionGenes,
    donor: Network,
    team: Sequence[Model],
    fold: Fold,
    _: object,
    rng: np.random.Generator,
    check: Check,
) -> Correction:
    """The mean of `team` stands for the ensemble. The lens starts from what `donor` learnt.

    The ensemble's own weights would not do: they are fitted to the labels of all folds.
    """
    data = fold.data
    rows = rng.permutation(fold.train)[: _ROWS_PER_CENTRE * genes.n_centres]
    sample = rows[:_SAMPLE_ROWS]
    outputs = np.zeros((data.goals.shape[1], len(rows)), np.float32)
    for member in team:
        check()
        outputs += member.outputs(data.X, rows) / np.float32(len(team))
    if data.target.n_classes:  # on its training rows an ensemble is surer than on new ones
        outputs *= np.float32(genes.sharpness)
    misses = data.target.slopes(outputs.T, data.goals[rows])[0].T
    kept, residuals = _centres(
        misses * data.weight[rows], genes.n_centres, data.target.n_classes > 0, rng
    )
    residuals[np.abs(residuals) < 1e-9] = 0  # times a small closeness, they would be denormal
    chosen = rows[kept]

    if data.monotone:  # the lens is blind to those columns
        bound = donor.inputs.per_input(data.directions) != 0
        donor = replace(donor, log_gains=np.where(bound, np.float32(-np.inf), donor.log_gains))
    choose = _hidden_lens if genes.axes == "hidden" else _column_lens
    lens = _in_focus(choose(donor, data.X, sample, genes.n_axes), data.X, chosen)
    floor = _FLOOR * (1 + _REACH) ** -genes.power
    weights = None if data.target.n_classes else data.weight[chosen]
    correction = Correction(genes, lens, lens.project(data.X, chosen), residuals, weights, floor)
    if genes.steps:
        *factors, floor_factor = _trained_factors(correction, rng, check).tolist()
        lens, floor = lens.scaled(factors), max(floor * floor_factor, 1e-20)
        centres = lens.project(data.X, chosen)
        correction = replace(correction, lens=lens, centres=centres, floor=floor)
    if data.least_rows == 1:
        return correction
    return pooled(correction, data, rows, outputs, misses, rng, check)


def _centres(
    residuals: np.ndarray, most: int, classify: bool, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the rows that become centres, and the residuals that they carry."""
    sizes = np.linalg.norm(residuals, axis=0) + np.float32(1e-30)
    if not classify or len(sizes) <= most:
        kept = np.argsort(-sizes, kind="stable")[:most]
        return kept, residuals[:, kept]
    # The largest alone would be a vote of the misclassified. In priority sampling, a small
    # residual that is drawn also stands for those that are not.
    priorities = sizes / (1 - rng.random(len(sizes), np.float32))
    order = np.argsort(-priorities, kind="stable")
    kept, threshold = order[:most], priorities[order[most]]
    return kept, residuals[:, kept] / sizes[kept] * np.maximum(sizes[kept], threshold)


def _hidden_lens(network: Network, X: np.ndarray, sample: np.ndarray, n_axes: int) -> Lens:
    """The principal axes of what an MLP's first layer sees."""
    weights = network.input_weights
    seen = Lens(network.inputs, np.pad(weights, ((0, 1), (0, 0)))).project(X, sample)
    mean = seen.mean(axis=1)
    seen -= mean[:, None]
    axes = np.linalg.eigh(seen @ seen.T)[1][:, ::-1][:, : min(n_axes, len(weights))]
    return Lens(network.inputs, np.vstack([weights, -mean]) @ axes)


def _column_lens(network: Network, X: np.ndarray, sample: np.ndarray, n_axes: int) -> Lens:
    """The columns that move a network most, directly or through its ramps."""
    inputs, n_columns = network.inputs, len(network.columns)
    variance = inputs.values(X[sample]).var(axis=0)
    effect = variance * np.square(network.input_weights).sum(axis=1)
    effect = effect[:n_columns] + np.bincount(inputs.cut_source, effect[n_columns:], n_columns)
    chosen = np.sort(np.argsort(-effect, kind="stable")[:n_axes])
    scales = effect[chosen] ** 0.25 / (np.sqrt(variance[chosen]) + 0.05)
    matrix = np.eye(len(chosen) + 1, len(chosen)) * scales
    return Lens(Inputs.plain(network.columns[chosen]), matrix.astype(np.float32))


def _in_focus(lens: Lens, X: np.ndarray, rows: np.ndarray) -> Lens:
    """Scaled so that a typical centre has a few others within reach."""
    centres = lens.project(X, rows).T
    distances = cdist(centres[:: len(rows) // 32 + 1], centres, "sqeuclidean")
    rank = min(_NEIGHBOUR, len(rows) - 1)
    typical = np.median(np.partition(distances, rank, axis=1)[:, rank])
    return lens.scaled(np.sqrt(_REACH / (typical + 1e-4 * distances.mean() / 2 + 1e-12)))


def _trained_factors(correction: Correction, rng: np.random.Generator, check: Check) -> np.ndarray:
    """Factors on the lens's axes and on the floor, found by Adam on their logs.

    They maximise the correlation between each centre's residual and what the other centres
    predict for it, as cascade correlation does for a new unit (Fahlman and Lebiere, 1990).
    """
    genes, start, n_steps = correction.genes, correction.basis, correction.genes.steps
    basis = start._replace(centres=aligned_ones(*start.centres.shape))
    highest = np.append(np.log(_WIDEST / (start.centres.std(axis=1) + 1e-6)), np.inf)
    logs, first, second = np.zeros((3, len(highest)))
    paces, fit, strength = np.append(np.ones(len(logs) - 1), 2), np.zeros(2), 0.3
    for step in range(1, n_steps + 1):
        check()
        np.multiply(start.centres, np.exp(logs[:-1, None], dtype=np.float32), out=basis.centres)
        basis = basis._replace(floor=np.float32(correction.floor * np.exp(logs[-1])))
        n_centres, slopes = correction.centres.shape[1], np.zeros(len(logs))
        left_out = rng.choice(n_centres, min(genes.batch_size, n_centres), replace=False)
        fit = 0.8 * fit + leave_one_out(slopes, left_out, strength, basis)
        # Held above zero, a lens that starts badly would just flatten until it predicts nothing.
        strength = float(np.clip(fit[0] / (fit[1] + 1e-30), -0.3, 1.5))
        first, second = 0.7 * first + 0.3 * slopes, 0.9 * second + 0.1 * slopes**2
        move = first / (1 - 0.7**step) / np.sqrt(second / (1 - 0.9**step) + 1e-30)
        rate = genes.learning_rate * (1 - (step - 1) / n_steps)
        logs = np.minimum(logs + rate * paces * move, highest)
    return np.exp(np.append(logs[: correction.lens.n_axes], logs[-1]))
