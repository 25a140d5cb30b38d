"""Checks members' predictions and brings their several forms into one."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

Task = Literal["auto", "classification", "regression"]


@dataclass(frozen=True)
class Pool:
    """What a set of members predicted on labelled rows."""

    predictions: np.ndarray  # (members, rows, outputs), or class codes (members, rows)
    y: np.ndarray  # class codes or floats
    n_classes: int  # 0 for regression
    row_weights: np.ndarray  # positive, sum to one
    member_weights: np.ndarray  # sum to one

    def __len__(self) -> int:
        return len(self.predictions)

    @cached_property
    def labels(self) -> np.ndarray:
        """Predicted class codes, (members, rows)."""
        return self.predictions if self.predictions.ndim == 2 else self.predictions.argmax(axis=2)

    @cached_property
    def outputs(self) -> np.ndarray:
        """Values or probabilities, (members, rows, outputs); a label is a probability of one."""
        if self.predictions.ndim == 3:
            return self.predictions
        return np.eye(self.n_classes, dtype=np.float32)[self.predictions]

    @cached_property
    def targets(self) -> np.ndarray:
        """The outputs of a perfect member, (rows, outputs)."""
        return np.eye(self.n_classes)[self.y] if self.n_classes else self.y[:, None]

    @cached_property
    def error_products(self) -> np.ndarray:
        """The matrix C for which w @ C @ w is the squared error of weights that sum to one."""
        products = np.zeros((len(self), len(self)))
        for column, target in enumerate(self.targets.T):
            errors = (self.outputs[:, :, column] - target) * np.sqrt(self.row_weights)
            products += errors @ errors.T
        return products

    def squared_error(self, outputs: np.ndarray, reference: np.ndarray) -> float:
        """Mean over rows of the squared distance between two (rows, outputs) arrays."""
        return float(self.row_weights @ np.square(outputs - reference).sum(axis=1))


def make_pool(
    predictions: ArrayLike,
    y: ArrayLike,
    sample_weight: ArrayLike | None = None,
    task: Task = "auto",
    member_weights: ArrayLike | None = None,
) -> Pool:
    """Validate predictions of shape (members, rows) or (members, rows, outputs)."""
    if task not in ("auto", "classification", "regression"):
        raise ValueError(f"task must be 'auto', 'classification' or 'regression', not {task!r}.")
    values, truth = np.asarray(predictions), np.asarray(y)
    if values.ndim not in (2, 3) or truth.shape != values.shape[1:2] or not values.size:
        raise ValueError(
            "Expected non-empty predictions of shape (members, rows) or (members, rows, outputs) "
            f"and y of shape (rows,), but got {values.shape} and {truth.shape}."
        )
    if pd.isna(truth).any() or pd.isna(values).any():
        raise ValueError("The predictions or y contain missing values.")
    if values.ndim == 3:
        n_classes = values.shape[2] if values.shape[2] > 1 else 0
        if task == ("regression" if n_classes else "classification"):
            raise ValueError(
                f"Predictions of shape {values.shape} do not fit task={task!r}: regression has "
                "one output, and classification has one for each class."
            )
        if n_classes:
            truth = _class_columns(values, truth)
    elif (_infer_task(values, truth) if task == "auto" else task) == "classification":
        values, truth, n_classes = _encode_labels(values, truth)
    else:
        values, n_classes = values[:, :, None], 0
    if not n_classes:
        values, truth = values.astype(float), truth.astype(float)
        if not (np.isfinite(values).all() and np.isfinite(truth).all()):
            raise ValueError("The predictions or y contain infinite values.")
    row_weights = _shares(sample_weight, len(truth), "sample_weight")
    if not (counted := row_weights > 0).all():
        values, truth, row_weights = values[:, counted], truth[counted], row_weights[counted]
    shares = _shares(member_weights, len(values), "member_weights")
    return Pool(values, truth, n_classes, row_weights, shares)


def _shares(weights: ArrayLike | None, length: int, name: str) -> np.ndarray:
    shares = np.ones(length) if weights is None else np.asarray(weights, dtype=float)
    if shares.shape != (length,) or (shares < 0).any() or not 0 < shares.sum() < np.inf:
        raise ValueError(f"{name} must be {length} finite, non-negative numbers, not all zero.")
    return shares / shares.sum()


def _infer_task(values: np.ndarray, y: np.ndarray) -> Task:
    if y.dtype.kind == "O":
        y = pd.Series(y).infer_objects().to_numpy()
    if y.dtype.kind not in "biuf":
        return "classification"
    if y.dtype.kind == "f" and (y != y.round()).any():
        return "regression"
    if values.dtype.kind != "f":
        return "classification"
    whole, binary = (values == values.round()).all(), len(np.unique(y)) <= 2
    if whole == binary:
        return "classification" if whole else "regression"
    if whole:  # regression trees on a whole-numbered target look just like this
        raise ValueError(
            "Whole numbers stored as floats could be labels or regression values. "
            "Pass task='classification' or task='regression'."
        )
    raise ValueError(
        "y has at most two values but the predictions are fractions. Pass probabilities as "
        "(members, rows, 2), a column for each class, or pass task='regression'."
    )


def _class_columns(probabilities: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The column of each row's true class."""
    n_classes = probabilities.shape[2]
    if probabilities.min() < -1e-5 or probabilities.max() > 1 + 1e-5:
        raise ValueError("Predictions with several outputs must be probabilities, from 0 to 1.")
    classes, codes = np.unique(y, return_inverse=True)
    if len(classes) == n_classes:
        return codes
    if set(classes.tolist()) <= set(range(n_classes)):
        return y.astype(int)
    raise ValueError(
        f"The predictions have {n_classes} columns but y has {len(classes)} labels. "
        f"Pass y as column numbers from 0 to {n_classes - 1}."
    )


def _encode_labels(labels: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    y_codes, true = pd.factorize(y)
    if labels.dtype.kind == y.dtype.kind == "i":
        n_classes = max(len(true), 2)
        if min(labels.min(), y.min()) >= 0 and max(labels.max(), y.max()) < n_classes:
            return labels, y, n_classes  # already codes; hashing would cost more than a measure
    codes, predicted = pd.factorize(labels.ravel())
    if predicted.dtype.kind == "f" and not np.isin(predicted[predicted % 1 != 0], true).all():
        raise ValueError(
            "Expected labels, but the predictions hold fractions. Pass probabilities as "
            "(members, rows, classes)."
        )
    # Joined as objects, so that NumPy does not turn the number 1 into the text "1".
    joint, classes = pd.factorize(np.concatenate([true, predicted], dtype=object))
    if len(true) > 1 and len(classes) == len(joint):
        raise ValueError(
            f"The predictions and y share no label: the members predict {predicted[:3].tolist()}, "
            f"and y holds {true[:3].tolist()}."
        )
    return joint[len(true) :][codes].reshape(labels.shape), y_codes, max(len(classes), 2)
