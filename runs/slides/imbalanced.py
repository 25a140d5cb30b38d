"""The imbalanced methods on mammography, where 2.3% of the rows are positive."""

from sklearn.model_selection import StratifiedKFold, cross_validate

from evoens.baselines import BASELINES
from runs.benchmarks.common import Parser, load_table, show, sized, tabulate

SINGLE = ("mlp", "oversampling", "undersampling", "smote", "cost_sensitive")
BOOSTED = ("adaboost", "smoteboost", "rareboost")
SCORES = ("precision", "recall", "f1", "average_precision")


def measure(table):
    X, y, _ = load_table(table)
    folds = StratifiedKFold(sized(5, 2), shuffle=True, random_state=0)
    for name in SINGLE + BOOSTED:
        scores = cross_validate(BASELINES[name](True, 0), X, y, cv=folds, scoring=SCORES)
        yield {"table": table, "method": name} | {s: scores[f"test_{s}"].mean() for s in SCORES}


def main():
    rows = (
        row
        for name in Parser(__doc__, ["mammography"]).parse_args().tables
        for row in measure(name)
    )
    show(tabulate("imbalanced", rows, ["table", "method"]).round(3))


if __name__ == "__main__":
    main()
