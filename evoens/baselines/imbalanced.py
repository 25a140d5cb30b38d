"""Resampling, cost-sensitive training and SMOTEBoost.

All resampling happens inside `fit`, so under cross-validation it touches training folds only.
"""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
from sklearn.neighbors import NearestNeighbors
from sklearn.utils._param_validation import StrOptions

from evoens.baselines.base import CONSTRAINTS, Baseline, equal_weights
from evoens.baselines.boosting import Boosting
from evoens.baselines.members import fit_member, rows_of, to_estimator
from evoens.ensemble.rules import Rule, WeightedMean, WeightedSum
from evoens.ensemble.voting import vote_weight
from evoens.estimators.base import TableClassifier
from evoens.inputs.dataset import Dataset
from evoens.names import unknown_name

SMOTE_NEIGHBOURS, SMOTE_CELLS = 5, 2**23


@dataclass(eq=False, repr=False)
class RebalancedClassifier(Baseline, TableClassifier):
    """One classifier, fitted as if the classes were equally common.

    Its probabilities describe that balanced world, so they overstate the rare classes.

    Parameters
    ----------
    estimator : "mlp", "rbf", "tree", or a classifier to copy
    method : "cost" weighs the rows, "over" repeats rare ones, "under" drops common ones, and
        "smote" adds points between neighbouring rare ones
    costs : for "cost", the price of missing each label (1 if left out); None balances the classes
    random_state : a seed
    """

    _parameter_constraints = CONSTRAINTS | {
        "method": [StrOptions({"cost", "over", "under", "smote"})]
    }

    estimator: Any = "mlp"
    method: str = "cost"
    _: KW_ONLY
    costs: dict[Any, float] | None = None
    random_state: Any = 0

    def _learn(self, data: Dataset, rng: np.random.Generator) -> None:
        if self.costs is not None and self.method != "cost":
            raise ValueError(f"costs apply to method='cost', not to {self.method!r}.")
        template = to_estimator(self.estimator, self.classes_)
        sizes = np.bincount(data.y)
        if self.method == "cost":
            weight = data.weight * self._class_costs(data)[data.y]
            data = replace(data, weight=weight / weight.mean())
        elif self.method == "under":
            by_class = (np.flatnonzero(data.y == code) for code in range(len(sizes)))
            kept = [rng.permutation(rows)[: sizes[sizes > 0].min()] for rows in by_class]
            data = rows_of(data, np.concatenate(kept))
        else:
            data = oversampled(data, np.full_like(sizes, sizes.max()), self.method == "smote", rng)
        self.members_ = (fit_member(template, data, rng),)
        self.rule_ = WeightedSum(equal_weights(1))

    def _class_costs(self, data: Dataset) -> np.ndarray:
        if self.costs is None:
            return 1 / np.bincount(data.y, data.weight)
        labels = self.classes_.tolist()
        for label, cost in self.costs.items():
            if label not in labels:
                raise unknown_name("class", label, map(repr, labels))
            if not 0 < cost < np.inf:
                raise ValueError(f"The cost of {label!r} must be positive and finite, not {cost}.")
        return np.array([self.costs.get(label, 1.0) for label in labels])


@dataclass(eq=False, repr=False)
class SMOTEBoostClassifier(Boosting):
    """AdaBoost.M2 in which each member also sees fresh synthetic rows of the rare classes.

    `oversampling` is the number of synthetic rows per real one; no class outgrows the largest.
    The other parameters are those of `AdaBoostClassifier`.
    """

    _: KW_ONLY
    oversampling: float = 2.0

    def _first_state(self, data: Dataset) -> np.ndarray:
        """(rows, classes): a weight for each way to mislabel each row."""
        return 1 - np.eye(data.target.n_classes)[data.y]

    def _emphasis(self, state: np.ndarray) -> np.ndarray:
        return state.sum(axis=1)

    def _lessons(self, data: Dataset, rng: np.random.Generator) -> Iterator[Dataset]:
        sizes, n_rows = np.bincount(data.y), len(data.y)
        added = np.minimum(sizes * self.oversampling, sizes.max() - sizes).astype(int)
        # Finding neighbours takes longest, so one search serves as many rounds as memory allows.
        n_rounds = np.clip(SMOTE_CELLS // (added.sum() * data.X.shape[1] + 1), 1, self.n_members)
        while True:
            pool = oversampled(data, sizes + n_rounds * added, True, rng)
            for turn in range(n_rounds):
                yield rows_of(pool, np.r_[:n_rows, n_rows + turn : len(pool.y) : n_rounds])

    def _judge(
        self, outputs: np.ndarray, data: Dataset, chances: np.ndarray, state: np.ndarray
    ) -> tuple[Any, np.ndarray]:
        beliefs = self._target.predictions(outputs.astype(float))
        losses = (1 - beliefs[np.arange(len(beliefs)), data.y, None] + beliefs) / 2
        pseudo_loss = np.average(losses, weights=state * data.weight[:, None])
        vote = vote_weight(pseudo_loss)
        if not 0 < pseudo_loss < 0.5:
            return vote, self._first_state(data)
        state = state * np.exp(vote * (losses - 1))
        return vote, state / state.mean()

    def _rule(self, votes: np.ndarray) -> Rule:
        return WeightedMean((votes / votes.sum()).astype(np.float32))


def oversampled(
    data: Dataset,
    sizes: np.ndarray,
    smote: bool,
    rng: np.random.Generator,
) -> Dataset:
    """The rows, then new ones up to `sizes` per class, at their class's mean weight."""
    parts, present = [(data.X, data.y, data.weight)], np.bincount(data.y)
    for code in np.flatnonzero(sizes > present):
        own, count = data.X[data.y == code], sizes[code] - present[code]
        X = own[drawn := rng.integers(len(own), size=count)]
        if smote and len(own) > 1:  # a lone row has no neighbour, and is repeated
            search = NearestNeighbors(n_neighbors=min(SMOTE_NEIGHBOURS, len(own) - 1)).fit(own)
            nearest = search.kneighbors(return_distance=False)
            towards = own[nearest[drawn, rng.integers(nearest.shape[1], size=count)]]
            X += rng.random((count, 1), np.float32) * (towards - X)
        weight = data.weight[data.y == code].mean()
        parts.append((X, np.full(count, code, data.y.dtype), np.full(count, weight)))
    X, y, weights = map(np.concatenate, zip(*parts, strict=True))
    return replace(data, X=X, y=y, weight=weights)
