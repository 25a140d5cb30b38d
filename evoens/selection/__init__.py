"""Selection schemes: the values of `algorithm=`."""

from collections.abc import Callable
from typing import Any

from evoens.names import look_up
from evoens.operators.breeder import Child
from evoens.selection.moead import MOEAD
from evoens.selection.nsga2 import NSGA2, RandomSearch
from evoens.selection.scheme import Generation, Scheme

SCHEMES: dict[str, Callable[[], Scheme]] = {"nsga2": NSGA2, "moead": MOEAD, "random": RandomSearch}


def to_scheme(algorithm: Any) -> Scheme:
    if isinstance(algorithm, str):
        return look_up("algorithm", algorithm, SCHEMES)()
    given = algorithm() if isinstance(algorithm, type) else algorithm
    if not (hasattr(given, "propose") and hasattr(given, "survive")):
        raise TypeError(
            f"algorithm is one of {', '.join(SCHEMES)}, or an object with the methods "
            f"propose and survive, not {algorithm!r}."
        )
    scheme = Scheme()  # supplies what the object leaves out
    for name in ("objectives", "n_generations", "start", "propose", "survive"):
        setattr(scheme, name, getattr(given, name, getattr(scheme, name)))
    return scheme


__all__ = ["MOEAD", "NSGA2", "Child", "Generation", "RandomSearch", "Scheme"]
