"""Genes that let evolution move objectives other than error.

Selection alone cannot make networks fair or cheap when all were trained alike.
"""

from dataclasses import dataclass, replace

import numpy as np

from evoens.inputs.dataset import Dataset
from evoens.members.genes import MemberGenes
from evoens.objectives.scorer import Scorer


@dataclass(frozen=True)
class Steering:
    """Draws and mutates whichever of these genes the run's objectives can feel."""

    columns: np.ndarray  # the table columns that carry information
    prices: np.ndarray | None = None  # of all table columns
    baseline: np.ndarray | None = None  # the logits of the class shares
    disparity: np.ndarray | None = None  # (groups, classes or 1): a group above the average
    tilting: float = 1.0  # how often cost shifts are drawn

    @classmethod
    def of(cls, scorer: Scorer, data: Dataset) -> Steering:
        # A constraint on decisions is left to the ensemble's rule.
        named = {*scorer.objectives, *scorer.constrained} - {"error", scorer.judge}
        readings = [
            scorer.readings[n] for n in named - ({*scorer.constrained} & {*scorer.deciding})
        ]
        baseline = disparity = None
        if any(each.decisions for each in readings):
            baseline = data.target.baseline(data.goals.mean(axis=0))
        if data.context_group is not None and any(each.context for each in readings):
            disparity = _disparity(data, data.context_group)
        tilting = 1.0 if any(each.context and not each.decisions for each in readings) else 0.4
        return cls(np.unique(data.source), scorer.column_prices, baseline, disparity, tilting)

    @property
    def active(self) -> bool:
        return any(each is not None for each in (self.prices, self.baseline, self.disparity))

    @property
    def gene_names(self) -> tuple[str, ...]:
        return ("leaning", "cost_shifts", *("excluded", "max_columns") * (self.prices is not None))

    def draw(self, genes: MemberGenes, rng: np.random.Generator) -> MemberGenes:
        if self.prices is not None:
            genes = self._mask(genes, len(self.columns) ** rng.uniform(0.2, 1), rng)
        if self.disparity is not None:
            tilted = rng.random() < self.tilting
            return self._shift_costs(genes, rng.uniform(0.1, 0.7), rng) if tilted else genes
        return genes if self.baseline is None else self._lean(genes, rng.uniform(-0.3, 1), rng)

    def mutate(self, genes: MemberGenes, rng: np.random.Generator) -> MemberGenes:
        if self.prices is not None:
            count = (genes.max_columns or len(self.columns)) * np.exp(rng.normal(-0.2, 0.4))
            genes = self._mask(genes, count, rng)
        if self.disparity is not None:
            genes = self._shift_costs(genes, rng.normal(0, 0.1), rng)
        if self.baseline is not None and (self.disparity is None or rng.random() < 0.3):
            genes = self._lean(genes, rng.normal(0, 0.3), rng)
        return genes

    def _mask(self, genes: MemberGenes, count: float, rng: np.random.Generator) -> MemberGenes:
        """Keep the `count` most relevant columns; half of the time also ban or free a few.

        Where columns differ in cost, it may instead ban all that cost more than a random one.
        """
        genes = replace(genes, max_columns=int(np.clip(round(count), 1, len(self.columns))))
        costs = np.asarray(self.prices)
        if np.ptp(costs[self.columns]) and rng.random() < 0.5:
            dearer = np.flatnonzero(costs > costs[rng.choice(self.columns)])
            return replace(genes, excluded=tuple(dearer.tolist()))
        n_toggled = 1 + rng.binomial(len(self.columns) - 1, 0.15)
        excluded = np.setxor1d(genes.excluded, rng.choice(self.columns, n_toggled, replace=False))
        if rng.random() < 0.5 or len(excluded) == len(self.columns):
            return genes
        return replace(genes, excluded=tuple(excluded.astype(int).tolist()))

    def _shift_costs(
        self, genes: MemberGenes, strength: float, rng: np.random.Generator
    ) -> MemberGenes:
        """Reward each class in the groups where it is rare."""
        assert self.disparity is not None
        step = -strength * self.disparity + rng.normal(0, 0.02, self.disparity.shape)
        limit = 1 if self.disparity.shape[1] > 1 else 5  # rewards, or standard scores
        shifts = np.clip(step + (genes.cost_shifts or 0), -limit, limit)
        return replace(genes, cost_shifts=tuple(map(tuple, shifts.tolist())))

    def _lean(self, genes: MemberGenes, balance: float, rng: np.random.Generator) -> MemberGenes:
        """`balance` 1 would decide as if all classes were equally common."""
        step = -balance * np.asarray(self.baseline)
        leaning = step + rng.normal(0, 0.4, len(step)) + (genes.leaning or 0)
        return replace(genes, leaning=tuple(leaning.clip(-5, 5).tolist()))


def _disparity(data: Dataset, groups: np.ndarray) -> np.ndarray:
    if not data.target.n_classes:  # a network sees groups through proxies, so shifts overshoot
        means = np.bincount(groups, data.y) / np.bincount(groups)
        return 3 * (means - data.y.mean())[:, None] / max(np.ptp(means), 1e-9)
    counts = np.zeros((groups.max() + 1, data.target.n_classes))
    np.add.at(counts, (groups, data.y), 1)
    gaps = counts / counts.sum(axis=1, keepdims=True) - counts.sum(axis=0) / counts.sum()
    return gaps / max(np.ptp(gaps, axis=0).max(), 1e-9)
