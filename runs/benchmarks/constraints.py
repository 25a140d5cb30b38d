"""How often a constraint holds on test rows, and accuracy beside fairlearn's reduction.

Each seed is another split and another search. The sensitive column is context only. fairlearn runs
over LightGBM with a tight and a loose bound, and its accuracy is interpolated at evoens's test gap.
Outside the range of its gaps there is no comparison. Its model predicts at random. evoens runs with
its defaults, and again with fairlearn's time as its limit.
"""

import numpy as np
import pandas as pd

from evoens.objectives.conditions import parse_conditions
from runs.benchmarks.common import (
    Parser,
    evolved,
    installed,
    load_split,
    show,
    sized,
    tabulate,
    timed,
)
from runs.benchmarks.peers import lightgbm

SENSITIVE = {"adult": "sex", "credit_card_default": "SEX"}


def parity_gap(y, predicted, groups):
    return np.ptp([predicted[groups == each].mean() for each in np.unique(groups)])


def odds_gap(y, predicted, groups):
    return max(parity_gap(None, predicted[y == each], groups[y == each]) for each in (0, 1))


def false_alarms(candidate):
    return np.mean(candidate.y_pred[candidate.y_true == 0])


# The constraint, its value on test rows, and fairlearn's name for it.
CONSTRAINTS = {
    "recall": ("recall >= 0.8", lambda y, predicted, _: predicted[y == 1].mean(), None),
    "parity": ("parity_gap <= 0.03", parity_gap, "DemographicParity"),
    "odds": ("equalized_odds_gap <= 0.03", odds_gap, "EqualizedOdds"),
    "own": ("false_alarms <= 0.03", lambda y, predicted, _: predicted[y == 0].mean(), None),
}


def with_fairlearn(parts, groups, moment, bound):
    """Its bound is on each group's distance from the overall rate."""
    from fairlearn import reductions

    both = pd.get_dummies(pd.concat([parts.X, parts.X_test])).to_numpy(float)
    moment = getattr(reductions, moment)(difference_bound=bound)
    model = reductions.ExponentiatedGradient(lightgbm(True), moment, max_iter=sized(50, 1))
    model.fit(both[: len(parts.y)], parts.y, sensitive_features=groups)
    return model.predict(both[len(parts.y) :], random_state=0)


def measure(name, kind, seed, options):
    parts, (constraint, value_of, moment) = load_split(name, seed), CONSTRAINTS[kind]
    context, groups = parts.X.pop(SENSITIVE[name]), parts.X_test.pop(SENSITIVE[name]).to_numpy()

    def scores(predicted):
        return value_of(parts.y_test, predicted, groups), np.mean(predicted == parts.y_test)

    def evolved_row(prefix, time_limit=None):
        own = {"objectives": ("error", "correlation", false_alarms)} if kind == "own" else {}
        model = evolved(
            True, constraints=constraint, random_state=seed, time_limit=time_limit, **own
        )
        seconds = timed(model.fit, parts.X, parts.y, context=context)[1]
        value, accuracy = (
            (np.nan,) * 2 if model.pick_ is None else scores(model.predict(parts.X_test))
        )
        row = {"value": value, "holds": parse_conditions(constraint)[0].holds(value)}
        row |= {"accuracy": accuracy, "seconds": seconds}
        if runs:
            row["lead at equal gap"] = accuracy - np.interp(value, gaps, accuracies, np.nan, np.nan)
            row["time over fairlearn"] = seconds / usual_seconds
        return {prefix + name: each for name, each in row.items()}

    row, runs = {"table": name, "constraint": constraint, "seed": seed}, []
    if moment and seed < options.fairlearn_seeds and all(map(installed, ["fairlearn", "lightgbm"])):
        runs = [timed(with_fairlearn, parts, context, moment, each) for each in options.bounds]
        gaps, accuracies = np.transpose(sorted(scores(predicted) for predicted, _ in runs))
        for end, at in [("tight", 0), ("loose", -1)]:
            row |= {f"fairlearn {end} gap": gaps[at], f"fairlearn {end} accuracy": accuracies[at]}
        usual_seconds = np.mean([took for _, took in runs])
        row |= evolved_row("in its time: ", usual_seconds)
    return row | evolved_row("")


def main():
    arguments = Parser(__doc__, ["adult"])
    arguments.add_argument("--constraints", nargs="+", choices=CONSTRAINTS, default=[*CONSTRAINTS])
    arguments.add_argument("--seeds", type=int, default=10)
    arguments.add_argument("--fairlearn-seeds", type=int, default=2, help="how many of the seeds")
    arguments.add_argument("--bounds", type=float, nargs="+", default=[0.002, 0.025])
    options = arguments.parse_args()
    if not {*options.tables} <= {*SENSITIVE}:
        arguments.error(f"a sensitive column is known for {', '.join(SENSITIVE)} only.")
    rows = (
        measure(name, kind, seed, options)
        for name in options.tables
        for seed in range(options.seeds)
        for kind in options.constraints
    )
    runs = tabulate("constraints", rows, ["table", "constraint", "seed"]).groupby(level=[0, 1])
    show(runs.mean().assign(holds=runs["holds"].sum(), seeds=runs.size()).T)


if __name__ == "__main__":
    main()
