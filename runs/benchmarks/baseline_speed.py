"""Times independent networks against scikit-learn's MLPs, and online bagging against river's."""

import warnings
from time import perf_counter

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from evoens import NCLClassifier, OnlineBaggingClassifier
from runs.benchmarks.common import Parser, best_seconds, installed, load_table, show, sized, split

N_NETWORKS, EPOCHS, BATCH_SIZE, UNITS = 64, 10, 128, (32,)


def independent_networks(X, X_test, y, y_test):
    n_networks = sized(N_NETWORKS, 2)
    ours = NCLClassifier(n_networks, hidden_units=UNITS, epochs=EPOCHS, batch_size=BATCH_SIZE)
    same_work = {"batch_size": BATCH_SIZE, "max_iter": EPOCHS, "n_iter_no_change": EPOCHS}
    theirs = [
        MLPClassifier(UNITS, learning_rate_init=0.02, random_state=seed, **same_work)
        for seed in range(n_networks)
    ]
    seconds = [
        best_seconds(lambda: ours.set_params(penalty=0).fit(X, y)),
        best_seconds(lambda: [network.fit(X, y) for network in theirs], repeats=1),
    ]
    votes = np.mean([network.predict_proba(X_test) for network in theirs], axis=0).argmax(axis=1)
    accuracy = [ours.score(X_test, y_test), np.mean(votes == y_test)]
    table = pd.DataFrame({"seconds": seconds, "accuracy": accuracy}, ["evoens", "scikit-learn"])
    return table.assign(speedup=seconds[1] / table["seconds"])


def online_bagging(X, X_test, y, y_test):
    """Ten members learn the training rows once, in order."""
    results = {}
    for size in (1, 256):
        model, start = OnlineBaggingClassifier(10), perf_counter()
        for at in range(0, len(y), size):
            model.partial_fit(X[at : at + size], y[at : at + size], classes=[0, 1])
        speed = len(y) / (perf_counter() - start)
        results[f"evoens, {size} per call"] = speed, model.score(X_test, y_test)
    if installed("river"):
        results |= with_river(X, X_test, y, y_test)
    return pd.DataFrame(results, ["rows_per_second", "accuracy"]).T


def with_river(X, X_test, y, y_test):
    from river import ensemble, linear_model, preprocessing, tree

    rows, test_rows = ([dict(enumerate(row)) for row in part.tolist()] for part in (X, X_test))
    for member in (linear_model.LogisticRegression(), tree.HoeffdingTreeClassifier()):
        model = preprocessing.StandardScaler() | ensemble.BaggingClassifier(member, 10, seed=0)
        start = perf_counter()
        for row, label in zip(rows, y.astype(bool).tolist(), strict=True):
            model.learn_one(row, label)
        speed = len(y) / (perf_counter() - start)
        accuracy = np.mean([model.predict_one(row) for row in test_rows] == y_test)
        yield f"river, {type(member).__name__}", (speed, accuracy)


def main():
    warnings.simplefilter("ignore", ConvergenceWarning)
    for name in Parser(__doc__, ["phoneme", "spambase", "adult"]).parse_args().tables:
        X, y, _ = load_table(name)
        numbers = StandardScaler().fit_transform(pd.get_dummies(X)).astype(np.float32)
        parts = split(numbers, y, True)[:4]
        print(name)
        if len(y) < 20_000:  # more would take scikit-learn a minute
            show(independent_networks(*parts), f"speed_networks_{name}")
        show(online_bagging(*parts), f"speed_online_{name}")


if __name__ == "__main__":
    main()
