"""The one adapter between scikit-learn's estimators and evoens's ensembles."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cache, cached_property
from threading import RLock
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import ThreadpoolController

from evoens.inputs.dataset import Fold
from evoens.members.family import Check, Model
from evoens.members.genes import MemberGenes
from evoens.stored import stored
from evoens.targets import of_classes, of_codes
from evoens.targets.base import Target

# scikit-learn swaps the process's warning filters as it works, and libsvm and liblinear draw from
# one global generator. Neither is safe in two threads, so estimators take turns.
_TURN = RLock()


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


@contextmanager
def taking_turn(check: Check = lambda: None) -> Iterator[None]:
    while not _TURN.acquire(timeout=0.05):
        check()
    try:
        check()
        with _openmp().limit(limits=1):  # OpenMP's limit holds for the calling thread only
            yield
    finally:
        _TURN.release()


@stored
@dataclass(frozen=True, eq=False)
class Adapted(Model):
    """A fitted estimator, and how its ensemble talks to it."""

    estimator: Any
    features: np.ndarray | None = None  # the columns that it was fitted on; None for all
    classes: np.ndarray | None = None  # all the ensemble's classes, as this member names them
    votes: bool = False  # counts by its label, whatever else it gives
    smoothing: float = 0.0  # the probability spread over the classes when it gives labels
    floor: float = 1e-4  # added to probabilities before their logs are taken
    genes: Any = None  # of an evolved member
    target: Target | None = None  # of an evolved regressor, for its link

    @classmethod
    def evolved(cls, genes: MemberGenes, estimator: Any, columns: np.ndarray, fold: Fold) -> Self:
        codes = codes_of(target := fold.data.target)
        return cls(
            estimator, columns, codes, False, 0.05, 1e-3, genes, target if codes is None else None
        )

    @property
    def columns(self) -> np.ndarray:
        return np.asarray(self.features)

    @cached_property
    def n_parameters(self) -> int:
        return max(count_numbers(self.estimator), 1)

    def moved(self, position: np.ndarray) -> Self:
        return replace(self, features=position[self.columns])

    def predictions(self, X: Any) -> np.ndarray:
        """Values or class probabilities, (rows, classes or 1)."""
        X, estimator = X if self.features is None else X[:, self.features], self.estimator
        if self.classes is None:
            if (values := np.asarray(estimator.predict(X))).size != len(values):
                raise ValueError("Ensembles with several targets cannot be pruned.")
            return values.reshape(-1, 1)
        known = estimator.classes_  # it may have met only some of the classes
        if self.votes or not hasattr(estimator, "predict_proba"):
            if self.smoothing and hasattr(estimator, "decision_function"):
                logits = np.atleast_2d(estimator.decision_function(X).T)
                own = of_classes(known).predictions(logits)
            else:
                own = (np.asarray(estimator.predict(X))[:, None] == known) * (1 - self.smoothing)
                own += self.smoothing / len(known)
        else:
            own = estimator.predict_proba(X)
        shares = np.zeros((len(own), len(self.classes)))
        shares[:, class_codes(known, self.classes)] = own
        return shares

    def outputs(self, X: np.ndarray, rows: np.ndarray) -> np.ndarray:
        with taking_turn() if self.genes else nullcontext():
            predictions = self.predictions(X[rows])
        target = self.target or of_codes(0 if self.classes is None else len(self.classes))
        return np.ascontiguousarray(target.outputs(predictions, self.floor))


def codes_of(target: Target) -> np.ndarray | None:
    return np.arange(target.n_classes) if target.n_classes else None


def class_codes(labels: Any, classes: np.ndarray) -> np.ndarray:
    """The position of each label in `classes`."""
    found = np.asarray(labels).astype(object)
    codes = pd.Index(classes.astype(object)).get_indexer(pd.Index(found))
    if (codes < 0).any():
        raise ValueError(
            f"The label {found[codes < 0][0]!r} is not among the classes {classes.tolist()}."
        )
    return codes


def fit_weighted(
    estimator: Any, X: np.ndarray, y: np.ndarray, weight: np.ndarray, rng: np.random.Generator
) -> Any:
    """The fitted estimator. One that takes no weights gets rows resampled by them."""
    weighing = {"sample_weight": weight.astype(float)} if (weight != 1).any() else {}
    if weighing and not has_fit_parameter(estimator, "sample_weight"):
        # Systematic resampling: each row appears within one of its due number of times.
        copies = np.diff(np.floor(np.cumsum(weight, dtype=float) + rng.random()), prepend=0)
        X = X.repeat(copies.astype(int), axis=0)
        y = y.repeat(copies.astype(int))
        weighing = {}
    if is_classifier(estimator) and np.ptp(y) == 0:
        estimator = DummyClassifier()
    return estimator.fit(X, y, **weighing)


def count_numbers(fitted: Any) -> int:
    """The floats that an estimator keeps; a tree has two per split, and its leaves' values."""
    if hasattr(fitted, "node_count"):
        return int(
            2 * (fitted.node_count - fitted.n_leaves) + fitted.n_leaves * fitted.value[0].size
        )
    if hasattr(fitted, "get_n_leaf_nodes"):
        return int(2 * len(fitted.nodes) - fitted.get_n_leaf_nodes())
    if isinstance(fitted, np.ndarray | np.generic) and fitted.dtype != object:
        return fitted.size if fitted.dtype.kind == "f" else 0
    if isinstance(fitted, BaseEstimator):
        fitted = list(vars(fitted).values())
    if isinstance(fitted, list | tuple | np.ndarray):
        return sum(map(count_numbers, {id(part): part for part in fitted}.values()))
    return 0


def seeded(estimator: Any, rng: np.random.Generator) -> Any:
    """A clone with its own seeds, that starts no threads or processes of its own."""
    estimator, changes = clone(estimator), dict[str, Any]()
    for name, value in estimator.get_params().items():
        match name.rpartition("__")[2]:
            case "random_state":
                changes[name] = int(rng.integers(2**31))
            case "n_jobs" if value is not None:
                changes[name] = 1
            case "decision_function_shape":
                changes[name] = "ovr"
    return estimator.set_params(**changes)
