"""Prunes a fitted model: takes it apart, weighs its members and keeps those that count."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn import ensemble as sk
from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted, column_or_1d

from evoens.members.scikit.adapter import Adapted, class_codes
from evoens.pruning.methods import find_method, pruning_weights
from evoens.pruning.predictors import PrunedClassifier, PrunedRegressor

BAGGING = (sk.BaggingClassifier, sk.BaggingRegressor)
RANDOM_FORESTS = (sk.RandomForestClassifier, sk.RandomForestRegressor)
FORESTS = (*RANDOM_FORESTS, sk.ExtraTreesClassifier, sk.ExtraTreesRegressor)
ADABOOST = (sk.AdaBoostClassifier, sk.AdaBoostRegressor)
VOTING = (sk.VotingClassifier, sk.VotingRegressor)
GRADIENT_BOOSTING = (
    sk.GradientBoostingClassifier,
    sk.GradientBoostingRegressor,
    sk.HistGradientBoostingClassifier,
    sk.HistGradientBoostingRegressor,
)


def prune(
    ensemble: Any,
    X: Any,
    y: ArrayLike,
    method: str = "ep",
    *,
    n_members: int | None = None,
    sample_weight: ArrayLike | None = None,
    random_state: int | np.random.RandomState | None = None,
) -> Any:
    """A fitted predictor with only the members that `method` keeps. `ensemble` is unchanged.

    `ensemble` is an evolved model, a scikit-learn bagging, forest, AdaBoost or voting ensemble,
    a pipeline that ends in one, or a list of fitted estimators. Give rows that the members were
    not fitted on. See `pruning_weights` for the other arguments.
    """
    find_method(method)  # before the members spend time predicting
    options: dict[str, Any] = {
        "n_members": n_members,
        "sample_weight": sample_weight,
        "random_state": random_state,
    }
    if isinstance(ensemble, Pipeline):
        *steps, (name, last) = ensemble.steps
        inputs = ensemble[:-1].transform(X) if steps else X
        return Pipeline([*steps, (name, prune(last, inputs, y, method, **options))])
    if hasattr(ensemble, "member_predictions") and hasattr(ensemble, "with_weights"):
        targets = _targets(ensemble, y)
        held_out = getattr(ensemble, "held_out_predictions", None)
        predictions = held_out(X, y) if held_out else ensemble.member_predictions(X)
        weights = pruning_weights(predictions, targets, method, **options)
        return ensemble.with_weights(weights)

    model, present = _take_apart(ensemble)
    inputs = model.member_input(X)
    dtype = np.float32 if is_classifier(model) else float
    predictions = np.stack([member.predictions(inputs).astype(dtype) for member in model.members_])
    weights = pruning_weights(
        predictions, _targets(model, y), method, member_weights=present, **options
    )
    model.kept_ = np.flatnonzero(weights)
    model.members_ = [model.members_[index] for index in model.kept_]
    model.weights_ = weights[model.kept_]
    return model


def _targets(model: Any, y: ArrayLike) -> np.ndarray:
    values = column_or_1d(y)
    classes = getattr(model, "classes_", None)
    if classes is None:
        return values
    if len(classes) < 2:
        raise ValueError("The ensemble knows only one class, so its members cannot differ.")
    return class_codes(values, np.asarray(classes))


def _take_apart(ensemble: Any) -> tuple[PrunedClassifier | PrunedRegressor, ArrayLike | None]:
    """A predictor that holds all the members, and their present weights if they have any."""
    if isinstance(ensemble, list | tuple):
        classes = _shared_classes(ensemble)
        members, weights = [Adapted(estimator, classes=classes) for estimator in ensemble], None
    else:
        members, weights = _members(ensemble)
        classes = getattr(ensemble, "classes_", None)
    model = PrunedRegressor() if classes is None else PrunedClassifier()
    if classes is not None:
        model.classes_ = classes
    model.members_ = members
    model.takes_arrays_ = isinstance(ensemble, BAGGING + FORESTS + ADABOOST)
    for name in ("n_features_in_", "feature_names_in_"):
        if hasattr(ensemble, name):
            setattr(model, name, getattr(ensemble, name))
    return model, weights


def _shared_classes(estimators: list[Any] | tuple[Any, ...]) -> np.ndarray | None:
    if not estimators:
        raise ValueError("The list of estimators is empty.")
    for estimator in estimators:
        check_is_fitted(estimator)
    if all(map(is_regressor, estimators)):
        return None
    if not all(map(is_classifier, estimators)):
        raise TypeError("The estimators must be all classifiers or all regressors.")
    return np.unique(np.concatenate([estimator.classes_ for estimator in estimators]))


def _members(ensemble: Any) -> tuple[list[Adapted], ArrayLike | None]:
    name = type(ensemble).__name__
    if isinstance(ensemble, GRADIENT_BOOSTING):
        raise TypeError(
            f"{name} cannot be pruned: each tree corrects those before it and predicts nothing "
            "alone. Use early stopping to make it smaller."
        )
    if not isinstance(ensemble, BAGGING + FORESTS + ADABOOST + VOTING):
        raise TypeError(
            f"Cannot prune a {name}. Pass an evolved model, a bagging, forest, AdaBoost or voting "
            "ensemble, or a list of fitted estimators."
        )
    check_is_fitted(ensemble)
    if getattr(ensemble, "n_outputs_", 1) > 1:
        raise ValueError(f"This {name} has several targets, so it cannot be pruned.")
    estimators, classes = ensemble.estimators_, getattr(ensemble, "classes_", None)
    if isinstance(ensemble, ADABOOST):
        members = [Adapted(estimator, classes=classes, votes=True) for estimator in estimators]
        return members, ensemble.estimator_weights_[: len(members)]  # it may have stopped early

    codes = None if classes is None else np.arange(len(classes))  # the rest fit members on codes
    subsets = getattr(ensemble, "estimators_features_", [None] * len(estimators))
    votes = getattr(ensemble, "voting", None) == "hard"
    members = [Adapted(*pair, codes, votes) for pair in zip(estimators, subsets, strict=True)]
    if not isinstance(ensemble, VOTING) or ensemble.weights is None:
        return members, None
    named = zip(ensemble.estimators, ensemble.weights, strict=True)
    return members, [weight for (_, estimator), weight in named if estimator != "drop"]
