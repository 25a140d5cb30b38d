"""What a cheap Python objective adds to a fit.

An objective changes which networks breed, and so the training work. "in objective" therefore also
gives the share of the fit's time spent inside the function.
"""

from time import perf_counter

import numpy as np
import pandas as pd
from common import evolved, geometric_mean, load_table, parser, show, split, trial

TABLES = ["credit-g", "phoneme", "abalone", "california-housing"]
USUAL = ("error", "correlation", "regularization")


def measure(parts, classify, seed):
    spent = []

    def worst_tenth(c):
        start = perf_counter()
        value = np.quantile(np.abs((c.y_proba[:, 1] if classify else c.y_pred) - c.y_true), 0.9)
        spent.append(perf_counter() - start)
        return value

    plain, extended = (
        trial(evolved(classify, objectives=objectives, random_state=seed), parts, classify)[1]
        for objectives in (USUAL, (*USUAL, worst_tenth))
    )
    return {"time with over without": extended / plain, "in objective": sum(spent) / extended}


def main():
    options, rows = parser(__doc__).parse_args(), {}
    for name in TABLES:
        X, y, classify = load_table(options.data, f"suite/{name}")
        runs = [measure(split(X, y, classify), classify, seed) for seed in range(3)]
        rows[name] = geometric_mean(pd.DataFrame(runs))
    table = pd.DataFrame(rows).T
    table.loc["geometric mean"] = geometric_mean(table)
    show(table, "objective_cost")


if __name__ == "__main__":
    main()
