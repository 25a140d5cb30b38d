"""Evolves Pareto ensembles of RBF and MLP networks on tables."""

from importlib import import_module
from typing import Any

from evoens.catalogue import BASELINE_MODULES

__version__ = "0.3.0"

# Names load on first use, so that `import evoens` and `evoens --help` stay quick.
_MODULES = {
    "EvoEnsembleClassifier": "evoens.estimators.evolved",
    "EvoEnsembleRegressor": "evoens.estimators.evolved",
    "Objective": "evoens.objectives",
    "load": "evoens.storage.model_file",
    **BASELINE_MODULES,
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'evoens' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
