"""Gradient-boosted trees as a member.

scikit-learn's booster grows a tree per class and steps through nodes in Python, so it neither
shares cores with other tasks nor scales with classes. It also takes no soft targets.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from evoens.inputs.dataset import Fold
from evoens.kernels.descent import Examples
from evoens.kernels.trees import NO_CUT, add_trees, choose_cuts, fit_leaves
from evoens.members.family import Check, Model
from evoens.members.genes import MemberGenes
from evoens.stored import stored

HELD_OUT = 0.12  # of the training rows, to tell when to stop
UNSPLIT = np.finfo(np.float32).max
_ROUNDS_PER_LOOK = 8
_SKETCH = 3  # many outputs choose cuts on this many random projections of the gradient


@stored
@dataclass(frozen=True, kw_only=True)
class BoostingGenes(MemberGenes):
    learning_rate: float
    rounds: int
    depth: int
    symmetric: bool
    bins: int
    l2: float
    row_share: float
    columns_per_level: int
    focus: float  # how much more often the relevant columns are offered


@stored
@dataclass(frozen=True, eq=False)
class BoostedTrees(Model):
    genes: BoostingGenes
    baseline: np.ndarray  # float32 (outputs,)
    split_columns: np.ndarray  # int32 (trees, leaves), in the kernels' heap order
    cuts: np.ndarray  # float32 (trees, leaves); UNSPLIT where all rows go left
    leaves: np.ndarray  # float32 (trees, leaves, outputs)

    def __post_init__(self) -> None:
        # Kernels check no bounds, and arrays may come from a file.
        shape, n_leaves = self.leaves.shape, self.leaves.shape[1]
        fitting = self.split_columns.shape == self.cuts.shape == shape[:2]
        fitting &= self.baseline.shape == shape[2:] and self.split_columns.dtype == np.int32
        if not (fitting and n_leaves.bit_count() == 1 and self.split_columns.min() >= 0):
            raise ValueError("The arrays of boosted trees do not fit together.")

    @cached_property
    def columns(self) -> np.ndarray:
        return np.unique(self.split_columns)

    @cached_property
    def n_parameters(self) -> int:
        """A column and a cut per split, and a value per leaf and output."""
        n_splits = int(np.count_nonzero(self.cuts < UNSPLIT))
        n_outputs = len(self.baseline)
        return 2 * n_splits + (n_splits + len(self.cuts) + 1) * n_outputs

    @cached_property
    def regularization(self) -> float:
        return float(np.square(self.leaves).sum())

    def moved(self, position: np.ndarray) -> Self:
        return replace(self, split_columns=position[self.split_columns])

    def outputs(self, X: np.ndarray, rows: np.ndarray) -> np.ndarray:
        if self.columns[-1] >= X.shape[1]:
            raise ValueError(f"The trees read more than the {X.shape[1]} encoded columns.")
        outputs = np.tile(self.baseline, (len(rows), 1))
        add_trees(outputs, X, rows, self.split_columns, self.cuts, self.leaves)
        return np.ascontiguousarray(outputs.T)


class Booster:
    """Chooses trees while some rows are held out, then fits their leaves again on all rows."""

    def __init__(
        self,
        genes: BoostingGenes,
        fold: Fold,
        examples: Examples,
        rng: np.random.Generator,
        check: Check,
    ) -> None:
        self.check = check
        self.genes, self.target, self.rng = genes, fold.data.target, rng
        self.rows = rows = rng.permutation(fold.train)
        self.goals, self.weight = examples.goals[rows], examples.weight[rows]
        self.baseline = fold.baseline.astype(np.float32)
        self.columns = genes.columns(fold)
        bins = fold.data.bins(self.columns)
        self.n_codes, self.edges = bins.counts, bins.edges
        self.codes = np.empty((len(self.columns), len(rows)), np.uint8)
        for place, column in enumerate(self.columns):
            check()
            edges = self.edges[place, : self.n_codes[place] - 1]
            self.codes[place] = np.searchsorted(edges, fold.data.X[rows, column])
        # Relevance is measured on the labels, and says nothing of what cost shifts reward.
        floor = 0.1 if genes.cost_shifts else 1e-3
        self.odds = (fold.survey.relevance[self.columns] + floor) ** genes.focus
        self.shifts = np.ceil(np.log2(np.maximum(self.n_codes / self.genes.bins, 1)))
        self.l2, self.rate = np.float32(self.genes.l2), np.float32(genes.learning_rate)
        self.stepping = self.l2, self.rate, fold.data.least_rows

    def fit(self) -> BoostedTrees:
        shape = (self.genes.rounds, 2**self.genes.depth)
        trees = np.zeros((shape[0], 2, shape[1]), np.int32)
        trees[:, 1] = NO_CUT
        leaves = np.zeros((*shape, len(self.baseline)), np.float32)
        n_trees = self._grow(trees, leaves)
        trees, leaves = trees[:n_trees], leaves[:n_trees].copy()
        outputs = np.tile(self.baseline, (len(self.rows), 1))
        for tree, values in zip(trees, leaves, strict=True):
            self.check()
            slopes = self._slopes(outputs, self.weight)
            fit_leaves(values, outputs, tree, self.codes, *slopes, *self.stepping)
        place, code = trees[:, 0], trees[:, 1]
        cuts = np.where(code == NO_CUT, UNSPLIT, self.edges[place, code % NO_CUT])
        # Nodes without a cut name a column that is read anyway.
        place = np.where(code == NO_CUT, place[code < NO_CUT].max(initial=0), place)
        return BoostedTrees(self.genes, self.baseline, self.columns[place], cuts, leaves)

    def _grow(self, trees: np.ndarray, leaves: np.ndarray) -> int:
        """Fill in trees until the held-out loss stops falling; the number worth keeping."""
        n_held, weight = int(HELD_OUT * len(self.rows)), self.weight.copy()
        watching = n_held >= 10
        weight[: n_held * watching] = 0
        outputs = np.tile(self.baseline, (len(weight), 1))
        least, best, symmetric = np.inf, len(trees), bool(self.genes.symmetric)
        for count, (tree, values) in enumerate(zip(trees, leaves, strict=True), 1):
            self.check()
            gradient, curvature = self._slopes(outputs, weight)
            if (turn := (count - 1) % _ROUNDS_PER_LOOK) == 0:
                offers = self._offers()
            sample, moments = self._sample(gradient, curvature)
            choose_cuts(tree, self.codes, sample, moments, offers[turn], symmetric, self.l2)
            fit_leaves(values, outputs, tree, self.codes, gradient, curvature, *self.stepping)
            if watching and count % _ROUNDS_PER_LOOK == 0:
                # The margin errs towards more trees: the held-out rows are few and noisy.
                losses = self.target.soft_losses(outputs[:n_held], self.goals[:n_held])
                loss = float(self.weight[:n_held] @ losses)
                if loss <= least * (1 + 0.1 / n_held**0.5):
                    least, best = min(least, loss), count
                elif count > 1.2 * best + 3 / self.rate:
                    break
        return best

    def _slopes(self, outputs: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gradient, curvature = self.target.slopes(outputs, self.goals)
        return gradient * weight[:, None], curvature * weight[:, None]

    def _sample(self, gradient: np.ndarray, curvature: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows drawn by the size of their gradient, and their moments, weighted to undo that."""
        n_outputs = gradient.shape[1]
        mass = np.einsum("rk->r", curvature)
        size = np.sqrt(np.einsum("rk,rk->r", gradient, gradient))
        size += (mass > 0) * size.mean() + np.float32(1e-30)
        chance = np.minimum(size * np.float32(self.genes.row_share / size.mean()), 1)
        rows = np.flatnonzero(self.rng.random(len(size), np.float32) < chance)
        gradient = gradient.take(rows, axis=0)
        if n_outputs > 1:
            gradient = gradient @ self.rng.standard_normal((n_outputs, _SKETCH), np.float32)
        moments = np.vstack([mass[rows], gradient.T]) / chance[rows]
        return rows.astype(np.uint32), np.ascontiguousarray(moments)

    def _offers(self) -> np.ndarray:
        """For some rounds, the columns that each level may cut, the relevant ones more often."""
        shape = (_ROUNDS_PER_LOOK, self.genes.depth, len(self.columns))
        waits = self.rng.exponential(size=shape) / self.odds
        chosen = np.argsort(waits)[..., : self.genes.columns_per_level]
        shifts = self.shifts.astype(np.int64)[chosen]
        return np.stack([chosen, self.n_codes[chosen], shifts, self.rng.integers(2**shifts)], -1)
