"""The values of `members=`."""

from typing import Any

from evoens.names import look_up
from evoens.networks.family import Family
from evoens.networks.priors import NETWORK_FAMILIES


def to_families(members: Any, classify: bool) -> dict[str, Family]:
    specs = list(members) if isinstance(members, list | tuple) else [members]
    if not specs:
        raise ValueError("members is empty: name at least one kind, such as 'mlp'.")
    return {spec: look_up("member", spec, NETWORK_FAMILIES) for spec in specs}
