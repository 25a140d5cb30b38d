"""The imbalanced methods on mammography, where 2.3% of the rows are positive."""

import pandas as pd
from common import load_table, parser, show
from sklearn.model_selection import StratifiedKFold, cross_validate

from evoens.baselines import BASELINES

SINGLE = ("mlp", "oversampling", "undersampling", "smote", "cost_sensitive")
BOOSTED = ("adaboost", "smoteboost", "rareboost")
SCORES = ("precision", "recall", "f1", "average_precision")


def main():
    X, y, _ = load_table(parser(__doc__).parse_args().data, "suite/mammography")
    folds, means = StratifiedKFold(5, shuffle=True, random_state=0), {}
    for name in SINGLE + BOOSTED:
        scores = cross_validate(BASELINES[name](True, 0), X, y, cv=folds, scoring=SCORES)
        means[name] = {score: scores[f"test_{score}"].mean() for score in SCORES}
    show(pd.DataFrame(means).T.round(3), "imbalanced")


if __name__ == "__main__":
    main()
