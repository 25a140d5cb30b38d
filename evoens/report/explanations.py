"""Plots of why a model predicts what it does, in the table's own columns."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from sklearn.base import is_classifier

from evoens.estimators.validation import as_table, column_names
from evoens.limits import LEAST_ROWS
from evoens.names import unknown_name
from evoens.report import style
from evoens.report.rows import sample_positions
from evoens.report.style import BLUE, INK, ORANGE, SMALL, plain

_MOST_BARS = 12
_STEPS, _ROWS_PER_STEP = 25, 200


def plot_importance(model: Any, *, top: int = _MOST_BARS, ax: Axes | None = None) -> Axes:
    """The `top` columns of `feature_importances_`, and the rest as one bar."""
    shares = pd.Series(model.feature_importances_, model._encoder.names)
    ax = style.prepare(ax, "Columns that matter", "share of the loss's rise when it is shuffled")
    if not shares.any():
        return style.note(ax, "No column changes the predictions.")
    _draw_bars(ax, shares[shares > 0], top, "{:.1%}")
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return ax


def plot_contributions(
    model: Any,
    X: Any,
    row: int = 0,
    *,
    label: Any = None,
    top: int = _MOST_BARS,
    ax: Axes | None = None,
) -> Axes:
    """What each column adds to the prediction for the row at this position, as `explain` has it."""
    table = as_table(X)
    if not -len(table) <= row < len(table):
        raise ValueError(f"There is no row {row}: positions run from 0 to {len(table) - 1}.")
    one, unit = table.take([row], axis=0), "the prediction"
    if is_classifier(model):
        likeliest = model.predict_proba(one)[0].argmax() if len(model.classes_) > 2 else -1
        label = model.classes_[likeliest] if label is None else label
        unit = f"the log-odds of {plain(label, 20)}"
    parts = model.explain(one, label).iloc[0]
    title = f"Row {row}: from the base value {parts.iloc[-1]:.4g} to {parts.sum():.4g}"
    ax = style.prepare(ax, title, f"contribution to {unit}")
    cells = dict(zip(_names(model, table), pd.DataFrame(one).astype(object).iloc[0], strict=True))
    parts = parts.iloc[:-1].loc[lambda each: each != 0]
    parts = parts.rename(lambda name: f"{name[:24]} = {_cell_text(cells.get(name))}")
    if parts.empty:
        return style.note(ax, "No column changes this prediction.")
    _draw_bars(ax, parts, top, "{:+.3g}")
    ax.axvline(0, c=INK, lw=0.8)
    return ax


def plot_effect(
    model: Any, X: Any, column: str | int, *, label: Any = None, ax: Axes | None = None
) -> Axes:
    """The mean prediction when `column` is set to each value in turn, and the rest stays as in `X`.

    Numbers run over the middle 90% of their values. Labels are the commonest in `X`, and need five
    rows. A classifier shows the probability of `label`: by default the last of two classes, or
    the class that the column moves most.
    """
    table = as_table(X)
    frame, names = pd.DataFrame(table), _names(model, table)
    if str(column) not in names and column not in range(len(names)):
        raise unknown_name("column", str(column), names)
    place = names.index(str(column)) if str(column) in names else int(column)
    cells = frame.iloc[:, place].infer_objects().dropna()
    ordered = cells.dtype.kind in "iufM" and cells.nunique() > 2
    if ordered:
        values = cells.quantile(np.linspace(0.05, 0.95, _STEPS)).drop_duplicates()
        values = cells.quantile(values.index, "nearest") if _is_whole(cells) else values
    else:
        counts = cells.value_counts()
        values = counts[counts >= LEAST_ROWS].index.to_series().iloc[:_MOST_BARS]
    ax = style.prepare(ax, f"Effect of {plain(names[place])}")
    if values.empty:
        return style.note(ax, f"No value stands for {LEAST_ROWS} rows or more.")
    values = values.drop_duplicates()
    rows = sample_positions(np.ones(len(frame)), _ROWS_PER_STEP)
    grid = frame.take(np.tile(rows, len(values))).reset_index(drop=True)
    grid.isetitem(place, values.repeat(len(rows)).array)
    given = grid if isinstance(table, pd.DataFrame) else grid.to_numpy()
    predicted, unit = _predicted(model, given, label, len(values))
    means = predicted.mean(axis=1)
    low, high = np.quantile(predicted, [0.1, 0.9], axis=1)
    if ordered:
        (curve,) = ax.plot(values, means, c=BLUE)
        band: Any = ax.fill_between(values, low, high, color=BLUE, alpha=0.15, lw=0)
        ax.set(xlabel=plain(names[place]))
        ax.tick_params("x", rotation=20 * (cells.dtype.kind == "M"))
    else:
        order, places = np.argsort(means), np.arange(len(values))
        (curve,) = ax.plot(places, means[order], "o", c=BLUE)
        band = ax.vlines(places, low[order], high[order], BLUE, lw=6, alpha=0.2)
        texts = [plain(_cell_text(value), 18) for value in values.iloc[order]]
        ax.set_xticks(places, texts, fontsize=SMALL, rotation=22, ha="right")
        ax.set_xlim(-0.5, len(values) - 0.5)
    ax.set_ylabel(unit)
    ax.margins(y=0.12)
    entries = {"mean over the rows": curve, "80% of the rows": band}
    style.legend(ax, entries, loc="upper center", ncols=2, borderaxespad=0, frameon=False)
    return ax


def _predicted(model: Any, grid: Any, label: Any, n_values: int) -> tuple[np.ndarray, str]:
    """(values, rows), and what they are."""
    if not is_classifier(model):
        return model.predict(grid).reshape(n_values, -1), "prediction"
    classes = list(model.classes_)
    chances = model.predict_proba(grid).reshape(n_values, -1, len(classes))
    if label is None:
        label = classes[np.ptp(chances.mean(axis=1), axis=0).argmax() if len(classes) > 2 else -1]
    if label not in classes:
        raise unknown_name("class", str(label), map(str, classes))
    return chances[..., classes.index(label)], f"probability of {plain(label, 20)}"


def _names(model: Any, table: Any) -> list[str]:
    """The table's columns as the model calls them, even if they match by position."""
    if model._by_name(table):
        return list(column_names(table))
    names = model._encoder.names
    return [names[at] for at in model._positions(table, model._encoder) or range(len(names))]


def _is_whole(cells: pd.Series) -> bool:
    """Whole numbers may be codes, and nothing lies between those."""
    return cells.dtype.kind != "M" and bool((cells % 1 == 0).all())


def _cell_text(value: Any) -> str:
    if pd.isna(value):
        return "missing"
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _draw_bars(ax: Axes, values: pd.Series, top: int, form: str) -> None:
    """The largest on top. Those past `top` are summed, so that the bars still add up."""
    if top < 1:
        raise ValueError(f"top is a number of columns, at least 1, not {top}.")
    values = values.sort_values(key=np.abs, ascending=False, kind="stable")
    if len(rest := values.iloc[top:]) > 1:
        values = pd.concat([values.iloc[:top], pd.Series({f"{len(rest)} others": rest.sum()})])
    places = -np.arange(len(values))
    bars = ax.barh(places, values, 0.7, color=np.where(values >= 0, BLUE, ORANGE))
    ax.bar_label(bars, [form.format(value) for value in values], padding=3, size=SMALL)
    ax.set_yticks(places, map(plain, values.index), fontsize=9)
    ax.margins(x=0.18)
