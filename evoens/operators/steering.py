"""MemberGenes that let evolution move objectives other than error.

Selection alone cannot make networks fair or cheap when all were trained alike.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from evoens.inputs.dataset import Dataset
from evoens.members.genes import MemberGenes
from evoens.objectives.trial import Sensitivity


@dataclass(frozen=True)
class Steering:
    """Draws and mutates whichever of these genes the run's objectives can feel."""

    sensitivity: Sensitivity
    columns: np.ndarray  # the table columns that carry information
    class_shares: np.ndarray | None
    disparity: np.ndarray | None  # (groups, classes or 1): how far a group is above the average

    @classmethod
    def of(cls, sensitivity: Sensitivity, data: Dataset) -> Steering:
        class_shares = disparity = None
        if data.target.n_classes and sensitivity.decisions:
            class_shares = np.bincount(data.y, minlength=data.target.n_classes) / len(data.y)
        if data.target.n_classes and sensitivity.groups and data.context_group is not None:
            counts = np.zeros((data.context_group.max() + 1, data.target.n_classes))
            np.add.at(counts, (data.context_group, data.y), 1)
            gaps = counts / counts.sum(axis=1, keepdims=True) - counts.sum(axis=0) / counts.sum()
            disparity = gaps / max(np.ptp(gaps, axis=0).max(), 1e-9)
        elif sensitivity.groups and data.context_group is not None:
            # A network sees groups only through proxies, so shifts may have to overshoot.
            means = np.bincount(data.context_group, data.y) / np.bincount(data.context_group)
            disparity = 3 * (means - data.y.mean())[:, None] / max(np.ptp(means), 1e-9)
        return cls(sensitivity, np.unique(data.source), class_shares, disparity)

    @property
    def active(self) -> bool:
        return (
            self.sensitivity.columns or self.class_shares is not None or self.disparity is not None
        )

    @property
    def gene_names(self) -> tuple[str, ...]:
        return (
            "class_weights",
            "cost_shifts",
            *("excluded", "max_columns") * self.sensitivity.columns,
        )

    def draw(self, genes: MemberGenes, rng: np.random.Generator) -> MemberGenes:
        if self.sensitivity.columns:
            genes = self._mask(genes, len(self.columns) ** rng.uniform(0.2, 1), rng)
        if self.disparity is not None:
            return self._shift_costs(genes, rng.uniform(0.1, 0.7), rng)
        if self.class_shares is not None:
            return self._weigh_classes(genes, rng.uniform(-0.3, 1), rng)
        return genes

    def mutate(self, genes: MemberGenes, rng: np.random.Generator) -> MemberGenes:
        if self.sensitivity.columns:
            count = (genes.max_columns or len(self.columns)) * np.exp(rng.normal(-0.2, 0.4))
            genes = self._mask(genes, count, rng)
        if self.disparity is not None:
            genes = self._shift_costs(genes, rng.normal(0, 0.1), rng)
        if self.class_shares is not None and (self.disparity is None or rng.random() < 0.3):
            genes = self._weigh_classes(genes, rng.normal(0, 0.3), rng)
        return genes

    def _mask(self, genes: MemberGenes, count: float, rng: np.random.Generator) -> MemberGenes:
        """Keep the `count` most relevant columns; half of the time also ban or free a few.

        Where columns differ in cost, it may instead ban all that cost more than a random one.
        """
        genes = replace(genes, max_columns=int(np.clip(round(count), 1, len(self.columns))))
        costs = np.array(self.sensitivity.column_costs)
        if len(costs) and np.ptp(costs[self.columns]) and rng.random() < 0.5:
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

    def _weigh_classes(
        self, genes: MemberGenes, balance: float, rng: np.random.Generator
    ) -> MemberGenes:
        """`balance` 1 would give every class the same total weight."""
        shares = self.class_shares
        assert shares is not None
        weights = shares**-balance * np.exp(rng.normal(0, 0.3, len(shares)))
        weights *= genes.class_weights or 1
        weights = np.clip(weights / (weights @ shares), 0.01, 100)
        return replace(genes, class_weights=tuple(weights.tolist()))
