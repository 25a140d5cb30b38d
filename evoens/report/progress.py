"""Plots of the search over its generations."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter
from sklearn.utils.validation import check_is_fitted

from evoens.names import unknown_name
from evoens.report import style
from evoens.report.curves import OF_FRONTS, curve_title, curves
from evoens.report.points import axis_title, score_source
from evoens.report.style import GREY, INK, SMALL, plain

_NO_HISTORY = "A selected model keeps no history."
_DRIFT = "not comparable between generations"


def plot_history(model: Any, objective: str = "error", *, ax: Axes | None = None) -> Axes:
    """One objective's best and mean value in each generation; for error, the pick's too.

    "pick_error" draws the pick's error alone, and "hypervolume" that of both fronts.
    """
    history = _history(model, [] if objective in OF_FRONTS else [objective])
    remark = _DRIFT if objective == "correlation" else score_source(model)
    title = f"{plain(objective).replace('pick_error', 'error of the pick')} by generation"
    label = plain(curve_title(model, objective))
    ax = style.prepare(ax, f"{title}\n({remark})", "generation", label)
    if history.empty:
        return style.note(ax, _NO_HISTORY)
    if not (lines := curves(model, objective)):
        return style.note(ax, "It was not recorded, or nothing met the constraints.")
    marker, entries = "." if len(history) < 30 else "", {}
    for line in lines:
        look = marker + (":" if line.dotted else "-")
        (entries[line.label],) = ax.plot(history.generation, line.values, look, c=line.colour)
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    style.scale(ax.yaxis, [line.values for line in lines])
    style.legend(ax, entries)
    return ax


def plot_mean_path(
    model: Any, objectives: Sequence[str] | None = None, *, ax: Axes | None = None
) -> Axes:
    """The path of the population's mean through the plane of two objectives."""
    check_is_fitted(model)
    comparable = sorted(model.objectives_, key=lambda name: name == "correlation")
    names = list(objectives or comparable[1::-1])
    if len(names) != 2:
        raise ValueError(f"Name two objectives, not {names}.")
    history = _history(model, names)
    remark = f"correlation is {_DRIFT}" if "correlation" in names else score_source(model)
    labels = (f"mean {plain(axis_title(model, name))}" for name in names)
    ax = style.prepare(ax, f"Path of the population's mean\n({remark})", *labels)
    if history.empty:
        return style.note(ax, _NO_HISTORY)
    x, y = (history[f"mean_{name}"].to_numpy() for name in names)
    ax.plot(x, y, c=GREY, lw=1, zorder=1)
    ax.scatter(x, y, 28, history.generation, cmap="viridis_r", edgecolors=INK, lw=0.4)
    for at in {0, len(x) - 1}:
        text = f"generation {history.generation.iloc[at]}"
        ax.annotate(
            text, (x[at], y[at]), (0, 6), textcoords="offset points", size=SMALL, ha="center"
        )
    style.scale(ax.xaxis, x)
    style.scale(ax.yaxis, y)
    ax.margins(0.12)
    return ax


def plot_operators(model: Any, *, ax: Axes | None = None) -> Axes:
    """Per operator, the share of its children that survived their first selection."""
    history = _history(model, [])
    ax = style.prepare(ax, "Operator success", "children that were kept")
    if history.empty:
        return style.note(ax, _NO_HISTORY)
    bred = history[history.generation > 0]
    made = bred.filter(regex="^made_").sum()
    made = made[made > 0].rename(lambda column: column.removeprefix("made_"))
    if made.empty:
        return style.note(ax, "No children were bred.")
    joined = bred["survived_" + made.index].sum().set_axis(made.index)
    rates = (joined / made).sort_values()
    ax.barh(range(len(rates)), rates, 0.75, color=style.PALETTE[4])
    for place, name in enumerate(rates.index):
        text = f"{plain(name)}: {joined[name]:.0f} of {made[name]:.0f}"
        ax.text(0.01, place, text, va="center", fontsize=min(9, 200 / len(rates)))
    ax.set(xlim=(0, 1), yticks=[])
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    return ax


def _history(model: Any, objectives: Sequence[str]) -> Any:
    check_is_fitted(model)
    history = model.history_
    known = [name for name in history if f"mean_{name}" in history]
    for name in objectives:
        if known and name not in known:
            raise unknown_name("objective", name, [*known, *OF_FRONTS])
    return history
