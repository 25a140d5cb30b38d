"""Time against rows, for the same population of networks at equal epochs and batch size."""

from dataclasses import replace
from time import perf_counter

import pandas as pd
from common import evolved, parser, show
from sklearn.datasets import make_friedman1

from evoens.members.family import Shape
from evoens.selection import NSGA2

ROWS = (10_000, 100_000, 1_000_000)


class FixedEpochs(NSGA2):
    def start(self, breeder, size, rng):
        breeder.shape = Shape(ROWS[0], 20, 0)  # the same genes whatever the table's size
        first = breeder.first_population(size, rng)
        return [replace(child, genes=replace(child.genes, epochs=3)) for child in first]


def main():
    parser(__doc__, needs_data=False).parse_args()
    seconds = {}
    for n_rows in ROWS:
        X, y = make_friedman1(n_rows, 20, noise=1, random_state=0)
        model, start = evolved(False, algorithm=FixedEpochs(), n_generations=0), perf_counter()
        model.fit(X, y)
        seconds[n_rows] = perf_counter() - start
    table = pd.DataFrame({"seconds": seconds})
    show(table.assign(growth=table["seconds"] / table["seconds"].shift()), "scaling")


if __name__ == "__main__":
    main()
