"""The look that all plots share. It is set on each Axes, never in rcParams."""

from collections.abc import Iterable, Mapping
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import XAxis, YAxis
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000")
BLUE, ORANGE, RED, GREY, INK = PALETTE[0], PALETTE[1], PALETTE[5], "#999999", "#222222"
GREEN = PALETTE[2]
MARKERS = "os^DvPX<>"  # nine against seven colours: 63 different pairs
SMALL = 8
_LONGEST_TEXT = 40


def prepare(ax: Axes | None, title: str, xlabel: str = "", ylabel: str = "") -> Axes:
    if ax is None:
        from matplotlib import pyplot  # only here, so that writing files never picks a backend

        ax = pyplot.subplots(layout="constrained")[1]
    ax.set_title(title, fontsize=11, y=1.0)  # a fixed height spares a pass over all the ticks
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=9)
    return ax


def plain(text: object, longest: int = _LONGEST_TEXT) -> str:
    """A user's name or label, shortened, and safe from being read as mathematics."""
    text = " ".join(str(text).split())
    text = text if len(text) <= longest else text[: longest - 1] + "…"
    return text.replace("$", r"\$")


def number(value: float, _position: object = None) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if size <= abs(value) < 1000 * size:
            return f"{value / size:.3g}{suffix}"
    return f"{value:.3g}"


def looks(names: Iterable[Any]) -> dict[Any, tuple[str, str]]:
    """A colour and a marker for each name."""
    return dict(zip(dict.fromkeys(names), zip(cycle(PALETTE), cycle(MARKERS)), strict=False))


def wants_log(values: Any) -> bool:
    values = np.asarray(values, float)
    values = values[np.isfinite(values)]
    return bool(len(values) and values.min() > 0 and values.max() >= 8 * values.min())


def scale(axis: XAxis | YAxis, values: Any) -> None:
    """Logarithmic if the values span about a factor of ten or more."""
    if not wants_log(values):
        axis.set_major_locator(
            MaxNLocator(7 if axis.axis_name == "y" else 6, steps=[1, 2, 2.5, 5, 10])
        )
        return
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})
    finite = np.ma.masked_invalid(np.asarray(values, float))
    wide = finite.max() > 300 * finite.min()
    axis.set_major_locator(LogLocator(subs=(1,) if wide else (1, 2, 5), numticks=12))
    axis.set_major_formatter(FuncFormatter(number))
    axis.set_minor_locator(NullLocator())


def key(marker: str = "", color: str = INK, **style: Any) -> Line2D:
    """A legend's sample: a marker, or without one a line."""
    return Line2D([], [], marker=marker, color=color, **{"ls": "" if marker else "-", **style})


def legend(ax: Axes, entries: Mapping[str, Any], **options: Any) -> None:
    options = {"fontsize": SMALL, "framealpha": 0.85, "edgecolor": "none", **options}
    ax.legend(list(entries.values()), list(entries), **options)


def note(ax: Axes, text: str) -> Axes:
    """Say why there is nothing to draw."""
    ax.text(0.5, 0.5, text, transform=ax.transAxes, ha="center", va="center", color=GREY)
    ax.set(xticks=[], yticks=[])
    return ax
