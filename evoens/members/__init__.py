"""The values of `members=`. A kind of member is a `Family`, and a line in `FAMILIES`."""

from typing import Any

from sklearn.base import is_classifier, is_regressor

from evoens.members.family import Family
from evoens.members.networks.family import MLPS, RBFS
from evoens.members.scikit.family import EstimatorFamily
from evoens.members.trees.family import TreeFamily
from evoens.names import look_up

FAMILIES: dict[str, Family] = {"mlp": MLPS, "rbf": RBFS, "trees": TreeFamily()}


def to_families(members: Any, classify: bool) -> dict[str, Family]:
    specs = list(members) if isinstance(members, list | tuple) else [members]
    if not specs:
        raise ValueError("members is empty: name at least one kind, such as 'mlp'.")
    families: dict[str, Family] = {}
    for spec in specs:
        if isinstance(spec, str | Family):
            family = look_up("member", spec, FAMILIES) if isinstance(spec, str) else spec
            families[family.name] = family
            continue
        if isinstance(spec, type) or not hasattr(spec, "__sklearn_tags__"):
            raise TypeError(
                "A member is 'rbf', 'mlp', 'trees', a Family or an instance of a scikit-learn "
                f"estimator, such as Ridge(), not {spec!r}."
            )
        name, kind = type(spec).__name__, "classifier" if classify else "regressor"
        if not (is_classifier if classify else is_regressor)(spec):
            raise ValueError(f"Members of a {kind} must be {kind}s, and {name} is not.")
        name = f"{name}_{len(families) + 1}" if name in families else name
        families[name] = EstimatorFamily(name, spec)
    return families
