"""A decision rule evolved from a profit function, against one written by hand.

Flights of January to September train and the rest test. An alert costs 100, a caught delay of over
30 minutes earns half the distance, and a fifth of the flights may be alerted. The hand-written rule
alerts the top fifth of a plain fit's probability times distance. It takes that fifth from the test
rows, as a batch job can, or its cut from the training rows, as the evolved rule must. An evolved
rule can rank a batch too, by how far each row's odds exceed those of its threshold.
"""

import numpy as np
from scipy.special import logit
from sklearn.model_selection import TimeSeriesSplit

from evoens import Objective
from runs.benchmarks.common import Parser, evolved, load_table, show, tabulate, timed

CAP, LOW_CAP = 0.2, 0.05


def mean_profit(alerted, late, distance):
    return np.mean(alerted * (late * distance.to_numpy() / 2 - 100))


def profit(candidate):
    return mean_profit(candidate.y_pred, candidate.y_true, candidate.context["distance"])


def measure(name, time_limit):
    flights, delays, _ = load_table(name)
    order = np.lexsort((flights["day"], flights["month"]))
    flights, delays = flights.iloc[order], delays[order]
    early, late = (flights["month"] <= 9).to_numpy(), (delays > 30).astype(int)
    X, X_test, y, y_test = flights[early], flights[~early], late[early], late[~early]

    def row(rule, alerted, model, seconds):
        return {
            "table": name,
            "rule": rule,
            "profit": mean_profit(alerted, y_test, X_test["distance"]),
            "alert rate": alerted.mean(),
            "recall": alerted[y_test == 1].mean(),
            "mean probability": model.predict_proba(X_test)[:, 1].mean(),
            "share late": y_test.mean(),
            "seconds": seconds,
        }

    plain, seconds = timed(evolved(True, time_limit=time_limit).fit, X, y)
    known, new = (plain.predict_proba(t)[:, 1] * t["distance"].to_numpy() for t in (X, X_test))
    for rule, worth in [("by hand, top fifth of test", new), ("by hand, cut from training", known)]:
        yield row(rule, new > np.quantile(worth, 1 - CAP), plain, seconds)
    settings = dict(
        objectives=["error", "recall", Objective(profit, maximize=True)],
        constraints=f"alert_rate <= {CAP}",
        time_limit=time_limit,
    )
    for rule, cv in [("evolved", 5), ("evolved in time order", TimeSeriesSplit(4))]:
        model = evolved(True, cv=cv, **settings)
        seconds = timed(model.fit, X, y, context=X[["distance"]])[1]
        yield row(rule, model.predict(X_test), model, seconds)
        excess = logit(model.predict_proba(X_test)[:, 1]) - logit(model.thresholds(X_test))
        yield row(f"{rule}, top fifth of test", excess > np.quantile(excess, 1 - CAP), model, 0.0)
        sparing = model.select(where=f"alert_rate <= {LOW_CAP}", by="recall")
        yield row(f"{rule}, within {LOW_CAP}", sparing.predict(X_test), sparing, 0.0)


def main():
    arguments = Parser(__doc__, ["nyc_flights"])
    arguments.add_argument("--time-limit", type=float, help="for each of the two fits")
    options = arguments.parse_args()
    rows = (row for name in options.tables for row in measure(name, options.time_limit))
    profits = tabulate("alerts", rows, ["rule", "table"])["profit"].unstack(0)
    by_hand = profits.filter(like="by hand")
    show(by_hand.rdiv(profits["evolved"], axis=0).add_prefix("evolved over "))


if __name__ == "__main__":
    main()
