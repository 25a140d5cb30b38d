"""Test error of RNCL and NCL as training labels are flipped, on the tables' official splits."""

import numpy as np
import pandas as pd

from evoens import NCLClassifier, RNCLClassifier
from runs.benchmarks.common import Parser, load_table, official_splits, show, sized

TABLES, NOISE = ("synth", "banana", "waveform", "german"), (0, 0.1, 0.2, 0.3)


def models(seed):
    shared = {"hidden_units": (8,), "random_state": seed}
    return {
        "ncl_unregularised": NCLClassifier(penalty=1, alpha=0, epochs=210, **shared),
        "ncl_fixed_alpha": NCLClassifier(**shared),
        "rncl": RNCLClassifier(epochs=30, **shared),  # seven rounds: 210 epochs too
    }


def main():
    tables, records = Parser(__doc__, TABLES).parse_args().tables, []
    n_repeats = sized(5, 1)
    for table in tables:
        (X, y, _), splits = load_table(table), official_splits(table)
        for seed in range(n_repeats):
            train, test = splits[seed % len(splits)]
            for noise in NOISE:
                noisy = y[train] ^ (np.random.default_rng(seed).random(len(train)) < noise)
                errors = {
                    name: 100 - 100 * model.fit(X.iloc[train], noisy).score(X.iloc[test], y[test])
                    for name, model in models(seed).items()
                }
                records.append({"table": table, "noise": noise, **errors})
    print(f"Test error in percent, mean of {n_repeats} repeats")
    show(pd.DataFrame(records).groupby(["table", "noise"]).mean().round(1), "rncl_noise")


if __name__ == "__main__":
    main()
