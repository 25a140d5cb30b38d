"""Test error of RNCL and NCL as training labels are flipped, on the tables' official splits."""

import numpy as np
import pandas as pd
from common import load_table, parser, show

from evoens import NCLClassifier, RNCLClassifier

TABLES, NOISE, N_REPEATS = ("synth", "banana", "waveform", "german"), (0, 0.1, 0.2, 0.3), 5


def models(seed):
    shared = {"hidden_units": (8,), "random_state": seed}
    return {
        "ncl_unregularised": NCLClassifier(penalty=1, alpha=0, epochs=210, **shared),
        "ncl_fixed_alpha": NCLClassifier(**shared),
        "rncl": RNCLClassifier(epochs=30, **shared),  # seven rounds: 210 epochs too
    }


def main():
    folder, records = parser(__doc__).parse_args().data, []
    for table in TABLES:
        X, y, _ = load_table(folder, f"papers/{table}")
        splits = np.load(folder / f"papers/{table}.splits.npz")
        for seed in range(N_REPEATS):
            train, test = (splits[part][seed % len(splits[part])] for part in ("train", "test"))
            for noise in NOISE:
                noisy = y[train] ^ (np.random.default_rng(seed).random(len(train)) < noise)
                errors = {
                    name: 100 - 100 * model.fit(X.iloc[train], noisy).score(X.iloc[test], y[test])
                    for name, model in models(seed).items()
                }
                records.append({"table": table, "noise": noise, **errors})
    print(f"Test error in percent, mean of {N_REPEATS} repeats")
    show(pd.DataFrame(records).groupby(["table", "noise"]).mean().round(1), "rncl_noise")


if __name__ == "__main__":
    main()
