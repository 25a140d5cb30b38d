"""Ensembles whose members are estimators: our networks, trees, or any of scikit-learn's."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from evoens.baselines.base import Baseline, equal_weights
from evoens.baselines.single import MLPClassifier, MLPRegressor, RBFClassifier, RBFRegressor
from evoens.data.splits import make_splits
from evoens.ensemble.combiners import Combiner, find_combiner
from evoens.ensemble.greedy import greedy_weights
from evoens.ensemble.rules import Evidence, Rule, WeightedMean
from evoens.ensemble.voting import Vote
from evoens.inputs.dataset import Dataset
from evoens.members.scikit.adapter import Adapted, codes_of, fit_weighted, seeded
from evoens.members.scikit.labels import on_codes
from evoens.names import look_up
from evoens.targets.base import Truth

HELD_OUT_ONE_IN = 4
_KINDS = {  # (regressor, classifier)
    "mlp": (MLPRegressor, MLPClassifier),
    "rbf": (RBFRegressor, RBFClassifier),
    "tree": (DecisionTreeRegressor, DecisionTreeClassifier),
}


def to_estimator(spec: Any, classes: np.ndarray | None) -> Any:
    """The unfitted member that a value of `estimator=` stands for."""
    classify = classes is not None
    if isinstance(spec, str):
        return look_up("estimator", spec, _KINDS)[classify]()
    estimator = clone(spec)
    if not (is_classifier if classify else is_regressor)(estimator):
        raise ValueError(f"estimator must be a {'classifier' if classify else 'regressor'}.")
    return on_codes(estimator, classes)


def fit_member(template: Any, data: Dataset, rng: np.random.Generator) -> Adapted:
    """A seeded copy of `template`, fitted on the weighted rows."""
    estimator = fit_weighted(seeded(template, rng), data.X, data.y, data.weight, rng)
    return Adapted(estimator, None, codes_of(data.target))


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
                self.rule_ = Vote(equal) if name == "vote" else WeightedMean(equal)
            return
        everyone, seed = np.ones(len(data.y), bool), int(rng.integers(2**31))
        splits = make_splits(HELD_OUT_ONE_IN, None, data.y, None, everyone, self._classify, seed)
        train, test = splits[-1]
        self._grow(rows_of(data, train), rng)
        self.rule_ = self._fitted_rule(combiner, rows_of(data, test))

    def _fitted_rule(self, combiner: Combiner, data: Dataset) -> Rule:
        outputs = list(self._member_outputs(data.X))
        truth = Truth(data.y, data.weight / data.weight.sum(), data.target)
        scales = [truth.best_scale(each) for each in outputs]
        shares = equal_weights(len(outputs))
        if combiner.weighted:
            shares = greedy_weights(outputs, truth, scales)
        return combiner.fit(Evidence(outputs, np.array(scales), shares, truth, data.X))
