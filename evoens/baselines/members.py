"""Ensembles whose members are estimators: our networks, trees, or any of scikit-learn's."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.validation import has_fit_parameter

from evoens.baselines.base import Baseline, equal_weights
from evoens.baselines.single import MLPClassifier, MLPRegressor, RBFClassifier, RBFRegressor
from evoens.data.splits import make_splits
from evoens.ensemble.combiners import Combiner, Evidence, find_combiner
from evoens.ensemble.ensemble import Rule, WeightedMean
from evoens.ensemble.greedy import greedy_weights
from evoens.ensemble.voting import Vote
from evoens.names import look_up
from evoens.networks.dataset import Dataset
from evoens.networks.foreign import seeded
from evoens.networks.labels import on_codes
from evoens.networks.links import Truth, to_outputs
from evoens.pruning.predictors import Member

HELD_OUT_ONE_IN = 4
_KINDS = {  # (regressor, classifier)
    "mlp": (MLPRegressor, MLPClassifier),
    "rbf": (RBFRegressor, RBFClassifier),
    "tree": (DecisionTreeRegressor, DecisionTreeClassifier),
}


@dataclass(frozen=True, eq=False)
class FittedMember:
    """An estimator fitted on encoded rows and class codes, answering as a network does."""

    estimator: Any
    n_classes: int
    features: np.ndarray | None = None

    def outputs(self, X: np.ndarray, rows: np.ndarray) -> np.ndarray:
        classes = np.arange(self.n_classes) if self.n_classes else None
        predictions = Member(self.estimator, self.features, classes).outputs(X[rows])
        return to_outputs(predictions, self.n_classes > 0)


def to_estimator(spec: Any, classes: np.ndarray | None) -> Any:
    """The unfitted member that a value of `estimator=` stands for."""
    classify = classes is not None
    if isinstance(spec, str):
        return look_up("estimator", spec, _KINDS)[classify]()
    estimator = clone(spec)
    if not (is_classifier if classify else is_regressor)(estimator):
        raise ValueError(f"estimator must be a {'classifier' if classify else 'regressor'}.")
    return on_codes(estimator, classes)


def fit_member(template: Any, data: Dataset, rng: np.random.Generator) -> FittedMember:
    """A seeded copy of `template`, fitted on the weighted rows."""
    estimator, weight = seeded(template, rng), data.weight.astype(float)
    if has_fit_parameter(estimator, "sample_weight"):
        estimator.fit(data.X, data.y, sample_weight=weight)
    else:  # repeat the rows instead, with fractions rounded at random
        rows = np.repeat(np.arange(len(weight)), (weight + rng.random(len(weight))).astype(int))
        estimator.fit(data.X[rows], data.y[rows])
    return FittedMember(estimator, data.n_classes)


def rows_of(data: Dataset, rows: np.ndarray) -> Dataset:
    return replace(data, X=data.X[rows], y=data.y[rows], weight=data.weight[rows])


class CombinedEnsemble(Baseline):
    """Subclasses `_grow` the members. A combiner that learns does so on rows held out of that."""

    combiner: str | None

    def _grow(self, data: Dataset, rng: np.random.Generator) -> None:
        """Set `members_`, and `rule_` to the method's own rule."""
        raise NotImplementedError

    def _learn(self, data: Dataset, rng: np.random.Generator) -> None:
        name = self.combiner
        combiner = None if name is None else find_combiner(name, self._classify)
        if combiner is None or name in ("mean", "vote"):
            self._grow(data, rng)
            if name is not None:
                equal = equal_weights(len(self.members_))
                self.rule_ = Vote(equal) if name == "vote" else WeightedMean(equal, self._classify)
            return
        everyone, seed = np.ones(len(data.y), bool), int(rng.integers(2**31))
        splits = make_splits(HELD_OUT_ONE_IN, None, data.y, None, everyone, self._classify, seed)
        train, test = splits[-1]
        self._grow(rows_of(data, train), rng)
        self.rule_ = self._fitted_rule(combiner, rows_of(data, test))

    def _fitted_rule(self, combiner: Combiner, data: Dataset) -> Rule:
        outputs = list(self._member_outputs(data.X))
        truth = Truth(data.y, data.weight / data.weight.sum(), data.n_classes)
        scales, shares = [truth.best_scale(each) for each in outputs], equal_weights(len(outputs))
        if combiner.weighted:
            shares = greedy_weights(outputs, truth, scales)
        return combiner.fit(Evidence(outputs, np.array(scales), shares, truth, data.X))
