"""The lines over the generations, in the one form that the plots and the page draw."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evoens.report.points import axis_title, breaks_constraints
from evoens.report.style import BLUE, GREY, INK, ORANGE

OF_FRONTS = ("pick_error", "hypervolume")


class Curve(NamedTuple):
    label: str
    values: np.ndarray  # by generation; NaN where nothing met the constraints
    colour: str
    dotted: bool = False  # it ignores the constraints


def tracked(model: Any) -> list[str]:
    return list(dict.fromkeys([*OF_FRONTS, "error", *model.objectives_]))


def curve_title(model: Any, name: str) -> str:
    if name == "hypervolume":
        return "hypervolume (higher is better)"
    return axis_title(model, "error" if name == "pick_error" else name)


def curves(model: Any, name: str) -> list[Curve]:
    history, bound, lines = model.history_, bool(model.constraints_), []

    def add(label: str, values: pd.Series | None, colour: str, dotted: bool = False) -> None:
        if values is not None and values.notna().any():
            lines.append(Curve(label, values.to_numpy(float), colour, dotted))

    if name == "hypervolume":
        add("front of networks", history.get("hypervolume"), BLUE)
        add("front of ensembles", history.get("ensemble_hypervolume"), INK)
    elif name in history and name != "pick_error":
        add("population mean", history[f"mean_{name}"], ORANGE)
        allowed = model.trace_[~breaks_constraints(model.trace_)].groupby("generation")[name]
        best = allowed.max() if name in model.maximized_ else allowed.min()
        best = best.reindex(history["generation"])
        add("best network" + " that meets the constraints" * bound, best, BLUE)
        if bound:
            add("best network, ignoring the constraints", history[name], GREY, True)
    if name in ("error", "pick_error") and "pick_error" in history:
        add("the pick", history["pick_error"], INK)
    elif name in ("error", "pick_error"):  # formats 1 and 2 did not record the pick's
        label = "ensemble" + ", ignoring the constraints" * bound
        add(label, history.get("ensemble_error"), INK, bound)
    return lines
