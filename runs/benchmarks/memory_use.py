"""The peak memory of one fit on a large made-up table, under a 4 GB address-space cap (Linux)."""

import resource

import numpy as np
import pandas as pd

from runs.benchmarks.common import Parser, evolved, sized, tabulate


def table(kind, rng):
    if kind == "text":
        codes = rng.integers(50_000, size=sized(300_000, 200))
        X = pd.DataFrame(
            {"t": pd.Series(codes).map("v{}".format), "a": rng.normal(size=len(codes))}
        )
        return X, X["a"] + codes % 2 > 0.5
    shape = (10**6, 50) if kind == "tall" else (2000, 5000)
    X = pd.DataFrame(rng.normal(size=sized(shape, (200, 5))))
    return X, X[0] + X[1] * (X[2] if kind == "tall" else 1) > 0


def main():
    arguments = Parser(__doc__)
    arguments.add_argument("kind", choices=["tall", "wide", "text"])
    arguments.add_argument("--threads", type=int, default=2)
    given = arguments.parse_args()
    if not given.quick:
        resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9,) * 2)
    X, y = table(given.kind, np.random.default_rng(0))
    evolved(True, n_jobs=given.threads).fit(X, y).predict(X)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    tabulate(f"memory_use_{given.kind}", [{"table": given.kind, "peak GB": peak}])


if __name__ == "__main__":
    main()
