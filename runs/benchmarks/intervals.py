"""`predict_interval` against conformalised LightGBM quantiles (Romano and others, 2019).

LightGBM learns from three quarters of the training rows and is calibrated on the rest. Both are
scored in the same quarters of the test rows, ordered by evoens's prediction.
"""

import numpy as np

from runs.benchmarks.common import (
    Parser,
    evolved,
    installed,
    load_split,
    show,
    split,
    summarise,
    tabulate,
)
from runs.benchmarks.peers import early_stopped, for_lightgbm

TABLES = [
    "abalone",
    "airfoil",
    "bike-hourly",
    "california-housing",
    "concrete",
    "cpu_act",
    "kin8nm",
]


def conformalised_quantiles(parts, coverage):
    parts = for_lightgbm(parts)
    X, X_check, y, y_check, _ = split(parts.X, parts.y, False, share=0.25)
    low, high = (
        early_stopped(X, y, False, objective="quantile", alpha=level)
        for level in ((1 - coverage) / 2, (1 + coverage) / 2)
    )
    misses = np.maximum(low.predict(X_check) - y_check, y_check - high.predict(X_check))
    margin = np.quantile(misses, min(coverage * (1 + 1 / len(misses)), 1), method="inverted_cdf")
    return np.c_[low.predict(parts.X_test) - margin, high.predict(parts.X_test) + margin]


def measure(name, coverage):
    parts = load_split(name)
    model, y = evolved(False).fit(parts.X, parts.y), parts.y_test
    quarters = np.array_split(np.argsort(model.predict(parts.X_test)), 4)

    def scores(bounds):
        inside = (bounds[:, 0] <= y) & (y <= bounds[:, 1])
        shares = {f"coverage {at}/4": inside[rows].mean() for at, rows in enumerate(quarters, 1)}
        return {"coverage": inside.mean(), **shares, "width": np.diff(bounds).mean()}

    row = {"table": name, "test rows": len(y)} | scores(
        model.predict_interval(parts.X_test, coverage)
    )
    if installed("lightgbm"):
        theirs = scores(conformalised_quantiles(parts, coverage))
        row |= {f"lightgbm {score}": value for score, value in theirs.items()}
        row["width over lightgbm"] = row["width"] / theirs["width"]
    return row


def main():
    arguments = Parser(__doc__, TABLES)
    arguments.add_argument("--coverage", type=float, default=0.9)
    options = arguments.parse_args()
    table = tabulate("intervals", (measure(name, options.coverage) for name in options.tables))
    show(table.filter(like="coverage").agg(["mean", "min", "max"]).T)
    summarise(table)


if __name__ == "__main__":
    main()
