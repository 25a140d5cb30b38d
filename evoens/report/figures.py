"""The figures of a run folder."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from sklearn.base import is_classifier

from evoens.files import replacing
from evoens.report.curves import curves, tracked
from evoens.report.explanations import plot_effect, plot_importance
from evoens.report.findings import importances
from evoens.report.fronts import plot_front
from evoens.report.members import plot_error_correlation, plot_kappa_error
from evoens.report.points import FRONTS
from evoens.report.predictions import (
    is_drawable,
    plot_calibration,
    plot_confusion,
    plot_fit,
    plot_residuals,
)
from evoens.report.progress import plot_history, plot_mean_path, plot_operators
from evoens.report.rows import sample_rows
from evoens.report.topology import plot_network

Panel = Callable[..., object]  # takes `ax`

_MOST_ROWS, _N_EFFECTS = 2000, 3
_WIDTH, _HEIGHT = 6.0, 4.8  # inches per panel
_RIGHT, _BOTTOM, _TOP = 0.45, 0.7, 0.6  # inches around its Axes
_PANELS_PER_ROW = 3


def write_figures(
    model: Any, folder: str | PathLike[str], X: Any = None, y: Any = None, *, dots: bool = True
) -> list[Path]:
    """Write the PNG files of a run folder, and return them. Some need rows.

    A figure that this model cannot have is left out. Without `dots`, none shows a single row.
    """
    if (X is None) != (y is None):
        raise ValueError("Give both X and y, or neither.")
    figures: dict[str, list[Panel]] = {
        "front": [partial(plot_front, model, front=front) for front in FRONTS]
    }
    picked, classify = model.pick_ is not None, is_classifier(model)
    if len(model.history_):
        names = [name for name in tracked(model) if curves(model, name)]
        figures["history"] = [partial(plot_history, model, name) for name in names]
        figures["history"] += [partial(plot_mean_path, model), partial(plot_operators, model)]
    if picked:
        figures["network"] = [partial(plot_network, model)]
    if len(importances(model)):
        figures["importance"] = [partial(plot_importance, model)]
    if picked and X is not None:
        X, y = sample_rows(model, X, y, _MOST_ROWS)
        if leading := list(importances(model).index[:_N_EFFECTS]):
            figures["effects"] = [partial(plot_effect, model, X, name) for name in leading]
        members = [plot_error_correlation, *[plot_kappa_error] * classify]
        fit = [plot_calibration, plot_confusion] if classify else [plot_residuals] * dots
        fit += [plot_fit] * (dots and is_drawable(X))
        for name, plots in (("members", members), ("fit", fit)):
            figures[name] = [partial(plot, model, X, y) for plot in plots]
    Path(folder).mkdir(parents=True, exist_ok=True)
    return [_write(own, Path(folder) / f"{name}.png") for name, own in figures.items() if own]


def _write(panels: Sequence[Panel], path: Path) -> Path:
    """The margins are fixed, since a layout engine would draw everything twice more."""
    n_rows = -(-len(panels) // _PANELS_PER_ROW)
    n_columns = -(-len(panels) // n_rows)
    left = 2.9 if path.stem in ("network", "importance") else 0.9  # room for columns' names
    width = _WIDTH + left - 0.9
    figure = Figure((width * n_columns, _HEIGHT * n_rows), dpi=100)
    inches = (*figure.get_size_inches(),) * 2
    for index, panel in enumerate(panels):
        row, column = divmod(index, n_columns)
        corner = (column * width + left, (n_rows - 1 - row) * _HEIGHT + _BOTTOM)
        box = (*corner, width - left - _RIGHT, _HEIGHT - _BOTTOM - _TOP)
        panel(ax=figure.add_axes(tuple(a / b for a, b in zip(box, inches, strict=True))))
    with replacing(path) as stream, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # it shows as a box in the picture
        warnings.filterwarnings("ignore", "Creating legend")  # on a busy machine
        figure.savefig(stream, format="png", pil_kwargs={"compress_level": 1})
    return path
