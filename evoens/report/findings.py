"""A run's result in plain sentences, for the terminal and the page alike."""

from collections.abc import Iterator
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from evoens.estimators.fronts import LEAN_WITHIN, leanest
from evoens.estimators.monotone import directions_by_column
from evoens.members.networks.network import Network
from evoens.objectives.conditions import Condition, parse_conditions
from evoens.report.intervals import Score
from evoens.report.measures import own_names
from evoens.report.points import breaks_constraints, lean_point

Holdout = dict[str, Any]
_NAMED_COLUMNS, _LEAST_SHARE = 5, 0.005
_SMALLER = 3  # a small point has at most a third of the size of the one before
_MEANINGS = {
    "log_loss": "how far the stated probabilities are from what happened",
    "brier": "the squared miss of the stated probabilities",
    "error_rate": "the share of wrong decisions",
    "balanced_error_rate": "the share of wrong decisions, with every class counting alike",
    "accuracy": "the share of right decisions",
    "roc_auc": "how often a positive row is ranked above a negative one",
    "rmse": "the typical miss in the target's units, with large misses counting more",
    "mae": "the mean miss in the target's units",
    "pinball_loss": "the mean miss, weighted so that the wanted quantile does best",
    **dict.fromkeys(
        ["poisson_deviance", "gamma_deviance", "tweedie_deviance"],
        "the miss, relative to the size of the prediction",
    ),
}


class Finding(NamedTuple):
    topic: str
    text: str
    level: str = ""  # "good", "doubtful" or "bad", if it is a verdict


def findings(model: Any, holdout: Holdout | None, no_scores: str) -> list[Finding]:
    """Of the pick. `no_scores` says why there is no `holdout`."""
    if model.pick_ is None:
        text = f"No ensemble meets the constraints ({', '.join(model.constraints_)})"
        return [Finding("Result", f"{text}, so none was picked.", "bad")]
    found = [
        *_quality(model, holdout, no_scores),
        *constraint_findings(model, holdout, model.pick_),
        *_rules(model),
    ]
    if len(shares := importances(model).loc[lambda each: each >= _LEAST_SHARE]):
        named = (f"{name} ({share:.0%})" for name, share in shares.iloc[:_NAMED_COLUMNS].items())
        found.append(Finding("Columns", f"What matters most: {', '.join(named)}."))
    return found


def importances(model: Any) -> pd.Series:
    """The pick's that are above zero, the largest first. Formats 1 and 2 hold none."""
    if model.pick_ is None or model._background is None:
        return pd.Series([], dtype=float)
    shares = pd.Series(model.feature_importances_, model._encoder.names)
    return shares[shares > 0].sort_values(ascending=False, kind="stable")


def shortlist(model: Any) -> dict[int, str]:
    """The few points worth choosing, each with what it is."""
    if (pick := model.pick_) is None:
        return {int(id): "closest" for id in model.tradeoffs_.index[:1]}
    points, last = model.tradeoffs_, cast(int, lean_point(model))
    roles = {pick: "pick"} | {last: "lean" if last != pick else "pick, lean"}
    allowed, sizes = points[~breaks_constraints(points)], points["n_parameters"]
    for role in ("small", "smaller"):
        small = allowed[allowed["n_parameters"] <= sizes[last] / _SMALLER]
        if len(small):  # the most accurate, or a smaller one that is all but as good
            at = leanest(small["error"], small["n_parameters"], small["error"].min())
            roles[last := int(small.index[at])] = role
    return roles


def choice_notes(model: Any) -> list[str]:
    """What the shortlist's names and the pick's twins mean."""
    if model.pick_ is None:
        return []
    notes = [
        "The pick did best in the search. The lean point is the smallest within "
        f"{LEAN_WITHIN:.0%} of its expected error."
    ]
    pick = model.tradeoffs_.loc[model.pick_]
    if pick.get("expected_error", np.nan) < pick["error"]:
        notes.append(
            f"The pick averages {pick['n_twins']:.0f} twins (copies trained on different rows) of "
            f"each network, which should lower its error from {number(pick['error'])} to "
            f"{number(pick['expected_error'])} (expected_error)."
        )
    return notes


def constraint_findings(model: Any, holdout: Holdout | None, id: int) -> list[Finding]:
    tables = (model.tradeoffs_, model.front_, model.population_)
    point = next(table for table in tables if id in table.index).loc[id]
    scores = holdout["points"].get(str(id), {}) if holdout else {}
    found = []
    for each in parse_conditions(model.constraints_):
        value = point.get(each.name, np.nan)
        searched = f"{number(value)} in the search"
        if (score := scores.get(each.name)) and score["value"] is not None:
            verdict, level = _verdict(each, score)
            text = f"{verdict}: {_with_interval(score)} on the held-out rows, and {searched}."
        elif np.isnan(value):
            text, level = "was not checked.", "doubtful"
        elif not each.holds(value):
            text, level = f"is broken: {searched}.", "bad"
        elif _is_exact(each.name, holdout):
            text, level = f"holds: it is {number(value)}.", "good"
        else:
            why = holdout.get("unscored", {}).get(each.name, "") if holdout else ""
            text = f"is not checked on held-out rows; it is {searched}. {why}".strip()
            level = "doubtful"
        found.append(Finding("Constraint", f"{each} {text}", level))
    return found


def baseline_name(holdout: Holdout) -> str:
    usual = "class shares" if "accuracy" in holdout["metrics"] else "mean"
    return str(holdout.get("trivial", usual))


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 or value % 1 == 0 else f"{value:#.4g}"


def _quality(model: Any, holdout: Holdout | None, no_scores: str) -> Iterator[Finding]:
    if not holdout:
        error = model.tradeoffs_["error"][model.pick_]
        text = (
            f" The search scored the pick's {model.metric_} as {number(error)}, which flatters it."
        )
        yield Finding("Result", no_scores + text * bool(np.isfinite(error)), "doubtful")
        return
    name, own = holdout["metrics"][0], holdout["points"][str(model.pick_)]
    verdict, level = _comparison(holdout.get("advantage"))
    yield Finding(
        "Result",
        f"{verdict}On {holdout['n_rows']:,} held-out rows the pick's {name} is "
        f"{_with_interval(own[name])}, against {_value(holdout['baseline'][name])} for the "
        f"trivial baseline, which gives every row the {baseline_name(holdout)}.",
        level,
    )
    better = "higher" if name in holdout.get("maximized", ()) else "lower"
    text = f"{name} is {_MEANINGS.get(name, 'the metric')}; {better} is better."
    if name != "accuracy" and "accuracy" in own:
        right, usual = (scores["accuracy"]["value"] for scores in (own, holdout["baseline"]))
        text += f" {right:.1%} of the decisions are right, against {usual:.1%} for the baseline."
        if right < usual and model._deciding and model.constraints_:
            text += " The decisions are chosen to meet the constraints."
    elif name != "r2" and own.get("r2", {}).get("value") is not None:
        text += f" R² is {own['r2']['value']:.3f}."
    yield Finding("Meaning", text)
    for subset, part in holdout.get("subsets", {}).items():
        if score := part["points"][str(model.pick_)].get(name):
            text = f"On the {part['n_rows']:,} with a {subset}, it is {_with_interval(score)}."
            yield Finding("Rows", text)
    constrained = {each.name for each in parse_conditions(model.constraints_)}
    for other in own_names(model):
        if other in own and other not in (name, *constrained):
            yield Finding("Objective", f"{other} is {_with_interval(own[other])} on those rows.")
    for other, why in holdout.get("unscored", {}).items():
        if other not in constrained:
            yield Finding("Objective", f"{other} has no held-out score. {why}", "doubtful")


def _rules(model: Any) -> Iterator[Finding]:
    """What an auditor must know of how the pick decides."""
    if (rule := model.ensemble_.decision) and rule.varies_with:
        inferred = any(isinstance(each, Network) for each in rule.guides)
        how = ", as inferred from each row's other columns" * inferred
        text = f"The threshold for a decision varies with {rule.varies_with}{how}."
        yield Finding("Rule", f"{text} Check that this is allowed.", "doubtful")
    names, classes = model._encoder.names, getattr(model, "classes_", None)
    subject = "The prediction" if classes is None else f"The probability of {classes[-1]}"
    directions = directions_by_column(model.monotonic_cst, model._encoder)
    for sign, move in ((1, "falls"), (-1, "rises")):
        if own := [names[at] for at, each in directions.items() if each == sign]:
            yield Finding("Monotone", f"{subject} never {move} as {' or '.join(own)} rises.")


def _comparison(advantage: Score | None) -> tuple[str, str]:
    value, low, high = map((advantage or {}).get, ("value", "low", "high"))
    if value is None or low is None or high is None:
        return "", ""
    if low > 0:
        return "Clearly better than the baseline. ", "good"
    if high < 0:
        return "Worse than the baseline. ", "bad"
    if value < 0:
        return "Worse than the baseline, though perhaps by chance. ", "bad"
    return "Not clearly better than the baseline. ", "doubtful"


def _verdict(condition: Condition, score: Score) -> tuple[str, str]:
    holds = condition.holds(score["value"])
    ends = (score["low"], score["high"])
    if all(end is not None and condition.holds(end) == holds for end in ends):
        return ("holds", "good") if holds else ("is broken", "bad")
    if holds:
        return "is met, but could fail on other rows", "doubtful"
    return "is broken, though perhaps by chance", "bad"


def _is_exact(name: str, holdout: Holdout | None) -> bool:
    """Whether no rows could change it. `evaluate` accounts for all that they could."""
    if name in ("n_parameters", "n_features"):
        return True
    if not holdout or "unscored" not in holdout or name == "error":
        return False
    return name not in (*holdout["unscored"], *holdout["metrics"])


def _value(score: Score) -> str:
    return "undefined" if score["value"] is None else number(score["value"])


def _with_interval(score: Score) -> str:
    if score["low"] is None or score["high"] is None:
        return _value(score)
    return f"{_value(score)} [{number(score['low'])}, {number(score['high'])}]"
