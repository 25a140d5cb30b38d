"""Estimators and scorers see class codes, so their settings that name labels are translated."""

from copy import copy
from functools import partial, update_wrapper
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics._scorer import _Scorer

from evoens.names import unknown_name

_NO_CLASS = -1


def on_codes(value: Any, classes: np.ndarray | None, name: str = "") -> Any:
    """A copy of an estimator, a scorer or the setting `name` that names classes by their codes."""
    if classes is None or value is None or isinstance(value, type):
        return value
    if isinstance(value, _Scorer):
        return _scorer_on_codes(value, classes)
    if hasattr(value, "get_params"):
        return _estimator_on_codes(value, classes)
    if type(value) in (list, tuple):  # a pipeline's steps, or the choices in a grid
        return type(value)(on_codes(item, classes, name) for item in value)
    match name.rpartition("__")[2], value:
        case "class_weight" | "class_weights", dict():
            return _weights_on_codes(value, classes, name)
        case "costs" | "sampling_strategy", dict():
            return {_code(label, classes, name): item for label, item in value.items()}
        case "labels" | "constant", _ if pd.api.types.is_list_like(value):
            return on_codes(list(value), classes, name)
        case "pos_label" | "labels" | "constant", _:
            return _code(value, classes, name)
        case "outlier_label", _ if value != "most_frequent":
            return _codes(classes).get(value, _NO_CLASS)
        case "param_grid" | "param_distributions" | "scoring", dict():
            return {key: on_codes(item, classes, key) for key, item in value.items()}
    return value


def _codes(classes: np.ndarray) -> dict[Any, int]:
    return {label: code for code, label in enumerate(pd.Index(classes))}


def _code(label: Any, classes: np.ndarray, name: str) -> int:
    if label not in (codes := _codes(classes)):
        raise unknown_name(f"class in {name}:", label, map(repr, codes))
    return codes[label]


def _weights_on_codes(weights: dict[Any, float], classes: np.ndarray, name: str) -> dict[int, Any]:
    """scikit-learn lets weights name an absent class, as in a fold, only if they name all."""
    codes = _codes(classes)
    if not codes.keys() <= weights.keys():
        for label in weights:
            _code(label, classes, name)
    return {code: weights.get(label, 1.0) for label, code in codes.items()}


def _estimator_on_codes(estimator: Any, classes: np.ndarray) -> Any:
    if type(estimator).__module__ == "sklearn.multiclass":  # its parts see two sides, 0 and 1
        return estimator
    if (twin := clone(estimator)) is estimator:  # frozen: it is fitted already
        return estimator
    for name, setting in twin.get_params(deep=False).items():
        if (coded := on_codes(setting, classes, name)) is not setting:
            twin.set_params(**{name: coded})
    return twin


def _scorer_on_codes(scorer: _Scorer, classes: np.ndarray) -> _Scorer:
    twin, metric, options = copy(scorer), scorer._score_func, scorer._kwargs
    if getattr(metric, "__module__", "").startswith("sklearn."):
        twin._kwargs = {name: on_codes(value, classes, name) for name, value in options.items()}
    else:  # a user's own metric may name labels anywhere, so it is given them back
        on_labels = partial(_metric_on_labels, metric, options, classes)
        twin._score_func, twin._kwargs = update_wrapper(on_labels, metric), {}
    if (positive := scorer._get_pos_label()) is not None and len(classes) == 2:
        usual = "pos_label" not in options and positive not in _codes(classes)
        twin._kwargs["pos_label"] = 1 if usual else _code(positive, classes, "pos_label")
    return twin


def _metric_on_labels(
    metric: Any, options: dict[str, Any], classes: np.ndarray, y: Any, answers: Any, **given: Any
) -> float:
    given.pop("pos_label", None)  # a code, which has chosen the column of probabilities
    answers = classes[answers] if answers.dtype.kind in "iu" else answers
    return metric(classes[y], answers, **options | given)
