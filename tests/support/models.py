"""Tiny tables and tiny runs for the tests of the core."""

import numpy as np
import pandas as pd

from evoens import EvoEnsembleClassifier, EvoEnsembleRegressor
from evoens.inputs.dataset import Dataset, Fold
from evoens.members.individual import Individual
from evoens.members.networks.genes import Genes
from evoens.members.networks.training import train
from evoens.targets import of_codes

TINY = dict(population_size=4, n_generations=1, cv=2, n_jobs=1)


def classifier(**settings):
    return EvoEnsembleClassifier(**TINY | settings)


def regressor(**settings):
    return EvoEnsembleRegressor(**TINY | settings)


def people(n_rows=120, seed=0):
    """A table, labels that depend on it, and a group that the labels favour."""
    rng = np.random.default_rng(seed)
    sex = rng.choice(["f", "m"], n_rows)
    X = pd.DataFrame(
        {
            "pay": rng.normal(size=n_rows) + (sex == "m"),
            "age": rng.normal(size=n_rows),
            "town": rng.choice(["Ayr", "Bath", "Cork"], n_rows),
        }
    )
    score = X["pay"] + X["age"] + (X["town"] == "Ayr") + rng.normal(0, 0.4, n_rows)
    return X, np.where(score > 0.8, "yes", "no"), pd.DataFrame({"sex": sex})


def villages(n_rows=4000, n_classes=0, seed=0):
    """Houses in 600 villages, each with its own price level: too fine a map for small networks."""
    world, rng = np.random.default_rng(0), np.random.default_rng(seed + 1)
    places, levels = world.normal(size=(600, 2)), world.normal(size=600)
    village = rng.integers(600, size=n_rows)
    X = pd.DataFrame(places[village] + rng.normal(0, 0.003, (n_rows, 2)), columns=["east", "north"])
    X["area"], X["kind"] = rng.normal(size=n_rows), rng.choice(["flat", "house"], n_rows)
    price = (levels[village] + X["area"] / 2 + rng.normal(0, 0.2, n_rows)).to_numpy()
    return X, np.digitize(price, np.linspace(-1, 1, n_classes + 1)[1:-1]) if n_classes else price


def encoded_fold(n_classes, n_rows=45, n_columns=4, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, n_columns), np.float32)
    signal = X[:, 0] + (X[:, 1] > 0.3)
    y = np.argsort(np.argsort(signal)) * n_classes // n_rows if n_classes else signal
    weight = rng.uniform(0.5, 1.5, n_rows).astype(np.float32)
    y = y if n_classes else y.astype(np.float32)
    return Fold.whole(Dataset(X, y, of_codes(n_classes), weight, np.arange(n_columns)))


def network(family, widths, fold, seed=0, **genes):
    genes = Genes(family, widths, **dict(epochs=5, n_cuts=3, batch_size=16) | genes)
    return train(genes, fold, np.random.default_rng(seed))


def individual(id, family, widths, fold):
    return Individual(id, tuple(network(family, widths, fold, seed=2 * id + k) for k in range(2)))


def assert_same_run(first, second, X):
    np.testing.assert_array_equal(first.member_predictions(X), second.member_predictions(X))
    np.testing.assert_array_equal(
        *(each._in_chunks(X, each._decider, np.transpose) for each in (first, second))
    )
    pd.testing.assert_frame_equal(first.tradeoffs_, second.tradeoffs_, check_exact=True)
    pd.testing.assert_frame_equal(first.trace_, second.trace_, check_exact=True)
