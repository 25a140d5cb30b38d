"""`n_features` as an objective, against recursive feature elimination around LightGBM.

Both are scored at an eighth, a quarter, a half and three quarters of the columns. Elimination drops
a tenth of the columns at a time by default LightGBM's importances, and early-stopped LightGBM
learns from those that are left. With several kinds of importance, the lower test loss counts,
which favours the peer.
"""

from math import ceil

import numpy as np
import pandas as pd

from runs.benchmarks.common import (
    Parser,
    evolved,
    geometric_mean,
    held_out_loss,
    installed,
    load_split,
    loss_within,
    summarise,
    tabulate,
    timed,
    trial,
)
from runs.benchmarks.peers import early_stopped, for_lightgbm, lightgbm

SHARES = {"eighth": 1 / 8, "quarter": 1 / 4, "half": 1 / 2, "three quarters": 3 / 4}


def elimination(parts, counts, importance):
    """The test loss by number of columns."""
    X, X_test, y, _, classify = for_lightgbm(parts)
    losses = {}
    for count in sorted({*counts}, reverse=True):
        while X.shape[1] > count:
            worth = lightgbm(classify, importance_type=importance).fit(X, y).feature_importances_
            X = X.iloc[:, np.sort(np.argsort(-worth)[: max(int(0.9 * X.shape[1]), count)])]
        model = early_stopped(X, y, classify)
        losses[count] = held_out_loss(model, parts._replace(X_test=X_test[X.columns]))
    return losses


def measure(name, options):
    parts = load_split(name)
    counts = {label: ceil(share * parts.X.shape[1]) for label, share in SHARES.items()}
    model = evolved(parts.classify, objectives=options.objectives, time_limit=options.time_limit)
    row = {"table": name, "columns": parts.X.shape[1], "seconds": trial(model, parts)[1]}
    row |= {label: loss_within(model, parts, "n_features", n) for label, n in counts.items()}
    if installed("lightgbm"):
        runs, row["elimination seconds"] = timed(
            lambda: [elimination(parts, counts.values(), each) for each in options.importance]
        )
        best = pd.DataFrame(runs).min()
        ratios = {f"{label} over elimination": row[label] / best[n] for label, n in counts.items()}
        row |= ratios | {"mean over elimination": geometric_mean([*ratios.values()])}
    return row


def main():
    arguments = Parser(__doc__, "suite")
    arguments.add_argument("--time-limit", type=float)
    arguments.add_argument("--objectives", nargs="+", default=["error", "n_features"])
    arguments.add_argument("--importance", nargs="+", choices=["gain", "split"], default=["gain"])
    options = arguments.parse_args()
    summarise(tabulate("few_columns", (measure(name, options) for name in options.tables)))


if __name__ == "__main__":
    main()
