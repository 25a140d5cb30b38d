"""Plots of predictions against the truth, for any fitted scikit-learn style estimator."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from scipy.stats import binomtest
from sklearn.base import is_classifier

from evoens.estimators.validation import as_table, column_names
from evoens.report import style
from evoens.report.rows import MAX_ROWS, class_codes, sample_rows
from evoens.report.style import BLUE, GREY, INK, RED, key, plain

_MOST_DOTS = 1500
_MOST_LEGEND_ROWS = 10  # more classes are named in place, since a legend would hide them
_MOST_TICKS = 30
_GRID = 140  # steps along each input


def plot_calibration(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """Predicted probability against observed share, in up to ten bins of equal size.

    Two classes show the last one's probability; more classes, that of the predicted class.
    """
    if not hasattr(model, "predict_proba"):
        raise ValueError("Calibration needs a classifier with predict_proba.")
    X, y = sample_rows(model, X, y, MAX_ROWS)
    probabilities, classes = model.predict_proba(X), np.asarray(model.classes_)
    if len(classes) == 2:
        stated, happened, event = probabilities[:, 1], y == classes[1], f"class {plain(classes[1])}"
    else:
        predicted, event = np.asarray(model.predict(X)), "the predicted class"
        stated = probabilities[np.arange(len(y)), class_codes(model, predicted)]
        happened = y == predicted
    ax = style.prepare(
        ax, f"Calibration on {len(y):,} rows", f"probability of {event}", "observed share"
    )
    # Equal probabilities share a bin, so that the order of the rows cannot matter.
    edges = np.quantile(stated, np.linspace(0, 1, np.clip(len(y) // 25, 2, 10) + 1)[1:-1])
    bins = pd.DataFrame({"stated": stated, "happened": happened}).groupby(
        np.searchsorted(edges, stated)
    )
    means, hits = bins.mean(), bins["happened"].sum()
    tests = (binomtest(hit, size) for hit, size in zip(hits, bins.size(), strict=True))
    low, high = np.transpose([test.proportion_ci(method="wilson") for test in tests])
    (ideal,) = ax.plot([0, 1], [0, 1], "--", c=GREY, lw=1)
    (curve,) = ax.plot(means.stated, means.happened, "o-", c=BLUE, ms=4)
    ax.vlines(means.stated, low, high, BLUE, lw=1, alpha=0.6)
    style.legend(ax, {"bins, with 95% intervals": curve, "perfect": ideal}, loc="upper left")
    return ax


def plot_confusion(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """Rows by true class and by what `predict` decides, shaded by their share of the true class."""
    if not is_classifier(model):
        raise ValueError("A confusion matrix needs a classifier.")
    X, y = sample_rows(model, X, y, MAX_ROWS)
    true, decided = (class_codes(model, np.asarray(each)) for each in (y, model.predict(X)))
    counts = np.zeros((n := len(model.classes_), n), int)
    np.add.at(counts, (true[true >= 0], decided[true >= 0]), 1)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    ax = style.prepare(ax, f"Decisions on {counts.sum():,} rows", "predicted", "true")
    ax.imshow(shares, "Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
    labels = [plain(label, 9) for label in model.classes_] * (n <= _MOST_TICKS)
    ax.set_xticks(range(len(labels)), labels, fontsize=style.SMALL, rotation=90 * (n > 6))
    ax.set_yticks(range(len(labels)), labels, fontsize=style.SMALL)
    for (row, column), count in np.ndenumerate(counts) if n <= _MOST_LEGEND_ROWS else ():
        colour = "white" if shares[row, column] > 0.6 else INK
        ax.text(column, row, f"{count:,}", c=colour, ha="center", va="center", size=9)
    return ax


def plot_residuals(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """A regressor's misses against its predictions."""
    if is_classifier(model):
        raise ValueError("Residuals need a regressor. For a classifier, use plot_calibration.")
    X, y = sample_rows(model, X, y, _MOST_DOTS)
    predicted = model.predict(X)
    ax = style.prepare(ax, f"Residuals of {len(y):,} rows", "predicted", "true minus predicted")
    ax.scatter(predicted, y - predicted, 12, BLUE, alpha=0.5, lw=0)
    ax.axhline(0, c=INK, lw=1)
    return ax


def plot_fit(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """The decision boundary or the fitted curve over one or two numeric inputs, with the rows."""
    if not is_drawable(X):
        raise ValueError("A fit can be drawn only over one or two numeric columns.")
    X, y = sample_rows(model, X, y, _MOST_DOTS)
    names, inputs = column_names(X), pd.DataFrame(X).to_numpy(float, na_value=np.nan)
    ticks = [_steps(column, _GRID if len(names) == 2 else 4 * _GRID) for column in inputs.T]
    grid: Any = np.column_stack([each.ravel() for each in np.meshgrid(*ticks)])
    grid = pd.DataFrame(grid, columns=X.columns) if isinstance(X, pd.DataFrame) else grid
    title = ("Fitted curve", "Decision boundary" if is_classifier(model) else "Fitted surface")
    ax = style.prepare(ax, title[len(names) - 1], *map(plain, names))
    if is_classifier(model):
        _draw_classes(ax, model, inputs, y, ticks, grid)
    elif len(names) == 1:
        dots = ax.scatter(inputs[:, 0], y, 12, GREY, lw=0)
        (curve,) = ax.plot(ticks[0], model.predict(grid), c=RED, lw=2)
        ax.set_ylabel("target")
        style.legend(ax, {"rows": dots, "prediction": curve})
    else:
        surface = ax.contourf(*ticks, np.reshape(model.predict(grid), (_GRID, _GRID)), 20)
        dots = ax.scatter(inputs[:, 0], inputs[:, 1], 14, y, edgecolors="white", lw=0.4)
        dots.set_norm(surface.norm)
        ax.figure.colorbar(surface, ax=ax, label="prediction; dots: target", pad=0.02)
    return ax


def is_drawable(X: Any) -> bool:
    table = pd.DataFrame(as_table(X))
    if table.shape[1] > 2:
        return False
    numeric = all(map(pd.api.types.is_numeric_dtype, table.infer_objects().dtypes))
    return numeric and bool(table.notna().any().all())


def _steps(values: np.ndarray, count: int) -> np.ndarray:
    low, high = np.nanmin(values), np.nanmax(values)
    margin = 0.05 * (high - low) or 0.5
    return np.linspace(low - margin, high + margin, count)


def _draw_classes(
    ax: Axes, model: Any, inputs: np.ndarray, y: np.ndarray, ticks: list[np.ndarray], grid: Any
) -> None:
    classes, predicted = list(model.classes_), np.asarray(model.predict(grid))
    looks = style.looks([*classes, *pd.unique(y)])
    if len(ticks) == 1:
        sure = predicted[:, None] == np.asarray(model.classes_)
        curves = model.predict_proba(grid) if hasattr(model, "predict_proba") else sure
        for label, curve in zip(classes, curves.T, strict=True):
            ax.plot(ticks[0], curve, c=looks[label][0])
        # Each class's rows lie in a band of their own, below the curves.
        bands = pd.Index(list(looks), dtype=object).get_indexer(y.astype(object))
        inputs = np.column_stack([inputs, -0.05 - 0.15 * bands / len(looks)])
        ax.set(ylabel="probability", yticks=np.linspace(0, 1, 6))
    else:
        codes = pd.Index(model.classes_).get_indexer(predicted).reshape(_GRID, _GRID)
        colours = ListedColormap([looks[label][0] for label in classes])
        ax.pcolormesh(*ticks, codes, cmap=colours, vmin=-0.5, vmax=len(classes) - 0.5, alpha=0.15)
        for field in _boundary_fields(model, grid, codes):
            ax.contour(*ticks, field, [0], colors=INK, linewidths=1.2)
    for label, (colour, marker) in looks.items():
        ax.scatter(inputs[y == label, 0], inputs[y == label, 1], 14, colour, marker=marker, lw=0)
    if len(looks) <= _MOST_LEGEND_ROWS:
        keys = {
            plain(label): key(marker, colour, ms=5) for label, (colour, marker) in looks.items()
        }
        style.legend(ax, keys)
        return
    plate = {"color": "white", "alpha": 0.7, "pad": 1}
    for label, (across, up) in pd.DataFrame(inputs).groupby(y).median().dropna().iterrows():
        ax.text(across, up, plain(label), size=style.SMALL, ha="center", va="center", bbox=plate)


def _boundary_fields(model: Any, grid: Any, codes: np.ndarray) -> list[np.ndarray]:
    """Per predicted class, a field that changes sign at its border; smooth with probabilities."""
    scores = np.eye(len(model.classes_))[codes]
    if hasattr(model, "predict_proba"):
        probabilities = model.predict_proba(grid).reshape(scores.shape)
        if (probabilities.argmax(axis=2) == codes).all():  # not so with a moved threshold
            scores = probabilities
    found = np.unique(codes)[1:]  # the first class's border is made of the others'
    return [scores[..., code] - np.delete(scores, code, axis=2).max(axis=2) for code in found]
