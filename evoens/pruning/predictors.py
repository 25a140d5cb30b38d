"""The fitted predictors that hold a pruned ensemble's remaining members."""

from os import PathLike
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import validate_data

from evoens.members.scikit.adapter import Adapted
from evoens.storage.model_file import save_object
from evoens.stored import stored


class PrunedEnsemble(BaseEstimator):
    """A weighted sum of fitted members, made by `prune`.

    Like scikit-learn's `FrozenEstimator`, it stays as it is when cloned or fitted.
    """

    members_: list[Adapted]
    weights_: np.ndarray
    kept_: np.ndarray  # the members' positions in the original ensemble
    takes_arrays_: bool  # whether the original turned X into an array for its members

    @property
    def estimators_(self) -> list[Any]:
        return [member.estimator for member in self.members_]

    def __sklearn_clone__(self) -> Self:
        return self

    def fit(self, X: Any, y: ArrayLike | None = None) -> Self:
        """Do nothing: the members are already fitted."""
        return self

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to one file, for `evoens.load`. No pickle is involved."""
        save_object(self, path)

    def member_input(self, X: Any) -> Any:
        """X in the form that the members were fitted on."""
        if not self.takes_arrays_:
            return X
        return validate_data(
            self, X, reset=False, dtype=None, accept_sparse="csr", ensure_all_finite=False
        )

    def _weighted_sum(self, X: Any) -> np.ndarray:
        X = self.member_input(X)
        weighted = zip(self.weights_, self.members_, strict=True)
        return np.asarray(sum(weight * member.predictions(X) for weight, member in weighted))


@stored
class PrunedClassifier(ClassifierMixin, PrunedEnsemble):
    """The weighted mean of the kept members' probabilities or votes."""

    classes_: np.ndarray

    def predict_proba(self, X: Any) -> np.ndarray:
        # Negative or unnormalised weights can leave the simplex. Going back keeps the winner.
        scores = self._weighted_sum(X) + (1 - self.weights_.sum()) / len(self.classes_)
        scores = scores.clip(min=0)
        return scores / scores.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


@stored
class PrunedRegressor(RegressorMixin, PrunedEnsemble):
    """The weighted sum of the kept members' predictions."""

    def predict(self, X: Any) -> np.ndarray:
        return self._weighted_sum(X)[:, 0]
