"""The family "trees": where the search for boosted and extra trees starts, and how it steps."""

from dataclasses import dataclass, replace
from math import ceil
from typing import Any

import numpy as np
from numpy.random import Generator

from evoens.inputs.dataset import Fold
from evoens.kernels.descent import Examples
from evoens.members.family import Check, Family, Model, Shape
from evoens.members.genes import MemberGenes
from evoens.members.networks.training import toy_network
from evoens.members.scikit.adapter import Adapted, seeded, taking_turn
from evoens.members.scikit.family import labelled_rows
from evoens.members.trees.boosting import Booster, BoostingGenes
from evoens.stored import stored
from evoens.targets.base import Target

# `pace` multiplies the standard learning rate; `breadth` the standard number of columns per level.
_BOOSTING = dict(pace=1, breadth=1, focus=0.5, depth=6, symmetric=True, l2=3.0, bins=96, rounds=700)
_PORTFOLIO: list[dict[str, Any] | None] = [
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


@stored
@dataclass(frozen=True, kw_only=True)
class ForestGenes(MemberGenes):
    n_trees: int = 48
    min_samples_leaf: int = 2
    max_features: float


class TreeFamily(Family):
    name, share = "trees", 1.5

    def prepared(self, target: Target) -> Family:
        fold, genes = toy_network()[1], self._boosting({"rounds": 1}, Shape(8, 1, 0))
        booster = Booster(
            genes, fold, genes.examples(fold.data), np.random.default_rng(0), lambda: None
        )
        booster.fit().outputs(fold.data.X, fold.test)
        return self

    def draw(self, shape: Shape, rng: Generator, rank: int | None = None) -> MemberGenes:
        if rank is None or rank >= len(_PORTFOLIO):
            preset = self.draw(shape, rng, int(rng.integers(len(_PORTFOLIO))))
            return self.mutate(preset, shape, rng)
        if (changes := _PORTFOLIO[rank]) is not None:
            return self._boosting(changes, shape)
        return ForestGenes(self.name, max_features=float(np.clip(12 / shape.n_inputs, 0.1, 0.7)))

    def draw_small(self, shape: Shape, rank: int) -> MemberGenes | None:
        return self._boosting(_SMALL[rank], shape) if rank < len(_SMALL) else None

    def mutate(self, genes: Any, shape: Shape, rng: Generator) -> MemberGenes:
        settings = dict(vars(genes))
        for name in rng.choice([name for name in _RANGES if name in settings], 2, False).tolist():
            low, high = _RANGES[name]
            value = np.clip(settings[name] * (high / low) ** rng.normal(0, 0.17), low, high)
            settings[name] = int(value + rng.random()) if isinstance(low, int) else float(value)
        if isinstance(genes, BoostingGenes):
            settings["symmetric"] ^= bool(rng.random() < 0.15)
            rate = genes.learning_rate * np.exp(rng.normal(0, 0.3))
            settings["learning_rate"] = float(np.clip(rate, 0.01, 0.7))
        return replace(genes, **settings)

    def train(
        self, genes: Any, fold: Fold, rng: Generator, _: Any, examples: Examples, check: Check
    ) -> Model:
        if isinstance(genes, ForestGenes):
            return _extra_trees(genes, fold, rng, examples, check)
        return Booster(genes, fold, examples, rng, check).fit()

    def _boosting(self, changes: dict[str, Any], shape: Shape) -> BoostingGenes:
        values: dict[str, Any] = _BOOSTING | changes
        rate = 0.07 * (shape.n_rows / 1000) ** 0.2 * max(shape.n_classes / 3, 1) ** 0.35
        values["learning_rate"] = min(rate * values.pop("pace"), 0.6)
        breadth = ceil(values.pop("breadth") * min(1.7 * shape.n_inputs**0.5, 32))
        share = float(np.clip(3000 / shape.n_rows, 0.2, 0.6))
        return BoostingGenes(self.name, columns_per_level=breadth, row_share=share, **values)


def _extra_trees(
    genes: ForestGenes, fold: Fold, rng: Generator, examples: Examples, check: Check
) -> Model:
    from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor  # slow to import

    columns, n_classes = genes.columns(fold), fold.data.target.n_classes
    rows, y, weight = labelled_rows(fold, examples)
    n_tried = max(genes.max_features * len(columns), 1)
    n_rows = int(min(_CELLS_PER_EXTRA_TREE / n_tried, 10_000))
    crowding = min(len(rows), n_rows) * max(n_classes, 1) / _VALUES_PER_EXTRA_TREE
    forest = (ExtraTreesClassifier if n_classes else ExtraTreesRegressor)(
        min_samples_leaf=max(genes.min_samples_leaf, round(crowding), fold.data.least_rows),
        max_features=genes.max_features,
        bootstrap=len(rows) > n_rows,
        max_samples=n_rows if len(rows) > n_rows else None,
        warm_start=True,
    )
    forest, X = seeded(forest, rng), fold.data.X[np.ix_(rows, columns)]
    for done in range(0, genes.n_trees, 8):
        with taking_turn(check):
            forest.set_params(n_estimators=min(done + 8, genes.n_trees)).fit(X, y, weight)
    vars(forest).pop("_sample_weight", None)  # one number per training row, of no further use
    return Adapted.evolved(genes, forest, columns, fold)
