"""CPU seconds to fit each baseline, with its defaults, on 1,000 and 100,000 synthetic rows."""

from time import process_time

import pandas as pd
from sklearn.datasets import make_classification

from evoens.baselines import BASELINES
from runs.benchmarks.common import Parser, show

N_TEST = 2000


def main():
    arguments = Parser(__doc__)
    arguments.add_argument("--rows", type=int, nargs="+", default=[1000, 100_000])
    arguments.add_argument("--only", nargs="+", choices=BASELINES, default=list(BASELINES))
    options = arguments.parse_args()
    X, y = make_classification(
        max(options.rows) + N_TEST, 10, n_informative=6, weights=[0.8], random_state=0
    )
    results = {name: {} for name in options.only}
    for name, result in results.items():
        model = BASELINES[name](True, 0).fit(X[:100], y[:100])  # loads libraries and kernels
        for n_rows in options.rows:
            start = process_time()
            model.fit(X[:n_rows], y[:n_rows])
            result[f"seconds_{n_rows}"] = process_time() - start
            result[f"accuracy_{n_rows}"] = model.score(X[-N_TEST:], y[-N_TEST:])
    show(pd.DataFrame(results).T, "baseline_scaling")


if __name__ == "__main__":
    main()
