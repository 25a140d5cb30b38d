"""Measures what each column is worth to each ensemble, and makes the rows that explain it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from evoens.ensemble.out_of_fold import Blend
from evoens.evolution.stage import Stage
from evoens.evolution.state import State
from evoens.inputs.background import background_rows
from evoens.inputs.dataset import Fold
from evoens.members.individual import Individual

_MOST_COLUMNS, _CELLS_AT_ONCE = 256, 4_000_000
_PER_TRAINING_ROW, _EVALUATIONS, _ROWS = 2, (4000, 60_000), (24, 4000)
_TRUSTED_ROWS = 300  # with so many, labels and the move of the predictions have an equal say


class Ranking(Stage):
    """Shuffles one column at a time, among rows that the twin did not train on."""

    def finish(self, state: State, blends: Mapping[int, Blend]) -> dict[str, Any]:
        pool, offered = self.run.pool, {point.id for point in state.points}
        data, blends = pool.folds.data, {id: b for id, b in blends.items() if id in offered}
        read = {id: data.encoder.table_columns(pool.shipped(b).columns) for id, b in blends.items()}
        columns, worth = np.unique(np.concatenate([*read.values()])), pool.folds.all[0].relevance
        columns = np.sort(columns[np.argsort(-worth[columns], kind="stable")[:_MOST_COLUMNS]])
        budget = np.clip(_PER_TRAINING_ROW * len(data.X), *_EVALUATIONS)
        left = int(np.clip(budget // (len(columns) + 1), *_ROWS))
        sums = {id: np.zeros((3, len(columns))) for id in blends}
        for fold in reversed(pool.folds.of_members):  # students are scored on the last
            places = np.random.default_rng(0).permutation(pool.places[fold.index])[:left]
            if len(places) > 1 and len(columns):
                for id, own in self._rises(fold, places, columns, blends):
                    sums[id] += own
            left -= len(places)
        importances = {}
        for id, (by_labels, by_moves, n_rows) in sums.items():
            trust, whole = n_rows / (n_rows + _TRUSTED_ROWS), np.zeros(len(data.encoder.names))
            whole[columns] = np.maximum(trust * by_labels + (1 - trust) * by_moves, 0)
            importances[id] = np.array([own := np.flatnonzero(whole), whole[own]], np.float32)
        return {"_importances": importances, "_background": background_rows(data)}

    def _rises(
        self, fold: Fold, places: np.ndarray, columns: np.ndarray, blends: Mapping[int, Blend]
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Per column: the loss's rise, what the predictions' move should cost, and the rows."""
        pool, count = self.run.pool, len(places)
        parts = {id: (*blend.members, *blend.corrections) for id, blend in blends.items()}
        everyone = [
            each
            for each in dict.fromkeys(sum(parts.values(), ()))
            if fold in pool.folds_of(each.folds)
        ]
        X = fold.data.X[pool.scored[places]]
        outputs = self._shuffled(everyone, fold, X, columns)
        truth = pool.truth.subset(places)
        known: dict[Any, np.ndarray] = {}
        for id, blend in blends.items():
            if not set(parts[id]) <= set(everyone):
                continue
            if (key := replace(blend, decision=None, n_twins=1).key) not in known:
                unmoved = np.tile(X, (len(columns) + 1, 1)) if len(blend.rule.columns) else X
                joined = blend.rule.combine(
                    map(outputs.__getitem__, parts[id]), unmoved, pool.target
                )
                plain, *moved = np.split(joined + blend.bias[:, None], len(columns) + 1, axis=1)
                rises = truth.loss(np.array(moved)) - truth.loss(plain)
                moves = [
                    pool.target.divergence(each, plain, truth) if (each != plain).any() else 0
                    for each in moved
                ]
                known[key] = np.array([rises, moves, np.ones(len(columns))]) * count
            yield id, known[key]

    def _shuffled(
        self, everyone: Sequence[Individual], fold: Fold, X: np.ndarray, columns: np.ndarray
    ) -> dict[Individual, np.ndarray]:
        """(outputs, rows times columns + 1): for the rows, and then with each column shuffled."""
        data, rows, pool = fold.data, np.arange(len(X), dtype=np.int32), self.run.pool
        twins = {each: each.twins[list(pool.folds_of(each.folds)).index(fold)] for each in everyone}
        outputs = {
            each: np.repeat(t.outputs(X, rows)[:, None], len(columns) + 1, 1)
            for each, t in twins.items()
        }
        reading = {
            each: np.isin(columns, data.encoder.table_columns(t.columns))
            for each, t in twins.items()
        }
        for some in np.array_split(
            np.arange(len(columns)), X.size * len(columns) // _CELLS_AT_ONCE + 1
        ):
            own = data.source == columns[some, None, None]
            mixed = np.where(own, np.roll(X, 1, axis=0), X).reshape(-1, X.shape[1])
            data.encoder.derive(mixed)
            for each, twin in twins.items():
                if len(wanted := np.flatnonzero(reading[each][some])):
                    at = (wanted[:, None] * len(X) + rows).ravel().astype(np.int32)
                    outputs[each][:, some[wanted] + 1] = twin.outputs(mixed, at).reshape(
                        -1, len(wanted), len(X)
                    )
        return {each: own.reshape(len(own), -1) for each, own in outputs.items()}
