"""The peak memory of one fit on a large made-up table, under a 4 GB address-space cap (Linux)."""

import argparse
import resource

import numpy as np
import pandas as pd

from evoens import EvoEnsembleClassifier


def table(kind, rng):
    if kind == "text":
        codes = rng.integers(50_000, size=300_000)
        X = pd.DataFrame({"t": pd.Series(codes).map("v{}".format), "a": rng.normal(size=300_000)})
        return X, X["a"] + codes % 2 > 0.5
    X = pd.DataFrame(rng.normal(size=(10**6, 50) if kind == "tall" else (2000, 5000)))
    return X, X[0] + X[1] * (X[2] if kind == "tall" else 1) > 0


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("kind", choices=["tall", "wide", "text"])
    arguments.add_argument("--threads", type=int, default=2)
    given = arguments.parse_args()
    resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9,) * 2)
    X, y = table(given.kind, np.random.default_rng(0))
    EvoEnsembleClassifier(n_jobs=given.threads).fit(X, y).predict(X)
    print(f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.1f} GB")
