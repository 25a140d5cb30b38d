"""Prunes 100 bagged trees on the official splits of banana, by EP and by every other method.

Test rows are used for scoring only. Each method is set beside the unpruned ensemble that it
started from.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import BaggingClassifier
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

from evoens.pruning import METHODS, prune

# name -> (fewest rows in a leaf, share of the training rows held out for pruning)
SETTINGS = {
    "full trees, training rows": (1, 0.0),
    "leaves of 5, training rows": (5, 0.0),
    "full trees, held-out third": (1, 1 / 3),
    "leaves of 5, held-out third": (5, 1 / 3),
}


def measure(folder: Path) -> Iterator[dict]:
    table = pd.read_csv(folder / "papers" / "banana.csv.gz")
    X, y = table.drop(columns="target").to_numpy(), table["target"].to_numpy()
    splits = np.load(folder / "papers" / "banana.splits.npz")
    for split, (train, test) in enumerate(zip(splits["train"], splits["test"], strict=True)):
        for setting, (leaf, held_out) in SETTINGS.items():
            fit, choose = train, train
            if held_out:
                fit, choose = train_test_split(
                    train, test_size=held_out, stratify=y[train], random_state=split
                )
            tree = DecisionTreeClassifier(min_samples_leaf=leaf)
            full = BaggingClassifier(tree, 100, random_state=split).fit(X[fit], y[fit])
            models = {m: prune(full, X[choose], y[choose], m, random_state=split) for m in METHODS}
            baseline = 100 * (1 - full.score(X[test], y[test]))
            for method, model in {"unpruned": full, **models}.items():
                error = 100 * (1 - model.score(X[test], y[test]))
                yield {
                    "setting": setting,
                    "split": split,
                    "method": method,
                    "members": len(model.estimators_),
                    "error": error,
                    "change": error - baseline,
                }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds papers/banana.csv.gz")
    results = pd.DataFrame(measure(parser.parse_args().data))
    out = Path(__file__).parent / "out"
    out.mkdir(exist_ok=True)
    results.to_csv(out / "ep_pruning.csv", index=False)
    summary = results.groupby(["setting", "method"], sort=False).agg(
        members=("members", "mean"),
        most_members=("members", "max"),
        error_percent=("error", "mean"),
        change=("change", "mean"),
        standard_error=("change", "sem"),
    )
    print(summary.round(2).to_string())


if __name__ == "__main__":
    main()
