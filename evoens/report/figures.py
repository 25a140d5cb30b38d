"""The figures of a run folder."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from evoens.report.fronts import plot_front
from evoens.report.points import FRONTS
from evoens.storage.model_file import replacing


def write_figures(
    model: Any, folder: str | PathLike[str], X: Any = None, y: Any = None
) -> list[Path]:
    figure, path = Figure((12, 4.8), layout="constrained"), Path(folder) / "front.png"
    for front, ax in zip(FRONTS, figure.subplots(1, 2), strict=True):
        plot_front(model, front=front, ax=ax)
    with replacing(path) as stream:
        figure.savefig(stream, format="png")
    return [path]
