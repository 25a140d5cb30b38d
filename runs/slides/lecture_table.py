"""Ten-fold error of single, bagged, boosted and arced trees and networks, and the evolved ensemble.

The tables and ensemble methods are those of Opitz and Maclin (1999). Trees are scikit-learn's CART
with the entropy criterion and no pruning, where they used C4.5.
"""

import numpy as np
import pandas as pd
from common import evolved, load_table, parser, show
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.tree import DecisionTreeClassifier

from evoens import AdaBoostClassifier, ArcingClassifier, BaggingClassifier, MLPClassifier

# table: the hidden units and epochs of its networks
TABLES = {
    "suite/letter": (40, 4),
    "papers/segment": (15, 20),
    "papers/promoters": (5, 30),
    "papers/kr-vs-kp": (15, 15),
    "suite/splice": (25, 6),
    "papers/breast-cancer-wisconsin": (5, 20),
    "papers/house-votes-84": (5, 40),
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
    arguments = parser(__doc__)
    arguments.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    arguments.add_argument("--folds", type=int, default=10)
    arguments.add_argument("--members", type=int, default=25)
    options = arguments.parse_args()
    folds, errors = StratifiedKFold(options.folds, shuffle=True, random_state=0), {}
    for table in options.tables:
        X, y, _ = load_table(options.data, table)
        errors[table] = {
            name: 100 * np.mean(cross_val_predict(model, X, y, cv=folds) != y)
            for name, model in columns(*TABLES[table], options)
        }
    print(f"Error in percent, {options.folds} folds, {options.members} members")
    show(pd.DataFrame(errors).T.round(2), "lecture_table")


if __name__ == "__main__":
    main()
