"""The fitted predictors that hold a pruned ensemble's remaining members."""

from dataclasses import dataclass
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import validate_data

from evoens.storage.model_file import save_object


def class_codes(labels: ArrayLike, classes: np.ndarray) -> np.ndarray:
    """The position of each label in `classes`."""
    found = np.asarray(labels).astype(object)
    codes = pd.Index(classes.astype(object)).get_indexer(pd.Index(found))
    if (codes < 0).any():
        raise ValueError(
            f"The label {found[codes < 0][0]!r} is not among the classes {classes.tolist()}."
        )
    return codes


@dataclass(frozen=True)
class Member:
    """A fitted estimator, and how its ensemble talks to it."""

    estimator: Any
    features: np.ndarray | None = None  # the columns it was fitted on
    classes: np.ndarray | None = None  # all the ensemble's classes, as this member names them
    votes: bool = False  # counts by its label even if it has probabilities

    def outputs(self, X: Any) -> np.ndarray:
        """Values or class probabilities, (rows, outputs)."""
        if self.features is not None:
            X = X[:, self.features]
        if self.classes is None:
            values = np.asarray(self.estimator.predict(X))
            if values.size != len(values):
                raise ValueError("Ensembles with several targets cannot be pruned.")
            return values.reshape(-1, 1)
        one_hot = np.eye(len(self.classes))
        if self.votes or not hasattr(self.estimator, "predict_proba"):
            return one_hot[class_codes(self.estimator.predict(X), self.classes)]
        # A member may have met only some of the classes.
        known = one_hot[class_codes(self.estimator.classes_, self.classes)]
        return self.estimator.predict_proba(X) @ known


class PrunedEnsemble(BaseEstimator):
    """A weighted sum of fitted members, made by `prune`.

    Like scikit-learn's `FrozenEstimator`, it stays as it is when cloned or fitted.
    """

    members_: list[Member]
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
        return np.asarray(sum(weight * member.outputs(X) for weight, member in weighted))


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


class PrunedRegressor(RegressorMixin, PrunedEnsemble):
    """The weighted sum of the kept members' predictions."""

    def predict(self, X: Any) -> np.ndarray:
        return self._weighted_sum(X)[:, 0]
