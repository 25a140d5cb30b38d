"""What a cheap Python objective adds to a fit.

An objective changes which networks breed, and so the training work. The share of the fit's time
that is spent inside the function is therefore given too.
"""

from time import perf_counter

import numpy as np
import pandas as pd

from runs.benchmarks.common import (
    Parser,
    evolved,
    geometric_mean,
    load_split,
    sized,
    summarise,
    tabulate,
    trial,
)

TABLES = ["credit-g", "phoneme", "abalone", "california-housing"]
USUAL = ("error", "correlation", "regularization")


def measure(parts, seed):
    spent, classify = [], parts.classify

    def worst_tenth(c):
        start = perf_counter()
        value = np.quantile(np.abs((c.y_proba[:, 1] if classify else c.y_pred) - c.y_true), 0.9)
        spent.append(perf_counter() - start)
        return value

    plain, extended = (
        trial(evolved(classify, objectives=objectives, random_state=seed), parts)[1]
        for objectives in (USUAL, (*USUAL, worst_tenth))
    )
    return {
        "time with over without": extended / plain,
        "time in objective over all": sum(spent) / extended,
    }


def over_seeds(name):
    runs = [measure(load_split(name), seed) for seed in range(sized(3, 1))]
    return {"table": name, **geometric_mean(pd.DataFrame(runs))}


def main():
    tables = Parser(__doc__, TABLES).parse_args().tables
    summarise(tabulate("objective_cost", map(over_seeds, tables)))


if __name__ == "__main__":
    main()
