"""From `monotonic_cst` to a direction per table column."""

from collections.abc import Mapping
from typing import Any

from evoens.ensemble.combiners import Combiner
from evoens.inputs.encoder import Encoder
from evoens.members.family import Family
from evoens.names import unknown_name
from evoens.targets.base import Target


def directions_by_column(constraints: Any, encoder: Encoder) -> dict[int, int]:
    """As in scikit-learn, it is a dict by name, or has an entry for every column."""
    names = encoder.names
    if not isinstance(constraints, Mapping | None):
        if len(constraints) != len(names):
            raise ValueError(
                f"monotonic_cst has {len(constraints)} entries for {len(names)} columns."
            )
        constraints = dict(zip(names, constraints, strict=True))
    directions = {}
    for name, direction in (constraints or {}).items():
        if str(name) not in names:
            raise unknown_name("column in monotonic_cst", str(name), names)
        if direction not in (-1, 0, 1):
            raise ValueError(f"monotonic_cst takes 1, -1 or 0, but has {direction!r} for {name!r}.")
        index = names.index(str(name))
        if direction and (kind := encoder.kinds.get(index, "number")) != "number":
            raise ValueError(
                f"monotonic_cst is for numbers, but {name!r} holds a {kind}. Make it a number."
            )
        if direction:
            directions[index] = int(direction)
    return directions


def refuse_what_cannot_obey(
    families: Mapping[str, Family], combiner: Combiner, target: Target
) -> None:
    if target.n_classes > 2:
        raise ValueError(
            f"monotonic_cst is for two classes or values, not {target.n_classes} classes."
        )
    if "mlp" not in families:
        raise ValueError(
            "Only MLPs read columns with a monotonic constraint. Add 'mlp' to members."
        )
    if not combiner.monotone:
        raise ValueError("monotonic_cst needs the combiner 'greedy', 'mean' or 'stacking'.")
