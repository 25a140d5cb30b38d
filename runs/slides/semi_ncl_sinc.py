"""SemiNCL on sinc, with and without 2,000 unlabelled points. It needs no data folder."""

import numpy as np
import pandas as pd

from evoens import SemiNCLRegressor
from evoens.data.synthetic import sinc
from runs.benchmarks.common import Parser, show, sized


def main():
    Parser(__doc__).parse_args()
    n_repeats = sized(10, 1)
    X_test, y_test = sinc(2000, random_state=1000, noise=0)
    records = []
    for n_labelled in (20, 50):
        for seed in range(n_repeats):
            rng = np.random.default_rng(seed)
            (X, y), (unlabelled, _) = sinc(n_labelled, rng), sinc(sized(2000, 50), rng)
            # Unlabelled points also serve as centres: λ = 0 shows what that alone is worth.
            cases = {"without": (None, "auto"), "with": (unlabelled, "auto")}
            cases["with, penalty 0"] = (unlabelled, 0)
            for solver in ("inverse", "distributed", "gradient"):
                record = {"labelled": n_labelled, "solver": solver}
                for name, (extra, penalty) in cases.items():
                    model = SemiNCLRegressor(hidden_units=10, solver=solver, penalty=penalty)
                    model.set_params(random_state=seed).fit(X, y, X_unlabeled=extra)
                    record[name] = np.sqrt(np.mean((model.predict(X_test) - y_test) ** 2))
                records.append(record)
    print(f"RMSE against the noiseless curve, mean of {n_repeats} samples")
    show(pd.DataFrame(records).groupby(["labelled", "solver"]).mean(), "semi_ncl_sinc")


if __name__ == "__main__":
    main()
