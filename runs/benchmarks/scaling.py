"""Time against rows, for the same population of networks at equal epochs and batch size."""

from dataclasses import replace

from sklearn.datasets import make_friedman1

from evoens.members.family import Shape
from evoens.selection import NSGA2
from runs.benchmarks.common import Parser, evolved, show, tabulate, timed


class FixedEpochs(NSGA2):
    def start(self, breeder, size, rng):
        breeder.shape = Shape(10_000, 20, 0)  # the same genes whatever the table's size
        first = breeder.first_population(size, rng)
        return [replace(child, genes=replace(child.genes, epochs=3)) for child in first]


def measure(n_rows):
    X, y = make_friedman1(n_rows, 20, noise=1, random_state=0)
    model = evolved(False, algorithm=FixedEpochs(), n_generations=0)
    return {"rows": n_rows, "seconds": timed(model.fit, X, y)[1]}


def main():
    arguments = Parser(__doc__)
    arguments.add_argument("--rows", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    table = tabulate("scaling", map(measure, arguments.parse_args().rows), "rows")
    show(table.assign(growth=table["seconds"] / table["seconds"].shift()))


if __name__ == "__main__":
    main()
