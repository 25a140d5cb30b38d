"""Selection schemes: the values of `algorithm=`."""

from collections.abc import Callable
from typing import Any

from evoens.names import look_up
from evoens.operators.child import Child
from evoens.selection.cnne import CNNE
from evoens.selection.deap_selection import SPEA2, DeapSelection
from evoens.selection.divace import DIVACE, DIVACEHybrid
from evoens.selection.moead import MOEAD
from evoens.selection.mrncl import MNCL, MRNCL
from evoens.selection.nsga2 import NSGA2, RandomSearch
from evoens.selection.scheme import Generation, Scheme

SCHEMES: dict[str, Callable[[], Scheme]] = {
    "nsga2": NSGA2,
    "moead": MOEAD,
    "divace": DIVACE,
    "divace-hybrid": DIVACEHybrid,
    "cnne": CNNE,
    "mrncl": MRNCL,
    "mncl": MNCL,
    "spea2": SPEA2,
    "random": RandomSearch,
}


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
    for name in (
        "objectives",
        "n_generations",
        "corrects",
        "breeds",
        "start",
        "propose",
        "survive",
    ):
        setattr(scheme, name, getattr(given, name, getattr(scheme, name)))
    return scheme


__all__ = [
    "CNNE",
    "DIVACE",
    "MNCL",
    "MOEAD",
    "MRNCL",
    "NSGA2",
    "SPEA2",
    "Child",
    "DIVACEHybrid",
    "DeapSelection",
    "Generation",
    "RandomSearch",
    "Scheme",
]
