"""`monotonic_cst` against early-stopped LightGBM with the same constraints.

"worst step" is the largest move of a probability in the forbidden direction, over all points of the
front, as each column sweeps far past its range. It should be zero, up to rounding.
"""

import numpy as np
import pandas as pd

from runs.benchmarks.common import (
    Parser,
    evolved,
    held_out_loss,
    installed,
    load_split,
    sized,
    summarise,
    tabulate,
    trial,
)
from runs.benchmarks.peers import early_stopped, for_lightgbm

# The columns with which the last class must rise, and those with which it must fall.
DIRECTIONS = {
    "adult": (["age", "education_num", "capital_gain", "hours_per_week"], []),
    "heloc": (
        [
            *("ExternalRiskEstimate", "AverageMInFile"),
            *("NumSatisfactoryTrades", "PercentTradesNeverDelq"),
        ],
        ["NetFractionRevolvingBurden", "NumInqLast6M", "PercentTradesWBalance"],
    ),
    "credit_card_default": (["PAY_0", "PAY_2", "PAY_3"], ["LIMIT_BAL", "PAY_AMT1", "PAY_AMT2"]),
}
N_STEPS = 15


def worst_step(model, X, directions):
    points, worst = [model.select(id) for id in model.tradeoffs_.index], 0.0
    for name, direction in directions.items():
        reach = (X[name].max() - X[name].min()) / 2
        values = np.linspace(X[name].min() - reach, X[name].max() + reach, N_STEPS)
        sweep = pd.concat([X[: sized(40, 2)].assign(**{name: value}) for value in values])
        for point in points:
            steps = np.diff(point.predict_proba(sweep)[:, 1].reshape(N_STEPS, -1), axis=0)
            worst = max(worst, float((-direction * steps).max()))
    return worst


def measure(name):
    parts, (rising, falling) = load_split(name), DIRECTIONS[name]
    directions = dict.fromkeys(rising, 1) | dict.fromkeys(falling, -1)
    loss, seconds = trial(model := evolved(True, monotonic_cst=directions), parts)
    row = {"table": name, "loss": loss, "seconds": seconds}
    row["worst step"] = worst_step(model, parts.X_test, directions)
    row["loss over unconstrained"] = loss / trial(evolved(True), parts)[0]
    if installed("lightgbm"):
        signs, plain = [directions.get(column, 0) for column in parts.X], for_lightgbm(parts)
        trees = early_stopped(plain.X, plain.y, True, monotone_constraints=signs)
        row["loss over lightgbm"] = loss / held_out_loss(trees, plain)
    return row


def main():
    arguments = Parser(__doc__, list(DIRECTIONS))
    options = arguments.parse_args()
    if not {*options.tables} <= {*DIRECTIONS}:
        arguments.error(f"directions are known for {', '.join(DIRECTIONS)} only.")
    summarise(tabulate("monotone", map(measure, options.tables)))


if __name__ == "__main__":
    main()
