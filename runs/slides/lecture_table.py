"""Ten-fold error of single, bagged, boosted and arced trees and networks, and the evolved ensemble.

The tables and ensemble methods are those of Opitz and Maclin (1999). Trees are scikit-learn's CART
with the entropy criterion and no pruning, where they used C4.5.
"""

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.tree import DecisionTreeClassifier

from evoens import AdaBoostClassifier, ArcingClassifier, BaggingClassifier, MLPClassifier
from runs.benchmarks.common import Parser, evolved, load_table, show

# table: the hidden units and epochs of its networks; other tables get 15 and 20
TABLES = {
    "letter": (40, 4),
    "segment": (15, 20),
    "promoters": (5, 30),
    "kr-vs-kp": (15, 15),
    "splice": (25, 6),
    "breast-cancer-wisconsin": (5, 20),
    "house-votes-84": (5, 40),
}


def columns(hidden_units, epochs, options):
    members = {
        "tree": DecisionTreeClassifier(criterion="entropy"),
        "net": MLPClassifier(hidden_units, epochs=epochs),
    }
    for name, member in members.items():
        yield name, BaggingClassifier(member, 1, bootstrap=False)  # one member, on every row
        yield f"bag_{name}", BaggingClassifier(member, options.members, combiner="vote")
        yield f"ada_{name}", AdaBoostClassifier(member, options.members)
        yield f"arc_{name}", ArcingClassifier(member, options.members)
    yield "evolved", evolved(True)


def main():
    arguments = Parser(__doc__, list(TABLES))
    arguments.add_argument("--folds", type=int, default=10)
    arguments.add_argument("--members", type=int, default=25)
    options = arguments.parse_args()
    folds, errors = StratifiedKFold(options.folds, shuffle=True, random_state=0), {}
    for table in options.tables:
        X, y, _ = load_table(table)
        errors[table] = {
            name: 100 * np.mean(cross_val_predict(model, X, y, cv=folds) != y)
            for name, model in columns(*TABLES.get(table, (15, 20)), options)
        }
    print(f"Error in percent, {options.folds} folds, {options.members} members")
    show(pd.DataFrame(errors).T.round(2), "lecture_table")


if __name__ == "__main__":
    main()
