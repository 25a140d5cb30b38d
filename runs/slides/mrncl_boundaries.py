"""Draws the decision boundaries of MRNCL and MNCL on four synthetic problems.

Both run in the textbook form. The table gives mean test errors over several samples of each
problem; the picture shows the first.
"""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from evoens.data.synthetic import SYNTHETIC
from evoens.report import plot_fit
from evoens.selection import MNCL, MRNCL
from runs.benchmarks.common import Parser, evolved, out_path, show

PROBLEMS = ("synth", "overlap", "bumpy", "relevance")


def textbook(scheme, arguments, seed=0):
    return evolved(
        True,
        algorithm=scheme(units=(5, 15)),
        mutations=("add_unit", "delete_unit"),
        metric="brier",
        cv=None,
        combiner="mean",
        population_size=arguments.population,
        n_generations=arguments.generations,
        n_jobs=1,
        random_state=seed,
    )


def parser(description):
    arguments = Parser(description)
    arguments.add_argument("--population", type=int, default=30)
    arguments.add_argument("--generations", type=int, default=100)
    return arguments


def main():
    options = parser(__doc__)
    options.add_argument("--samples", type=int, default=3)
    options.add_argument("--problems", nargs="+", choices=PROBLEMS, default=PROBLEMS)
    arguments = options.parse_args()
    n_problems, rows = len(arguments.problems), []
    figure = Figure((3.75 * n_problems, 7.5), layout="constrained")
    columns = figure.subplots(2, n_problems, squeeze=False).T
    for name, axes in zip(arguments.problems, columns, strict=True):
        X_test, y_test = SYNTHETIC[name](20_000, random_state=10**6)
        for scheme, ax in zip((MRNCL, MNCL), axes, strict=True):
            errors = []
            for seed in range(arguments.samples):
                X, y = SYNTHETIC[name](random_state=seed)
                model = textbook(scheme, arguments, seed).fit(X, y)
                errors.append(1 - model.score(X_test, y_test))
                if seed == 0:
                    title = f"{scheme.__name__} on {name}: test error {errors[0]:.1%}"
                    plot_fit(model, X, y, ax=ax).set_title(title)
            rows.append((name, scheme.__name__, np.mean(errors), np.std(errors)))
    table = pd.DataFrame(rows, columns=["problem", "scheme", "test error", "deviation"])
    show(table, "mrncl_boundaries")
    figure.savefig(out_path("mrncl_boundaries", ".png"))


if __name__ == "__main__":
    main()
