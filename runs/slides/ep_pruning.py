"""Prunes 100 bagged trees on the official splits of banana, by EP and by every other method.

Test rows are used for scoring only. Each method is set beside the unpruned ensemble that it
started from.
"""

from collections.abc import Iterator

import pandas as pd
from sklearn.ensemble import BaggingClassifier
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

from evoens.pruning import METHODS, prune
from runs.benchmarks.common import Parser, load_table, official_splits, show, sized

# name -> (fewest rows in a leaf, share of the training rows held out for pruning)
SETTINGS = {
    "full trees, training rows": (1, 0.0),
    "leaves of 5, training rows": (5, 0.0),
    "full trees, held-out third": (1, 1 / 3),
    "leaves of 5, held-out third": (5, 1 / 3),
}


def measure(name: str) -> Iterator[dict]:
    table, y, _ = load_table(name)
    X, n_trees = table.to_numpy(), sized(100, 5)
    for split, (train, test) in enumerate(official_splits(name)):
        for setting, (leaf, held_out) in SETTINGS.items():
            fit, choose = train, train
            if held_out:
                fit, choose = train_test_split(
                    train, test_size=held_out, stratify=y[train], random_state=split
                )
            tree = DecisionTreeClassifier(min_samples_leaf=leaf)
            full = BaggingClassifier(tree, n_trees, random_state=split).fit(X[fit], y[fit])
            models = {m: prune(full, X[choose], y[choose], m, random_state=split) for m in METHODS}
            baseline = 100 * (1 - full.score(X[test], y[test]))
            for method, model in {"unpruned": full, **models}.items():
                error = 100 * (1 - model.score(X[test], y[test]))
                yield {
                    "table": name,
                    "setting": setting,
                    "split": split,
                    "method": method,
                    "members": len(model.estimators_),
                    "error": error,
                    "change": error - baseline,
                }


def main() -> None:
    tables = Parser(__doc__, ["banana"]).parse_args().tables
    results = pd.DataFrame(row for name in tables for row in measure(name))
    summary = results.groupby(["table", "setting", "method"], sort=False).agg(
        members=("members", "mean"),
        most_members=("members", "max"),
        error_percent=("error", "mean"),
        change=("change", "mean"),
        standard_error=("change", "sem"),
    )
    show(summary.round(2), "ep_pruning")


if __name__ == "__main__":
    main()
