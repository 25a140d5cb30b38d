"""The values of `members=`."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from evoens.names import look_up
from evoens.networks.family import Family
from evoens.networks.foreign import EstimatorFamily
from evoens.networks.labels import on_codes
from evoens.networks.priors import NETWORK_FAMILIES


def to_families(members: Any, classify: bool) -> dict[str, Family]:
    specs = list(members) if isinstance(members, list | tuple) else [members]
    if not specs:
        raise ValueError("members is empty: name at least one kind, such as 'mlp'.")
    families: dict[str, Family] = {}
    for spec in specs:
        if isinstance(spec, str):
            families[spec] = _named(spec)
            continue
        _check_estimator(spec, classify)
        name = type(spec).__name__
        name = f"{name}_{len(families) + 1}" if name in families else name
        families[name] = EstimatorFamily(name, spec)
    return families


def families_on_codes(families: dict[str, Family], classes: np.ndarray | None) -> dict[str, Family]:
    return families | {
        name: replace(family, estimator=on_codes(family.estimator, classes))
        for name, family in families.items()
        if isinstance(family, EstimatorFamily)
    }


def _named(name: str) -> Family:
    if name == "trees":
        from evoens.networks.trees import tree_family  # sklearn.ensemble is slow to import

        return tree_family()
    return look_up("member", name, {**NETWORK_FAMILIES, "trees": None})  # type: ignore[return-value]


def _check_estimator(spec: Any, classify: bool) -> None:
    if isinstance(spec, type) or not hasattr(spec, "__sklearn_tags__"):
        raise TypeError(
            "A member is 'rbf', 'mlp', 'trees' or an instance of a scikit-learn estimator, "
            f"such as Ridge(), not {spec!r}."
        )
    if not (is_classifier if classify else is_regressor)(spec):
        kind = "classifier" if classify else "regressor"
        raise ValueError(f"Members of a {kind} must be {kind}s, and {type(spec).__name__} is not.")
