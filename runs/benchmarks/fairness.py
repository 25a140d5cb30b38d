"""Demographic parity on adult, with sex as context only, beside fairlearn over LightGBM."""

from time import perf_counter

import pandas as pd
from common import evolved, load_table, parser, show, split
from fairlearn.reductions import DemographicParity, ExponentiatedGradient
from lightgbm import LGBMClassifier

BOUND = 0.03


def with_evoens(X, y, sex, X_test, seed):
    objectives = ("error", "correlation", "regularization", "parity_gap")
    constraints = [f"parity_gap <= {BOUND}"]
    model = evolved(True, objectives=objectives, constraints=constraints, random_state=seed)
    return model.fit(X, y, context=sex).predict(X_test)


def with_fairlearn(X, y, sex, X_test, seed):
    both = pd.get_dummies(pd.concat([X, X_test])).to_numpy(float)
    # Its bound is on each group's distance from the overall rate.
    parity = DemographicParity(difference_bound=BOUND * sex.value_counts(normalize=True).max())
    model = ExponentiatedGradient(LGBMClassifier(verbose=-1), parity)
    model.fit(both[: len(X)], y, sensitive_features=sex)
    return model.predict(both[len(X) :], random_state=seed)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--seed", type=int, default=0, help="of the split and the search")
    options = arguments.parse_args()
    X, X_test, y, y_test = split(*load_table(options.data, "suite/adult"), options.seed)
    sex, sex_test, rows = X.pop("sex"), X_test.pop("sex"), {}
    for name, run in [("evoens", with_evoens), ("fairlearn", with_fairlearn)]:
        start = perf_counter()
        predicted = pd.Series(run(X, y, sex, X_test, options.seed), index=X_test.index)
        rates = predicted.groupby(sex_test).mean()
        rows[name] = {
            "test accuracy": (predicted == y_test).mean(),
            "test gap": rates.max() - rates.min(),
            "seconds": perf_counter() - start,
        }
    show(rows, "fairness")


if __name__ == "__main__":
    main()
