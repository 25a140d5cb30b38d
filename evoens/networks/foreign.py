"""Any scikit-learn estimator as a member."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from threading import RLock
from typing import Any, Self

import numpy as np
from numpy.random import Generator
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import ThreadpoolController

from evoens.networks.dataset import Fold
from evoens.networks.family import Shape
from evoens.networks.genes import Genes
from evoens.networks.inputs import Inputs
from evoens.networks.kernels.descent import Examples
from evoens.networks.links import to_outputs, to_predictions

Check = Callable[[], None]  # raises when the run must stop

# scikit-learn swaps the process's warning filters as it works, and libsvm and liblinear draw from
# one global generator. Neither is safe in two threads, so estimators take turns.
_TURN = RLock()
_DOUBT = 0.05  # the probability spread over all classes when a member gives labels only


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


@dataclass(frozen=True, eq=False)
class FittedEstimator:
    genes: Genes
    estimator: Any
    columns: np.ndarray
    n_classes: int  # 0 for regression
    n_parameters: int

    @classmethod
    def of(cls, genes: Genes, estimator: Any, columns: np.ndarray, fold: Fold) -> Self:
        return cls(genes, estimator, columns, fold.data.n_classes, max(count_numbers(estimator), 1))

    @property
    def regularization(self) -> float:
        """It has no weight norm. This grows with size and stays within the networks' range."""
        return self.n_parameters**0.5

    def outputs(self, X: np.ndarray, rows: np.ndarray) -> np.ndarray:
        read = X[np.ix_(rows, self.columns)]
        with taking_turn():
            if not self.n_classes:
                return to_outputs(np.reshape(self.estimator.predict(read), (-1, 1)), False)
            shares = np.zeros((len(rows), self.n_classes))
            shares[:, self.estimator.classes_] = self._probabilities(read)
        return np.ascontiguousarray(to_outputs(shares, True, floor=1e-3))

    def _probabilities(self, X: np.ndarray) -> np.ndarray:
        """Over the classes that it has seen."""
        estimator, classes = self.estimator, self.estimator.classes_
        if hasattr(estimator, "predict_proba"):
            return estimator.predict_proba(X)
        if hasattr(estimator, "decision_function"):
            return to_predictions(np.atleast_2d(estimator.decision_function(X).T), True)
        return (estimator.predict(X)[:, None] == classes) * (1 - _DOUBT) + _DOUBT / len(classes)

    def with_genes(self, **changes: Any) -> Self:
        return replace(self, genes=replace(self.genes, **changes))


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


def class_shares(targets: np.ndarray) -> np.ndarray:
    """(rows, classes), also where two classes share one output."""
    return np.hstack([1 - targets, targets]) if targets.shape[1] == 1 else targets


def labelled_rows(fold: Fold, examples: Examples) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows, targets and weights. A soft target puts its row in once per class, with a share."""
    targets, weight = examples.targets[fold.train], examples.weight[fold.train]
    weight = weight if weight.any() else np.ones_like(weight)
    if not fold.data.n_classes:
        return fold.train[weight > 0], targets[weight > 0, 0], weight[weight > 0]
    votes = class_shares(targets)
    place, label = np.nonzero((votes > 1e-6) & (weight > 0)[:, None])
    return fold.train[place], label, votes[place, label] * weight[place]


def seeded(estimator: Any, rng: Generator) -> Any:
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


@dataclass(frozen=True)
class EstimatorFamily:
    """Its settings stay the user's. What evolves is the sample and the columns that it sees."""

    name: str
    estimator: Any
    share: float = 1.0

    def draw(self, shape: Shape, rng: Generator, rank: int | None = None) -> Genes:
        genes = Genes(self.name)
        return genes if rank == 0 else self.mutate(genes, shape, rng)

    def draw_small(self, shape: Shape, rank: int) -> Genes | None:
        return None

    def mutate(self, genes: Genes, shape: Shape, rng: Generator) -> Genes:
        if rng.random() < 0.5:
            return replace(genes, bootstrap=int(rng.integers(2**31)))
        count = (genes.max_columns or shape.n_inputs) * np.exp(rng.normal(-0.2, 0.3))
        return replace(genes, bootstrap=None, max_columns=max(round(count), 1))

    def train(
        self, genes: Genes, fold: Fold, rng: Generator, _: Any, examples: Examples, check: Check
    ) -> FittedEstimator:
        estimator, columns = seeded(self.estimator, rng), Inputs.choose(genes, fold).columns
        rows, y, weight = labelled_rows(fold, examples)
        weighing = {"sample_weight": weight.astype(float)} if (weight != 1).any() else {}
        if weighing and not has_fit_parameter(estimator, "sample_weight"):
            # Systematic resampling: each row appears within one of its due number of times.
            ends = np.cumsum(weight, dtype=float) * len(fold.train) / weight.sum(dtype=float)
            copies = np.diff(np.floor(ends + rng.random()), prepend=0).astype(int)
            rows, y, weighing = rows.repeat(copies), y.repeat(copies), {}
        if is_classifier(estimator) and np.ptp(y) == 0:
            estimator = DummyClassifier()
        with taking_turn(check):
            estimator.fit(fold.data.X[np.ix_(rows, columns)], y, **weighing)
        return FittedEstimator.of(genes, estimator, columns, fold)
