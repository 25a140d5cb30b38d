"""Each regression loss against early-stopped LightGBM with the same loss.

Gamma needs positive targets, so it gets only such rows. Times are over a squared-error fit's on the
same rows. "below" is the share of test targets under the prediction.
"""

from functools import partial

import numpy as np
from sklearn.metrics import mean_absolute_error, mean_pinball_loss, mean_tweedie_deviance

from runs.benchmarks.common import (
    Parser,
    Split,
    evolved,
    installed,
    load_split,
    summarise,
    tabulate,
    trial,
)
from runs.benchmarks.peers import early_stopped, for_lightgbm

TABLES = ["kc_house_sales", "diamonds", "motor_claims_be"]
# evoens's settings, LightGBM's, and the metric
LOSSES = {
    "absolute_error": (dict(loss="absolute_error"), dict(objective="l1"), mean_absolute_error),
    **{
        f"quantile_{level}": (
            dict(loss="quantile", quantile=level),
            dict(objective="quantile", alpha=level),
            partial(mean_pinball_loss, alpha=level),
        )
        for level in (0.05, 0.95)
    },
    **{
        name: (dict(loss=name), dict(objective=name), partial(mean_tweedie_deviance, power=power))
        for name, power in [("poisson", 1), ("tweedie", 1.5), ("gamma", 2)]
    },
}


def positive(parts):
    fit, test = parts.y > 0, parts.y_test > 0
    return Split(parts.X[fit], parts.X_test[test], parts.y[fit], parts.y_test[test], False)


def measure(name, losses):
    every, squared_seconds = load_split(name), {}
    for loss in losses:
        ours, theirs, metric = LOSSES[loss]
        parts = positive(every) if loss == "gamma" else every
        if (n_rows := len(parts.y)) not in squared_seconds:
            squared_seconds[n_rows] = trial(evolved(False), parts)[1]
        seconds = trial(model := evolved(False, **ours), parts)[1]
        predicted = model.predict(parts.X_test)
        row = {"table": name, "loss": loss, "evoens": metric(parts.y_test, predicted)}
        row["below"] = np.mean(parts.y_test < predicted)
        row["time over squared error"] = seconds / squared_seconds[n_rows]
        if installed("lightgbm"):
            X, X_test, y, y_test, _ = for_lightgbm(parts)
            row["lightgbm"] = metric(y_test, early_stopped(X, y, False, **theirs).predict(X_test))
            row["loss over lightgbm"] = row["evoens"] / row["lightgbm"]
        yield row


def main():
    arguments = Parser(__doc__, TABLES)
    arguments.add_argument("--losses", nargs="+", choices=LOSSES, default=list(LOSSES))
    options = arguments.parse_args()
    rows = (row for name in options.tables for row in measure(name, options.losses))
    summarise(tabulate("losses", rows, ["table", "loss"]))


if __name__ == "__main__":
    main()
