"""Test error in per cent on the papers' official splits, against an RBF SVM tuned on each split."""

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from runs.benchmarks.common import (
    Parser,
    evolved,
    load_table,
    official_splits,
    show,
    sized,
    tabulate,
)

TABLES = ["banana", "breast_cancer", "german", "image", "synth", "titanic", "waveform"]


def tuned_svm(n_columns):
    grid = {"C": np.logspace(-1, 3, sized(5, 1)), "gamma": np.logspace(-2, 1, 7) / n_columns}
    return make_pipeline(StandardScaler(), GridSearchCV(SVC(), grid, n_jobs=sized(-1, 1)))


def measure(name, n_splits):
    X, y, _ = load_table(name)
    errors = pd.DataFrame(
        {
            label: 100 * (1 - model.fit(X.iloc[train], y[train]).score(X.iloc[test], y[test]))
            for label, model in [("evoens", evolved(True)), ("svm", tuned_svm(X.shape[1]))]
        }
        for train, test in official_splits(name)[:n_splits]
    )
    spread = {"standard error of the gap": (errors["evoens"] - errors["svm"]).sem()}
    return {"table": name, **errors.mean(), **spread, "splits": len(errors)}


def main():
    arguments = Parser(__doc__, TABLES)
    arguments.add_argument("--splits", type=int, default=10, help="how many of each table's")
    options = arguments.parse_args()
    show(tabulate("official_splits", (measure(name, options.splits) for name in options.tables)))


if __name__ == "__main__":
    main()
