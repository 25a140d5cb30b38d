"""Plots of the two Pareto fronts."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm, Normalize

from evoens.objectives.pareto import pareto_ranks
from evoens.report import style
from evoens.report.points import Points, axis_title, breaks_constraints, lean_point, score_source
from evoens.report.style import BLUE, GREEN, GREY, INK, RED, SMALL, key, plain

_PICK = {"ensembles": "the pick", "networks": "in the pick"}
_BROKEN = "breaks a constraint"
_LABEL_ROOM = np.array([0.06, 0.045])  # of the Axes' width and height


def plot_front(
    model: Any,
    objectives: Sequence[str] | None = None,
    *,
    front: str = "ensembles",
    ax: Axes | None = None,
) -> Axes:
    """The front of "ensembles" (`tradeoffs_`) or of "networks" (`front_`).

    `objectives` are x, y and perhaps colour. More than three are drawn as parallel coordinates.
    """
    points = Points.of(model, front)
    x, y, *rest = names = points.choose(objectives)
    if len(rest) > 1:
        return plot_parallel(model, names, front=front, ax=ax)
    ax = style.prepare(
        ax, _title(model, front, points), *(plain(axis_title(model, n)) for n in (x, y))
    )
    style.scale(ax.xaxis, points.values(x))
    style.scale(ax.yaxis, points.values(y))
    coloured = rest and not breaks_constraints(points.front).all()
    shades = _add_colour_bar(ax, model, points, rest[0]) if coloured else None
    entries = {}
    parts = [part[~breaks_constraints(part)] for part in (points.others, points.front)]
    for family, (colour, marker) in _family_looks(points).items():
        others, best = (part[_families(part) == family] for part in parts)
        if len(others):
            ax.scatter(others[x], others[y], 16, GREY, marker=marker, alpha=0.35, linewidths=0)
        if len(best):
            best = best[::-1]  # the most accurate on top
            fill = shades.to_rgba(best[rest[0]].to_numpy(float)) if shades else colour
            ax.scatter(best[x], best[y], 42, fill, marker=marker, edgecolors=INK, lw=0.5, zorder=3)
        if len(best) or (len(others) and front == "networks"):
            entries[plain(family)] = key(marker, mfc="white" if shades else colour, mew=0.6)
    if len(parts[0]):
        entries["dominated"] = key("o", GREY, alpha=0.5, mew=0, ms=5)
    for part, size, alpha in ((points.others, 14, 0.35), (points.front, 40, 1)):
        if len(broken := part[breaks_constraints(part)]):
            ax.scatter(broken[x], broken[y], size, RED, marker="x", alpha=alpha, lw=1.2)
            entries[_BROKEN] = key("x", RED)
    if front == "ensembles" and (lean := lean_point(model)) != model.pick_:
        at = points.front.loc[[lean]]
        ax.scatter(at[x], at[y], 170, "none", marker="s", edgecolors=GREEN, lw=1.6, zorder=4)
        entries["lean"] = key("s", GREEN, mfc="none", ms=10, mew=1.4)
    if len(points.picked):
        picked = points.picked
        ax.scatter(picked[x], picked[y], 190, "none", edgecolors=INK, lw=1.6, zorder=4)
        entries[_PICK[front]] = key("o", INK, mfc="none", ms=11, mew=1.4)
    if not rest and _is_whole_front(points, names) and len(parts[1]):
        _draw_staircase(ax, model, parts[1], x, y, color=GREY)
    for name, draw in ((x, ax.axvline), (y, ax.axhline)):
        for condition in points.bounds(name):
            entries[plain(condition)] = draw(condition.bound, color=RED, ls="--", lw=1)
    ax.margins(0.09)
    _label_ids(ax, model, pd.concat([points.picked, points.front]), x, y)
    style.legend(ax, entries)
    return ax


def plot_parallel(
    model: Any,
    objectives: Sequence[str] | None = None,
    *,
    front: str = "ensembles",
    ax: Axes | None = None,
) -> Axes:
    """Parallel coordinates: a line per point, and an axis per objective with the best on top."""
    points = Points.of(model, front)
    names = points.choose(objectives)
    ax = style.prepare(ax, _title(model, front, points), ylabel="better →")
    heights, entries = [], {}
    for place, name in enumerate(names):
        bounds = points.bounds(name)
        values = [*points.values(name), *(condition.bound for condition in bounds)]
        heights.append(height := _Height(values, name in model.maximized_))
        ax.vlines(place, 0, 1, INK, lw=0.8)
        for end, level, side in ((height.worst, -0.02, "top"), (height.best, 1.02, "bottom")):
            ax.text(place, level, style.number(end), ha="center", va=side, fontsize=SMALL)
        for condition in bounds:
            level = float(height(condition.bound))
            (line,) = ax.plot([place - 0.15, place + 0.15], [level] * 2, "--", c=RED, zorder=5)
            entries[plain(condition)] = line

    def draw(table: pd.DataFrame, label: str, colour: str, width: float, alpha: float = 1) -> None:
        levels = np.column_stack([h(table[n]) for h, n in zip(heights, names, strict=True)])
        if len(table):
            lines = [np.column_stack([np.arange(len(names)), row]) for row in levels]
            ax.add_collection(LineCollection(lines, colors=colour, lw=width, alpha=alpha))
            entries.setdefault(label, key(color=colour, lw=max(width, 1)))

    def draw_families(table: pd.DataFrame, alpha: float) -> None:
        for family, (colour, _) in _family_looks(points).items():
            draw(table[_families(table) == family], plain(family), colour, 1.2, alpha)

    draw(points.others[~breaks_constraints(points.others)], "dominated", GREY, 0.6, 0.3)
    for part, width, alpha in ((points.others, 0.6, 0.2), (points.front, 1.2, 0.6)):
        draw(part[breaks_constraints(part)], _BROKEN, RED, width, alpha)
    best = points.front[~breaks_constraints(points.front)]
    draw_families(best, 0.5 if len(best) > 20 else 0.9)
    draw(points.picked, _PICK[front], INK, 3)
    if front == "networks":  # the thick line becomes an outline around the family's colour
        draw_families(points.picked, 1)
    labelled = pd.concat([points.picked, points.front])
    spots = np.column_stack([np.zeros(len(labelled)), heights[0](labelled[names[0]])])
    for at in _spaced(spots):
        ax.text(
            -0.04, spots[at, 1], f"id {labelled.index[at]}", ha="right", va="center", fontsize=7
        )
    ticks = [plain(n) + "\n(log)" * h.log for h, n in zip(heights, names, strict=True)]
    ax.set_xticks(range(len(names)), ticks, fontsize=SMALL, rotation=15 * (len(names) > 4))
    ax.set(xlim=(-0.12 * len(names), len(names) - 0.7), ylim=(-0.08, 1.22), yticks=[])
    ax.spines[["left", "bottom"]].set_visible(False)
    style.legend(ax, entries, loc="upper center", ncols=3, borderaxespad=0, frameon=False)
    return ax


def plot_overlaid_fronts(
    models: Mapping[str, Sequence[Any]],
    objectives: Sequence[str] = ("n_parameters", "error"),
    *,
    front: str = "ensembles",
    ax: Axes | None = None,
) -> Axes:
    """Several runs' fronts on two objectives: a colour per label, and a staircase per model."""
    runs = [(label, m, Points.of(m, front)) for label, group in models.items() for m in group]
    if not runs or len(objectives) != 2:
        raise ValueError("Give at least one model, and two objectives.")
    first, (x, y) = runs[0][1], objectives
    if len(metrics := {model.metric_ for _, model, _ in runs}) > 1:
        raise ValueError(f"These models measure error differently: {', '.join(sorted(metrics))}.")
    sources = {score_source(model) for _, model, _ in runs}
    title = f"Fronts of {front} ({score_source(first) if len(sources) == 1 else 'search scores'})"
    ax = style.prepare(ax, title, *(plain(axis_title(first, name)) for name in (x, y)))
    entries, looks = {}, style.looks(models)
    for label, model, points in runs:
        points.choose(objectives)
        colour, marker = looks[label]
        broken = breaks_constraints(points.front)
        shown = points.front[~broken | broken.all()]
        _draw_staircase(ax, model, shown, x, y, color=colour, marker=marker, ms=4, alpha=0.7)
        mixed = len(sources) > 1 and model.cv is None
        entries[plain(label) + " (training rows)" * mixed] = key(marker, colour, ls="-")
    for axis, name in ((ax.xaxis, x), (ax.yaxis, y)):
        style.scale(axis, np.concatenate([points.front[name] for *_, points in runs]))
    style.legend(ax, entries)
    return ax


class _Height:
    """Maps one objective to 0 for its worst value and 1 for its best."""

    def __init__(self, values: Sequence[float], maximize: bool) -> None:
        finite = np.ma.masked_invalid(values).compressed()
        ends: Any = (finite.min(), finite.max()) if len(finite) else (np.nan, np.nan)
        self.worst, self.best = ends if maximize else ends[::-1]
        self.log = style.wants_log(finite)

    def __call__(self, values: Any) -> np.ndarray:
        warp = np.log if self.log else np.positive
        span = warp(self.best) - warp(self.worst)
        return 1 - (warp(self.best) - warp(np.asarray(values, float))) / (span or 1)


def _title(model: Any, front: str, points: Points) -> str:
    hopeless = len(points.front) > 0 and breaks_constraints(points.front).all()
    lack = " without a rule" if front == "networks" and model._deciding else ""
    verdict = f": none meets the constraints{lack}" if hopeless else ""
    return f"Front of {front}{verdict}\n({score_source(model)})"


def _families(table: pd.DataFrame) -> pd.Series:
    return table.get("family", pd.Series("ensemble", table.index))


def _family_looks(points: Points) -> dict[str, tuple[str, str]]:
    if "family" not in points.front:
        return {"ensemble": (BLUE, "o")}
    return style.looks(["mlp", "rbf", *sorted({*points.front.family, *points.others.family})])


def _is_whole_front(points: Points, names: Sequence[str]) -> bool:
    """A staircase through a projection would suggest that the points off it are dominated."""
    return set(names) == set(points.objectives) and len(points.front) > 1


def _draw_staircase(ax: Axes, model: Any, table: pd.DataFrame, x: str, y: str, **look: Any) -> None:
    F = table[[x, y]].to_numpy(float) * _signs(model, x, y)
    order = np.argsort(F[:, 0])
    steps = table.iloc[order[pareto_ranks(F)[order] == 0]]
    ax.plot(steps[x], steps[y], drawstyle="steps-post", lw=1, **look)


def _add_colour_bar(ax: Axes, model: Any, points: Points, name: str) -> ScalarMappable | None:
    bounds = [condition.bound for condition in points.bounds(name)]
    values = np.ma.masked_invalid([*points.front[name], *bounds]).compressed()
    if not len(values):
        return None
    norm = (LogNorm if style.wants_log(values) else Normalize)(values.min(), values.max())
    shades = ScalarMappable(norm, "viridis")
    bar = ax.figure.colorbar(shades, ax=ax, label=plain(axis_title(model, name)), pad=0.02)
    bar.ax.tick_params(labelsize=9)
    style.scale(bar.ax.yaxis, values)
    for bound in bounds:
        bar.ax.axhline(bound, color=RED, ls="--", lw=2, clip_on=False)
    return shades


def _label_ids(ax: Axes, model: Any, table: pd.DataFrame, x: str, y: str) -> None:
    """Labels go towards worse values, where no other point of the front can be."""
    values, (across, up) = table[[x, y]].to_numpy(float), _signs(model, x, y)
    ax.autoscale_view()
    look: dict[str, Any] = {
        "textcoords": "offset points",
        "size": 7,
        "ha": "center",
        "va": "center",
    }
    look["arrowprops"] = {"arrowstyle": "-", "lw": 0.5, "shrinkA": 0, "shrinkB": 3}
    for at in _spaced((ax.transScale + ax.transLimits).transform(values)):
        ax.annotate(
            str(table.index[at]), tuple(values[at]), (14 * across, 13 * up), zorder=5, **look
        )


def _signs(model: Any, *names: str) -> list[int]:
    return [-1 if name in model.maximized_ else 1 for name in names]


def _spaced(spots: np.ndarray) -> list[int]:
    """The positions of the labels that have room, earlier ones first."""
    kept: list[int] = []
    for at in np.flatnonzero(np.isfinite(spots).all(axis=1)).tolist():
        if not (np.abs(spots[kept] - spots[at]) < _LABEL_ROOM).all(axis=1).any():
            kept.append(at)
    return kept
