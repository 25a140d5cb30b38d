"""The family "trees": where the search for boosted and extra trees starts, and how it steps."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache
from math import ceil
from typing import Any

import numpy as np
from numpy.random import Generator
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

from evoens.networks.boosting import Booster
from evoens.networks.dataset import Dataset, Fold
from evoens.networks.family import Model, Shape
from evoens.networks.foreign import Check, FittedEstimator, labelled_rows, seeded, taking_turn
from evoens.networks.genes import Genes
from evoens.networks.inputs import Inputs
from evoens.networks.kernels.descent import Examples

# `pace` multiplies the standard learning rate; `breadth` the standard number of columns per level.
_BOOSTING = dict(pace=1, breadth=1, focus=0.5, depth=6, symmetric=True, l2=3.0, bins=96, rounds=700)
_GUESSES: list[dict[str, Any] | None] = [
    {},
    dict(pace=0.8, breadth=0.6, depth=7, symmetric=False, l2=5.0, bins=24, rounds=500),
    None,  # extra trees
    dict(pace=1.2, depth=3, symmetric=False, bins=255, focus=0.3),
]
_SMALL = [dict(pace=6, depth=2, rounds=16, bins=255), dict(pace=3, depth=4, rounds=48, bins=255)]
_RANGES: dict[str, tuple[float, float]] = {  # whole bounds mark whole genes
    "depth": (2, 8),
    "rounds": (8, 1500),
    "bins": (4, 255),
    "columns_per_level": (1, 64),
    "row_share": (0.05, 1.0),
    "l2": (0.1, 100.0),
    "n_trees": (8, 128),
    "min_samples_leaf": (1, 32),
    "max_features": (0.05, 1.0),
}
_CELLS_PER_EXTRA_TREE = 200_000  # rows times columns tried; larger tables are sampled
_VALUES_PER_EXTRA_TREE = 12_000  # rows times classes, which bounds its memory


@dataclass(frozen=True)
class TreeFamily:
    name: str = "trees"
    share: float = 1.5

    def draw(self, shape: Shape, rng: Generator, rank: int | None = None) -> Genes:
        if rank is None or rank >= len(_GUESSES):
            guess = self.draw(shape, rng, int(rng.integers(len(_GUESSES))))
            return self.mutate(guess, shape, rng)
        if (changes := _GUESSES[rank]) is not None:
            return self._boosting(changes, shape)
        features = float(np.clip(12 / shape.n_inputs, 0.1, 0.7))
        settings = dict(kind="extra", n_trees=48, min_samples_leaf=2, max_features=features)
        return Genes(self.name, settings=settings)

    def draw_small(self, shape: Shape, rank: int) -> Genes | None:
        return self._boosting(_SMALL[rank], shape) if rank < len(_SMALL) else None

    def mutate(self, genes: Genes, shape: Shape, rng: Generator) -> Genes:
        settings = dict(genes.settings)
        for name in rng.choice([name for name in _RANGES if name in settings], 2, False).tolist():
            low, high = _RANGES[name]
            value = np.clip(settings[name] * (high / low) ** rng.normal(0, 0.17), low, high)
            settings[name] = int(value + rng.random()) if isinstance(low, int) else float(value)
        if settings["kind"] == "extra":
            return replace(genes, settings=settings)
        settings["symmetric"] ^= bool(rng.random() < 0.15)
        rate = float(np.clip(genes.learning_rate * np.exp(rng.normal(0, 0.3)), 0.01, 0.7))
        return replace(genes, learning_rate=rate, settings=settings)

    def train(
        self, genes: Genes, fold: Fold, rng: Generator, _: Any, examples: Examples, check: Check
    ) -> Model:
        if genes.settings["kind"] == "extra":
            return _extra_trees(genes, fold, rng, examples, check)
        return Booster(genes, fold, examples, rng, check).fit()

    def _boosting(self, changes: dict[str, Any], shape: Shape) -> Genes:
        values: dict[str, Any] = _BOOSTING | changes
        rate = 0.07 * (shape.n_rows / 1000) ** 0.2 * max(shape.n_classes / 3, 1) ** 0.35
        rate, focus = min(rate * values.pop("pace"), 0.6), values.pop("focus")
        breadth = ceil(values.pop("breadth") * min(1.7 * shape.n_inputs**0.5, 32))
        share = float(np.clip(3000 / shape.n_rows, 0.2, 0.6))
        settings = dict(kind="boosting", columns_per_level=breadth, row_share=share, **values)
        return Genes(self.name, learning_rate=rate, focus=focus, settings=settings)


def _extra_trees(
    genes: Genes,
    fold: Fold,
    rng: Generator,
    examples: Examples,
    check: Check,
) -> FittedEstimator:
    settings, n_classes = dict(genes.settings), fold.data.n_classes
    columns = Inputs.choose(genes, fold).columns
    rows, y, weight = labelled_rows(fold, examples)
    n_tried = max(settings["max_features"] * len(columns), 1)
    n_rows = int(min(_CELLS_PER_EXTRA_TREE / n_tried, 10_000))
    crowding = min(len(rows), n_rows) * max(n_classes, 1) / _VALUES_PER_EXTRA_TREE
    forest = (ExtraTreesClassifier if n_classes else ExtraTreesRegressor)(
        min_samples_leaf=max(settings["min_samples_leaf"], round(crowding), fold.data.least_rows),
        max_features=settings["max_features"],
        bootstrap=len(rows) > n_rows,
        max_samples=n_rows if len(rows) > n_rows else None,
        warm_start=True,
    )
    forest, X = seeded(forest, rng), fold.data.X[np.ix_(rows, columns)]
    for done in range(0, settings["n_trees"], 8):
        with taking_turn(check):
            forest.set_params(n_estimators=min(done + 8, settings["n_trees"])).fit(X, y, weight)
    vars(forest).pop("_sample_weight", None)  # one number per training row, of no further use
    return FittedEstimator.of(genes, forest, columns, fold)


@cache
def tree_family() -> TreeFamily:
    """The family, with its kernels compiled before any clock starts."""
    family, X = TreeFamily(), np.arange(8, dtype=np.float32)[:, None]
    fold = Fold.whole(Dataset(X, X[:, 0].copy(), 0, np.ones(8, np.float32), np.zeros(1, int)))
    genes, rng = family._boosting({"rounds": 1}, Shape(8, 1, 0)), np.random.default_rng(0)
    family.train(genes, fold, rng, None, fold.data.examples(genes), lambda: None).outputs(
        X, fold.test
    )
    return family
