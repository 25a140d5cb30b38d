"""Plots of how the members of an ensemble differ."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.base import is_classifier

from evoens.diversity import kappa_error_pairs
from evoens.report import style
from evoens.report.rows import MAX_ROWS, class_codes, quietly_select, sample_rows
from evoens.report.style import BLUE, GREY, INK, plain

_MOST_MEMBERS = 24
_MOST_NUMBERS = 8  # members for which the cells have room for their values


def plot_error_correlation(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """The correlation between the residuals of the pick's members, the heaviest first.

    A classifier's residuals are its probabilities minus the true class's indicator.
    """
    members = model.members_of().sort_values("weight", ascending=False)[:_MOST_MEMBERS]
    X, y = sample_rows(model, X, y, MAX_ROWS)
    ax = style.prepare(ax, "Error correlation of the pick's members", "member id")
    if len(y) < 2:
        return style.note(ax, "One row has no correlation.")
    pick = quietly_select(model, model.pick_)
    predictions = pick.member_predictions(X)[pick.population_.index.get_indexer(members.index)]
    truth = y[:, None]
    if is_classifier(model):
        truth = class_codes(model, y)[:, None] == np.arange(len(model.classes_))
    residuals = (predictions - truth).reshape(len(members), -1)
    with np.errstate(invalid="ignore", divide="ignore"):  # a faultless member has no correlation
        matrix = np.atleast_2d(np.corrcoef(residuals))
    lowest = min(np.nanmin(matrix, initial=1), 0.9)
    image = ax.imshow(matrix, "viridis", vmin=lowest, vmax=1, aspect="auto", interpolation="none")
    ax.figure.colorbar(image, ax=ax, pad=0.02).ax.tick_params(labelsize=9)
    places, many = range(len(members)), len(members) > _MOST_NUMBERS
    labels = [f"{plain(family)} {id}" for id, family in members.family.items()]
    ax.set_xticks(places, members.index, fontsize=style.SMALL, rotation=90 * (len(members) > 12))
    ax.set_yticks(places, labels, fontsize=style.SMALL)
    for (row, column), value in [] if many else np.ndenumerate(matrix):
        colour = INK if value > (1 + lowest) / 2 else "white"
        ax.text(column, row, f"{value:.2f}", c=colour, ha="center", va="center", size=style.SMALL)
    return ax


def plot_kappa_error(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """For each pair of networks in the population, their agreement against their mean error."""
    if not is_classifier(model):
        raise ValueError("A kappa-error diagram needs a classifier.")
    X, y = sample_rows(model, X, y, MAX_ROWS)
    predictions = model.member_predictions(X).argmax(axis=2)
    ax = style.prepare(ax, "Kappa-error diagram", "kappa (1: always agree)", "mean error rate")
    if len(predictions) < 2:
        return style.note(ax, "One network makes no pair.")
    pairs = kappa_error_pairs(predictions, class_codes(model, y))
    members = [] if model.pick_ is None else model.members_of().index
    in_pick = model.population_.index.isin(members)
    both, entries = in_pick[pairs["first"]] & in_pick[pairs["second"]], {}
    for label, shown, colour, alpha in (
        ("other pairs", pairs[~both], GREY, 0.4),
        ("both in the pick", pairs[both], BLUE, 0.9),
    ):
        if len(shown):
            entries[label] = ax.scatter(shown.kappa, shown.error, 18, colour, alpha=alpha, lw=0)
    ax.margins(y=0.14)
    style.legend(ax, entries, loc="upper center", ncols=2, borderaxespad=0, edgecolor=GREY)
    return ax
