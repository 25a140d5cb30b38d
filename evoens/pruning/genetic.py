"""GASEN: evolve combination weights, then keep the members whose weight is above average."""

import random
from collections.abc import Iterable

import numpy as np
from deap import algorithms, base, tools

from evoens.diversity.pool import Pool

POPULATION_SIZE = 50
N_GENERATIONS = 200


class _Error(base.Fitness):
    weights = (-1.0,)


class _Genome(list[float]):
    def __init__(self, genes: Iterable[float]) -> None:
        super().__init__(genes)
        self.fitness = _Error()

    def shares(self) -> np.ndarray:
        """Weights on the simplex. A negative gene is a weight of exactly zero."""
        weights = np.maximum(self, 0)
        return weights / weights.sum() if weights.any() else np.full(len(self), 1 / len(self))


def evolve_weights(products: np.ndarray, generator: np.random.RandomState) -> np.ndarray:
    """Simplex weights w with a low w @ products @ w."""

    def error(genome: _Genome) -> tuple[float]:
        weights = genome.shares()
        return (weights @ products @ weights,)

    toolbox = base.Toolbox()
    toolbox.register("clone", _Genome)
    toolbox.register("evaluate", error)
    toolbox.register("select", tools.selTournament, tournsize=3)
    toolbox.register("mate", tools.cxUniform, indpb=0.5)
    toolbox.register("mutate", tools.mutGaussian, mu=0, sigma=0.5, indpb=2 / len(products))
    population = list(map(_Genome, generator.rand(POPULATION_SIZE, len(products)).tolist()))
    best = tools.HallOfFame(1)
    state = random.getstate()  # these deap operators draw from Python's global generator
    random.seed(int(generator.randint(2**31 - 1)))
    try:
        algorithms.eaSimple(
            population, toolbox, 0.8, 0.5, N_GENERATIONS, halloffame=best, verbose=False
        )
    finally:
        random.setstate(state)
    return best[0].shares()


def gasen_members(pool: Pool, limit: int, generator: np.random.RandomState) -> np.ndarray:
    weights = evolve_weights(pool.error_products, generator)
    n_above = np.count_nonzero(weights > 1 / len(pool))
    return np.argsort(-weights, kind="stable")[: np.clip(n_above, 1, limit)]
