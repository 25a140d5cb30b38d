"""Plots of a fitted model, held-out scores, and the HTML report."""

from importlib import import_module
from typing import Any

# Names load on first use: matplotlib is slow to import, and printing a result needs none.
_NAMES = {
    "explanations": ["plot_contributions", "plot_effect", "plot_importance"],
    "figures": ["write_figures"],
    "fronts": ["plot_front", "plot_overlaid_fronts", "plot_parallel"],
    "holdout": ["evaluate"],
    "members": ["plot_error_correlation", "plot_kappa_error"],
    "page": ["write_report"],
    "predictions": ["plot_calibration", "plot_confusion", "plot_fit", "plot_residuals"],
    "progress": ["plot_history", "plot_mean_path", "plot_operators"],
    "topology": ["plot_network"],
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
