"""Scores with intervals, on rows that the search never saw, for every point of both fronts."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from evoens.ensemble.ensemble import Ensemble, mean_outputs
from evoens.estimators.validation import as_context, as_groups, as_table, as_target, as_weights
from evoens.objectives import builtin
from evoens.objectives.candidate import Candidate, ScoredRows
from evoens.objectives.objective import Objective
from evoens.report.intervals import CONFIDENCE, Means, Score, bootstrap_rows, percentiles
from evoens.report.measures import candidate_of, metric_name, run_measures, scored_rows, value_of
from evoens.report.points import lean_point
from evoens.report.rows import MAX_ROWS, class_codes, sample_positions
from evoens.targets.base import Truth
from evoens.targets.classes import PROBABILITY_FLOOR
from evoens.targets.quantiles import Quantile

_BASELINE = "baseline"
_MAXIMIZED, _RATES = ("accuracy", "r2"), ("accuracy", "error_rate")
# Limits are counts and not seconds, so that the scores repeat themselves on any machine.
_MOST_PRODUCTS, _MOST_OUTPUTS = 5e10, 2e7  # rows times parameters, and times outputs
_MOST_RESAMPLED_ROWS, _ROWS_PER_CALL = 1e7, 6000  # a call of an objective counts as so many rows
_BUILT_IN_COST = 0.1  # beside that of a scorer or a user's function
_MANY_RESAMPLES, _FEW_RESAMPLES = 199, 39

Outputs = tuple[np.ndarray, np.ndarray]  # and the shifts that turn them into decisions
Resampled = dict[str, dict[str, np.ndarray]]  # by point, and by the score's name


def evaluate(
    model: Any,
    X_test: Any,
    y_test: Any,
    y_train: Any,
    sample_weight: Any = None,
    context: Any = None,
    groups: Any = None,
) -> dict[str, Any]:
    """Held-out scores as plain JSON: `points[str(id)][name]` and `baseline[name]`.

    Each is a `value` between `low` and `high`. `metrics` names them: the run's metric, its
    objectives and constraints, which may read `context`, and the task's usual scores. `unscored`
    says why any is missing. The baseline is the best constant for `y_train`. With `groups`, the
    intervals allow for a group's rows being alike.
    """
    check_is_fitted(model)
    classify, target, X = is_classifier(model), model._target, as_table(X_test)
    y, weights = as_target(y_test, len(X), classify), as_weights(sample_weight, len(X))
    context = as_context(context, len(X))
    groups = np.arange(len(X)) if groups is None else as_groups(groups, len(X))
    first = [id for id in (model.pick_, lean_point(model)) if id is not None]
    ids = dict.fromkeys([*first, *model.tradeoffs_.index, *model.front_.index])
    ensembles = {str(id): model._point(id) for id in ids}
    used = sample_positions(weights, _quick_rows([*ensembles.values()]))
    X, y, weights = X.take(used, axis=0), y[used], weights[used]
    groups = pd.factorize(groups[used])[0]

    constant, trivial = _constant(model, as_target(y_train, len(y_train), classify))
    outputs = _outputs(model, ensembles, X)
    outputs[_BASELINE] = np.tile(constant, len(y)), np.zeros((len(constant), len(y)), np.float32)
    codes = class_codes(model, y) if classify else np.zeros(len(y), int)
    means = Means(weights, groups)
    values = {
        key: _of_classes(means, target, codes, *own)
        if classify
        else _of_values(means, target, y, own[0])
        for key, own in outputs.items()
    }

    known, headline = codes >= 0, metric_name(model)  # objectives know no other labels
    measures: dict[str, Objective] = {}
    unscored: dict[str, str] = {}
    if known.any():
        labels = model.classes_[codes[known]] if classify else y
        context = None if context is None else context.iloc[used[known]].reset_index(drop=True)
        rows = scored_rows(target, labels, weights[known], context, model._encoder)
        with warnings.catch_warnings(action="ignore"):  # of scores that a sample leaves undefined
            measures, unscored = run_measures(model, rows)
            models = {key: each.models for key, each in ensembles.items()}
            candidates = {
                key: candidate_of(rows, own[:, known], shifts[:, known], models.get(key, ()))
                for key, (own, shifts) in outputs.items()
            }
            pending = {
                name: each
                for name, each in measures.items()
                if name not in values[_BASELINE] or not _is_built_in(each)
            }
            groups = pd.factorize(groups[known])[0]
            for key, own in _resampled(pending, candidates, rows, groups).items():
                values[key] |= own

    usual = ["log_loss", "accuracy"] if classify else ["rmse", "mae", "r2"]
    metrics = list(dict.fromkeys([*measures, *usual]))
    if headline in unscored:  # an objective must not take the lead
        metrics.insert(0, metrics.pop(metrics.index(usual[0])))
    maximized = [n for n in metrics if (measures[n].maximize if n in measures else n in _MAXIMIZED)]
    scores = {
        key: {name: _interval(name, own[name], means) for name in metrics}
        for key, own in values.items()
    }
    for each in scores.values() if headline in measures else ():
        each["error"] = _from_one(each[headline]) if headline in maximized else each[headline]
    return {
        "n_rows": len(y),
        "n_unseen_labels": int((~known).sum()),
        "confidence": CONFIDENCE,
        "metrics": metrics,
        "maximized": maximized,
        "unscored": unscored,
        "pick": model.pick_,
        "trivial": trivial,
        "advantage": _advantage(values, model.pick_, metrics[0], metrics[0] in maximized),
        "baseline": scores.pop(_BASELINE),
        "points": scores,
    }


def _quick_rows(ensembles: list[Ensemble]) -> int:
    size = sum(model.n_parameters for each in ensembles for model in each.models)
    width = len(ensembles) * max(len(each.bias) for each in ensembles)
    return int(max(MAX_ROWS, min(_MOST_PRODUCTS / (size + 1), _MOST_OUTPUTS / width)))


def _outputs(model: Any, ensembles: Mapping[str, Ensemble], X: Any) -> dict[str, Outputs]:
    """The rows are encoded once for all points."""

    def of_all(encoded: np.ndarray) -> np.ndarray:
        parts = []
        for each in ensembles.values():
            own = each.outputs(encoded, model._target)
            shifts = mean_outputs((each.decision,), encoded) if each.decision else 0
            parts.append([own, shifts + np.zeros_like(own)])
        return np.array(parts, np.float32)

    joined = model._in_chunks(X, lambda: (model._encoder, of_all), lambda a: np.moveaxis(a, -1, 0))
    pairs = np.ascontiguousarray(np.moveaxis(joined, 0, -1))
    return {key: (own, shifts) for key, (own, shifts) in zip(ensembles, pairs, strict=True)}


def _constant(model: Any, y: np.ndarray) -> tuple[np.ndarray, str]:
    """The outputs of the best constant, and its name."""
    target = model._target
    if target.n_classes:
        shares = (class_codes(model, y)[:, None] == np.arange(target.n_classes)).mean(axis=0)
        return target.outputs(shares[None], floor=1e-12), "class shares"
    value, name = y.mean(), "mean"
    if isinstance(target, Quantile):
        level = target.setting
        value, name = np.quantile(y, level), "median" if level == 0.5 else f"{level:g} quantile"
    return target.outputs(target.encode(np.array([[value]]))), name


def _of_classes(
    means: Means, target: Any, codes: np.ndarray, outputs: np.ndarray, shifts: np.ndarray
) -> dict[str, np.ndarray]:
    """A label that training never saw is a mistake, at the floor probability."""
    chances = target.predictions(outputs.astype(float))[np.arange(len(codes)), codes]
    losses = -np.log(np.maximum(chances * (codes >= 0), PROBABILITY_FLOOR))
    right = target.decisions(outputs + shifts) == codes
    parts = {"log_loss": losses, "accuracy": right, "error_rate": ~right}
    return {name: means.of(each) for name, each in parts.items()}


def _of_values(
    means: Means, target: Any, y: np.ndarray, outputs: np.ndarray
) -> dict[str, np.ndarray]:
    misses, centred = target.decode(target.predictions(outputs)) - y, y - y[0]
    mse, mae, mean, square = map(means.of, [misses**2, np.abs(misses), centred, centred**2])
    variance = square - mean**2
    r2 = 1 - mse / np.where(variance > 1e-12 * square, variance, np.nan)
    scores = {"rmse": mse**0.5, "mse": mse, "mae": mae, "r2": r2}
    if target.metric not in scores:
        losses = target.row_losses(outputs, Truth(goals := target.encode(y), y, target))
        losses = np.where(goals >= target.lowest, losses, np.nan)
        scores[target.metric] = np.array([*map(target.as_metric, means.of(losses))])
    return scores


def _is_built_in(objective: Objective) -> bool:
    function = getattr(objective.fn, "func", objective.fn)
    return getattr(function, "__module__", "") == builtin.__name__


def _resampled(
    measures: Mapping[str, Objective],
    candidates: Mapping[str, Candidate],
    rows: ScoredRows,
    groups: np.ndarray,
) -> Resampled:
    """The first point and the baseline get many samples. Others get few, while the work allows."""
    n, rng = len(rows.y_true), np.random.default_rng(0)
    cost = (n + _ROWS_PER_CALL) * sum(
        _BUILT_IN_COST if _is_built_in(each) else 1 for each in measures.values()
    )
    calls = int(_MOST_RESAMPLED_ROWS / (cost or 1))
    many = int(np.clip(calls // 2, _FEW_RESAMPLES, _MANY_RESAMPLES))
    leading = [next(iter(candidates)), _BASELINE]
    others = [key for key in candidates if key not in leading]
    others = others[: max((calls - 2 * many) // _FEW_RESAMPLES, 3)]
    found = {
        key: {name: [value_of(each, candidate)] for name, each in measures.items()}
        for key, candidate in candidates.items()
    }
    for count in range(many if measures and groups.any() else 0):
        sample = rows.subset(drawn := bootstrap_rows(groups, rng))
        for key in leading + others * (count < _FEW_RESAMPLES):
            candidate = candidates[key].on(drawn, sample)
            for name, each in measures.items():
                found[key][name].append(value_of(each, candidate))
    return {key: {name: np.array(each) for name, each in own.items()} for key, own in found.items()}


def _interval(name: str, values: np.ndarray, means: Means) -> Score:
    is_rate = means.of_single_rows and name in _RATES and 0 <= values[0] <= 1 + 1e-9
    if is_rate:
        return means.wilson(values[0])
    # With every positive row right, all samples agree on a recall of 1, which proves nothing.
    return percentiles(values[:1] if (values == 1).all() else values)


def _from_one(score: Score) -> Score:
    turned = (None if (end := score[key]) is None else 1 - end for key in ("value", "high", "low"))
    return dict(zip(score, turned, strict=True))


def _advantage(values: Resampled, pick: int | None, name: str, maximize: bool) -> Score | None:
    """How much better the pick is than the baseline, on the same samples of the rows."""
    if pick is None:
        return None
    return percentiles((values[_BASELINE][name] - values[str(pick)][name]) * (1 - 2 * maximize))
