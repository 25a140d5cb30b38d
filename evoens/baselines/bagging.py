"""Bagging, random subspaces and random forests: scikit-learn's, on any table."""

from dataclasses import KW_ONLY, dataclass
from math import isqrt
from typing import Any

import numpy as np
from joblib import parallel_config
from sklearn import ensemble
from sklearn.tree import BaseDecisionTree

from evoens.baselines.base import equal_weights
from evoens.baselines.members import CombinedEnsemble, to_estimator
from evoens.baselines.single import SingleNetwork
from evoens.ensemble.rules import WeightedMean
from evoens.estimators.base import TableClassifier, TableRegressor
from evoens.inputs.dataset import Dataset
from evoens.members.scikit.adapter import Adapted, codes_of


class IndependentMembers(CombinedEnsemble):
    """Fits a scikit-learn ensemble on the encoded rows, and keeps its members."""

    n_members: int
    n_jobs: int | None

    def _unfitted(self, n_columns: int) -> Any:
        raise NotImplementedError

    def _grow(self, data: Dataset, rng: np.random.Generator) -> None:
        seed, n_columns = int(rng.integers(2**31)), data.X.shape[1]
        model = self._unfitted(n_columns)
        # Other estimators, such as libsvm's, may share one generator among threads.
        threads = (
            self.n_jobs if isinstance(model.estimator, SingleNetwork | BaseDecisionTree) else 1
        )
        model.set_params(n_estimators=self.n_members, n_jobs=threads, random_state=seed)
        weighted = {"sample_weight": data.weight.astype(float)} if np.ptp(data.weight) else {}
        with parallel_config(backend="threading"):  # our kernels and the trees release the GIL
            model.fit(data.X, data.y, **weighted)
        subsets = getattr(model, "estimators_features_", [None] * self.n_members)
        self.members_ = tuple(
            Adapted(estimator, features, codes_of(data.target))
            for estimator, features in zip(model.estimators_, subsets, strict=True)
        )
        self.rule_ = WeightedMean(equal_weights(self.n_members))


@dataclass(eq=False, repr=False)
class Bagging(IndependentMembers):
    """Members fitted on bootstrap samples of the rows, on random subsets of the inputs, or both.

    Parameters
    ----------
    estimator : "mlp", "rbf", "tree", or an estimator to copy
    n_members : the number of members
    bootstrap, max_features : `bootstrap=False, max_features=0.5` gives random subspaces.
        Inputs are counted after encoding, where each category is one.
    combiner : "mean", "vote", or one that learns on a held-out quarter of the rows
    n_jobs : threads, for our networks and for trees. The model does not depend on it.
    random_state : a seed
    """

    estimator: Any = "mlp"
    n_members: int = 25
    _: KW_ONLY
    bootstrap: bool = True
    max_features: float | str = 1.0
    combiner: str | None = "mean"
    n_jobs: int | None = -1
    random_state: Any = 0

    def _unfitted(self, n_columns: int) -> Any:
        kind = ensemble.BaggingClassifier if self._classify else ensemble.BaggingRegressor
        return kind(
            to_estimator(self.estimator, self._target.classes),
            bootstrap=self.bootstrap,
            max_features=isqrt(n_columns) if self.max_features == "sqrt" else self.max_features,
        )


@dataclass(eq=False, repr=False)
class RandomForest(IndependentMembers):
    """Bagged, fully grown trees that choose each split among `max_features` random inputs.

    The other parameters are those of `BaggingClassifier`.
    """

    n_members: int = 100
    _: KW_ONLY
    max_features: float | str = "sqrt"
    combiner: str | None = "mean"
    n_jobs: int | None = -1
    random_state: Any = 0

    def _unfitted(self, n_columns: int) -> Any:
        kind = ensemble.RandomForestClassifier if self._classify else ensemble.RandomForestRegressor
        return kind(max_features=self.max_features)


class BaggingClassifier(Bagging, TableClassifier):
    __doc__ = Bagging.__doc__


class BaggingRegressor(Bagging, TableRegressor):
    __doc__ = Bagging.__doc__


class RandomForestClassifier(RandomForest, TableClassifier):
    __doc__ = RandomForest.__doc__


class RandomForestRegressor(RandomForest, TableRegressor):
    __doc__ = RandomForest.__doc__
