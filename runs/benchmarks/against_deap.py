"""A whole run against the usual way to write one: deap's NSGA-II over NumPy networks.

Both evolve the same number of two-layer MLPs for the same generations, epochs and batch size, on
training error, correlation and weight norm, and average the first front. The NumPy version is
vectorised, in float32, with Adam; it is timed on one process and on a pool of all cores.
"""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from os import cpu_count

import numpy as np
import pandas as pd
from deap import base, tools
from threadpoolctl import threadpool_limits

from evoens.operators import Child, Genes
from evoens.selection import NSGA2
from runs.benchmarks.common import (
    Parser,
    evolved,
    load_table,
    sized,
    split,
    summarise,
    tabulate,
    timed,
    trial,
)

SIZE, GENERATIONS, EPOCHS, BATCH, RATE = 24, 10, 20, 32, 0.01
UNITS = {"concrete": 16, "abalone": 32, "california-housing": 64}  # per layer; otherwise 32


class Fitness(base.Fitness):
    weights = (-1.0, -1.0, -1.0)


class Network(list):
    def __init__(self, arrays):
        super().__init__(arrays)
        self.fitness = Fitness()


def forward(w, X):
    first = np.maximum(X @ w[0] + w[1], 0)
    second = np.maximum(first @ w[2] + w[3], 0)
    return first, second, second @ w[4] + w[5]


def adam(X, y, w):
    rng, step = np.random.default_rng(0), 0
    m, v = [np.zeros_like(a) for a in w], [np.zeros_like(a) for a in w]
    for _ in range(EPOCHS):
        order = rng.permutation(len(X))
        for start in range(0, len(X), BATCH):
            rows, step = order[start : start + BATCH], step + 1
            inputs = X[rows]
            first, second, out = forward(w, inputs)
            d3 = (out - y[rows]) / len(rows)
            d2 = d3 @ w[4].T * (second > 0)
            d1 = d2 @ w[2].T * (first > 0)
            slopes = inputs.T @ d1, d1.sum(0), first.T @ d2, d2.sum(0), second.T @ d3, d3.sum(0)
            rate = RATE * (1 - 0.95**step) ** 0.5 / (1 - 0.9**step)
            for a, g, mean, square in zip(w, slopes, m, v, strict=True):
                mean += 0.1 * (g - mean)
                square += 0.05 * (g * g - square)
                a -= rate * mean / (np.sqrt(square) + 1e-8)
    return w


def with_deap(parts, n_units, mapper):
    X, X_test, y, y_test, _ = parts
    X, X_test = (((t - X.mean()) / X.std()).to_numpy(np.float32) for t in (X, X_test))
    rng = np.random.default_rng(0)
    train = partial(adam, X, np.float32((y - y.mean()) / y.std())[:, None])

    def jittered(arrays, scale):
        return Network(a + scale * rng.standard_normal(a.shape, np.float32) for a in arrays)

    shapes = [(X.shape[1], n_units), n_units, (n_units, n_units), n_units, (n_units, 1), 1]
    children = [jittered([np.zeros(s, np.float32) for s in shapes], 0.2) for _ in range(SIZE)]
    population = []
    for _ in range(sized(GENERATIONS, 0) + 1):
        population += mapper(train, children)
        outputs = np.array([forward(network, X)[2] for network in population])
        for network, own in zip(population, outputs, strict=True):
            error = ((own - train.args[1]) ** 2).mean()
            spread = ((own - outputs.mean(0)) ** 2).mean()
            network.fitness.values = error, -spread, sum((a**2).sum() for a in network)
        population = tools.selNSGA2(population, SIZE)
        children = [
            jittered(parent, 0.01) for parent in tools.selTournamentDCD(population, SIZE // 2)
        ]
    front = tools.sortNondominated(population, SIZE, first_front_only=True)[0]
    predicted = np.mean([forward(network, X_test)[2][:, 0] for network in front], axis=0)
    return np.sqrt(np.mean((predicted * y.std() + y.mean() - y_test) ** 2))


class SameNetworks(NSGA2):
    def __init__(self, n_units):
        self.genes = Genes("mlp", (n_units,) * 2, epochs=EPOCHS, batch_size=BATCH)

    def start(self, breeder, size, rng):
        return [Child(self.genes)] * size

    def propose(self, generation):
        parents = generation.rng.choice(generation.members, SIZE // 2)
        return [Child(parent.genes, parent.twins, "train_on") for parent in parents]


def measure(name, mappers):
    X, y, _ = load_table(name)
    parts = split(pd.get_dummies(X, dtype=float)[:6000], y[:6000], False)
    n_units = UNITS.get(name, 32)
    settings = dict(
        population_size=SIZE, n_generations=sized(GENERATIONS, 1), cv=None, combiner="mean"
    )
    loss, seconds = trial(
        evolved(False, algorithm=SameNetworks(n_units), members="mlp", **settings), parts
    )
    row = {"table": name, "units": n_units, "evoens rmse": loss, "evoens seconds": seconds}
    for label, mapper in mappers.items():
        row["deap rmse"], took = timed(with_deap, parts, n_units, mapper)
        row[f"speed over deap, {label}"] = took / seconds
    return row


def main():
    tables = Parser(__doc__, list(UNITS)).parse_args().tables
    # One BLAS thread is the quickest for matrices this small.
    with threadpool_limits(1), ProcessPoolExecutor(cpu_count(), get_context("fork")) as pool:
        mappers = {"one process": map} | sized({"pool": pool.map}, {})
        summarise(tabulate("against_deap", (measure(name, mappers) for name in tables)))


if __name__ == "__main__":
    main()
