"""From what scikit-learn 1.7 to 1.9 stored to today's estimators."""

from collections.abc import Iterator
from inspect import signature
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

_SGD = "sklearn.linear_model._stochastic_gradient"
_SUCCESSORS = {
    "PassiveAggressiveClassifier": {"__module__": _SGD, "__class__": "SGDClassifier"},
    "PassiveAggressiveRegressor": {"__module__": _SGD, "__class__": "SGDRegressor"},
}


def upgraded_node(node: dict[str, Any]) -> dict[str, Any]:
    """A node of skops's schema. A former tree is loaded as its state, for `upgrade` to build."""
    match node:
        case {"__loader__": "TreeNode", "__reduce__": {"args": {"content": [_, _, _]}}}:
            return node["content"]
        case {"__loader__": "LossNode", "__module__": "_loss"}:
            return node | {"__module__": "sklearn._loss._loss"}
        case {"__loader__": "ObjectNode", "__class__": str(name)} if name in _SUCCESSORS:
            return node | _SUCCESSORS[name]
    return node


def upgrade(estimator: Any, most_columns: int) -> None:
    """In place. Each former tree takes memory per column, so their sum is bounded."""
    for each in list(_estimators(estimator)):
        state = vars(each)
        for name, parameter in signature(type(each)).parameters.items():
            if parameter.default is not parameter.empty:
                state.setdefault(name, parameter.default)
        if isinstance(state.get("tree_"), dict):
            if (most_columns := most_columns - abs(each.n_features_in_)) < 0:
                raise ValueError("an estimator unfolds to far more than the file holds")
            state["tree_"] = _tree(state["tree_"], each.n_features_in_)
            state["is_categorical_"] = state["_preprocessor"] = None
        if "_label_binarizer" in state and not hasattr(each, "classes_"):
            state["classes_"] = state["_label_binarizer"].classes_
        if "Logistic" in type(each).__name__ and state.get("penalty") in ("l1", "l2"):
            share = float(state["penalty"] == "l1")
            state |= {"l1_ratios": (share,)} if "Cs" in state else {"l1_ratio": share}


def _estimators(part: Any) -> Iterator[Any]:
    if isinstance(part, BaseEstimator):
        yield part
    if isinstance(part, np.ndarray):
        part = list(part.flat) if part.dtype == object else []
    elif type(part).__module__.startswith("sklearn.") and not isinstance(part, dict):
        part = getattr(part, "__dict__", [])
    if isinstance(part, dict | list | tuple):
        for item in part.values() if isinstance(part, dict) else part:
            yield from _estimators(item)


def _tree(state: dict[str, Any], n_columns: int) -> Any:
    from sklearn.tree._tree import NODE_DTYPE, Tree

    nodes = np.zeros(len(state["nodes"]), NODE_DTYPE)
    for name in state["nodes"].dtype.names:
        nodes[name] = state["nodes"][name]
    nodes["split_kind"] = np.where(nodes["left_child"] < 0, -1, 0)  # a leaf, or a threshold
    _, n_outputs, n_classes = state["values"].shape
    tree = Tree(n_columns, np.full(n_outputs, n_classes), n_outputs, np.full(n_columns, -1))
    tree.__setstate__(state | {"nodes": nodes})
    return tree
