"""NSGA-II and MOEA/D against random search that is given the same time.

NSGA-II runs with its defaults, and its time becomes the limit of the other two. Random search
starts from the same first population, so this measures breeding alone. A second control is random
search that may breed corrections, which leaves only crossover and mutation to make the difference.
"""

import pandas as pd
from common import evolved, geometric_mean, load_table, parser, show, split, suite_names, trial

from evoens.selection import RandomSearch


class CorrectedRandomSearch(RandomSearch):
    corrects = True


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--seeds", type=int, default=3)
    options = arguments.parse_args()
    rows = {}
    for name in suite_names(options.data):
        X, y, classify = load_table(options.data, f"suite/{name}")
        parts, ratios = split(X, y, classify), []
        for seed in range(options.seeds):
            nsga2, seconds = trial(evolved(classify, random_state=seed), parts, classify)
            same = {"time_limit": seconds, "random_state": seed}
            moead, random, corrected = (
                trial(evolved(classify, algorithm=algorithm, **same), parts, classify)[0]
                for algorithm in ("moead", "random", CorrectedRandomSearch())
            )
            ratios.append(
                {
                    "nsga2 over random": nsga2 / random,
                    "moead over random": moead / random,
                    "nsga2 over corrected random": nsga2 / corrected,
                }
            )
        rows[name] = geometric_mean(pd.DataFrame(ratios))
    table = pd.DataFrame(rows).T
    table.loc["geometric mean"] = geometric_mean(table)
    show(table, "against_random")


if __name__ == "__main__":
    main()
