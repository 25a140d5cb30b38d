"""Test error in per cent on the papers' official splits, against an RBF SVM tuned on each split."""

import numpy as np
import pandas as pd
from common import evolved, load_table, parser, show
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC


def tuned_svm(n_columns):
    grid = {"C": np.logspace(-1, 3, 5), "gamma": np.logspace(-2, 1, 7) / n_columns}
    return make_pipeline(StandardScaler(), GridSearchCV(SVC(), grid, n_jobs=-1))


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--splits", type=int, default=10, help="how many of each table's")
    options, rows = arguments.parse_args(), {}
    for path in sorted((options.data / "papers").glob("*.splits.npz")):
        name, splits = path.name.split(".")[0], np.load(path)
        X, y, _ = load_table(options.data, f"papers/{name}")
        errors = pd.DataFrame(
            {
                label: 100 * (1 - model.fit(X.iloc[train], y[train]).score(X.iloc[test], y[test]))
                for label, model in [("evoens", evolved(True)), ("svm", tuned_svm(X.shape[1]))]
            }
            for train, test in zip(splits["train"][: options.splits], splits["test"], strict=False)
        )
        spread = (errors["evoens"] - errors["svm"]).sem()
        rows[name] = {**errors.mean(), "standard error of the gap": spread, "splits": len(errors)}
    show(pd.DataFrame(rows).T, "official_splits")


if __name__ == "__main__":
    main()
