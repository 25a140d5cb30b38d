"""Gives every point of a regressor its `Spread`, from out-of-fold misses.

This is conformal prediction with normalised scores (Papadopoulos and others, 2008), in bins of
the prediction, so that low and high predictions are covered alike.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from evoens.ensemble.out_of_fold import Blend
from evoens.ensemble.spread import LEVELS, Spread
from evoens.evolution.stage import Stage
from evoens.evolution.state import State
from evoens.inputs.dataset import Fold
from evoens.limits import LEAST_ROWS
from evoens.members.family import Model
from evoens.members.networks.family import standard_epochs
from evoens.members.networks.genes import Genes
from evoens.members.networks.network import Network
from evoens.members.networks.training import train
from evoens.targets.quantiles import weighted_quantile
from evoens.targets.values import SquaredError, Values

_MOST_ROWS, _ROWS_FOR_NETWORKS, _ROWS_TO_STAND_ALONE = 20_000, 300, 1500
_MOST_BINS, _ROWS_PER_BIN, _ROWS_PER_SHAPE = 8, 75, 700
_LARGER = 10  # than the networks: a smaller point does without them


class Bounding(Stage):
    def finish(self, state: State, blends: Mapping[int, Blend]) -> dict[str, Any]:
        pool = self.run.pool
        if not (isinstance(target := pool.target, Values) and pool.folds.hold_out):
            return {}
        rows = np.sort(np.random.default_rng(0).permutation(len(pool.scored))[:_MOST_ROWS])
        y, weight, pick = pool.truth.y[rows], pool.truth.weight[rows], next(iter(blends.values()))
        # What a student lacks in scored rows, it borrows from the current ensemble.
        reference = pool.blend(state.population, np.array(state.weights), self.run.combiner)
        reference = reference if pick.student_folds else pick
        usual = target.means(pool.outputs(reference))[0, rows]
        networks, factor = self._networks(reference, rows, usual, y - usual)
        encoder, spreads = pool.folds.data.encoder, {}
        needed = {at for each in networks for at in encoder.table_columns(each.columns)}
        for id, blend in blends.items():
            shipped = pool.shipped(blend)
            predictions = target.means(pool.outputs(blend))[0, rows]
            misses, tested = y - predictions, np.ones(len(rows), bool)
            if folds := blend.student_folds:
                tested = pool.tested_by(folds)[rows]
                if tested.sum() < _ROWS_TO_STAND_ALONE:
                    misses = _borrowed(misses[tested], y - usual, tested)
                    predictions, tested = usual, np.ones(len(rows), bool)
            misses = misses * (1 - pool.gain_from_twins(blend))
            size = sum(each.n_parameters for each in shipped.models)
            fits = size > _LARGER * sum(each.n_parameters for each in networks)
            own = networks if fits and needed <= {*encoder.table_columns(shipped.columns)} else ()
            scores = misses / factor if own else misses
            knots, quantiles = _binned(predictions[tested], scores[tested], weight[tested])
            spreads[id] = Spread(knots, quantiles, own, target.lowest)
        return {"_spreads": spreads}

    def _networks(
        self, blend: Blend, rows: np.ndarray, predictions: np.ndarray, misses: np.ndarray
    ) -> tuple[tuple[Model, ...], np.ndarray]:
        """Two that learn the size of the misses from half of the rows each, and judge the other."""
        pool, first = self.run.pool, self.run.pool.folds.all[0]
        data, at = pool.folds.data, pool.scored[rows].astype(np.int32)
        halves = data.lots[at] % 2 == 0
        if min(halves.sum(), (~halves).sum()) < _ROWS_FOR_NETWORKS / 2 or not misses.any():
            return (), np.ones(len(rows))
        knots, scales = _scales(predictions, misses)
        logs = np.log(np.abs(misses) / np.interp(predictions, knots, scales) + 0.15)
        goals = np.zeros(len(data.X), np.float32)
        learnt = np.zeros(len(rows), np.float32)
        goals[at] = logs = logs - logs.mean()
        unread = np.setdiff1d(data.source, data.encoder.table_columns(pool.shipped(blend).columns))
        epochs = 0.35 * standard_epochs(len(rows) // 2)
        genes = Genes(
            "mlp",
            (24, 24),
            epochs=epochs,
            learning_rate=0.02,
            n_cuts=32,
            focus=0.3,
            l2=4,
            max_columns=24,
            excluded=tuple(unread),
        )
        data = data.aimed_at(goals, SquaredError())
        networks: list[Network] = []
        for own in (halves, ~halves):
            fold = Fold(data, at[own], at[~own], first.index, earlier=first.survey)
            networks.append(train(genes, fold, np.random.default_rng(len(networks))))
            learnt[~own] = networks[-1].outputs(data.X, fold.test)[0]
        learnt -= learnt.mean()
        trust = np.float32(np.clip(learnt @ logs / (learnt @ learnt + 1e-9), 0, 1.2))
        if trust * (learnt @ logs) < 0.01 * (logs @ logs):
            return (), np.ones(len(rows))
        trusted = tuple(
            replace(each, layers=(*each.layers[:-1], each.layers[-1] * trust)) for each in networks
        )
        for own, network in zip((halves, ~halves), trusted, strict=True):
            learnt[~own] = network.outputs(data.X, at[~own])[0]
        return trusted, np.exp(learnt)


def _borrowed(own: np.ndarray, others: np.ndarray, tested: np.ndarray) -> np.ndarray:
    """The `others`, moved and stretched so that on the `tested` rows they lie as its `own` do."""
    centre, other_centre = np.median(own), np.median(others[tested])
    ratio = np.abs(own - centre).sum() / (np.abs(others[tested] - other_centre).sum() + 1e-12)
    return centre + (others - other_centre) * ratio


def _scales(predictions: np.ndarray, misses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Knots, and the mean size of the misses around each."""
    count = int(np.clip(len(misses) // _ROWS_PER_BIN, 1, _MOST_BINS))
    bins = np.array_split(np.argsort(predictions, kind="stable"), count)
    sizes = np.abs(misses)
    knots, firsts = np.unique(
        np.array([predictions[each].mean() for each in bins], np.float32), return_index=True
    )
    return knots, np.array([sizes[bins[at]].mean() for at in firsts]) + 1e-3 * sizes.mean() + 1e-12


def _binned(
    predictions: np.ndarray, misses: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each knot has its own scale, and the shape of the misses among the nearest predictions."""
    knots, scales = _scales(predictions, misses)
    order = np.argsort(predictions, kind="stable")
    scores, weight = (misses / np.interp(predictions, knots, scales))[order], weight[order]
    count = min(max(_ROWS_PER_SHAPE, len(order) // len(knots)), len(order))
    starts = np.clip(np.searchsorted(predictions[order], knots) - count // 2, 0, len(order) - count)
    shapes = {
        at: _quantiles(scores[at : at + count], weight[at : at + count]) for at in set(starts)
    }
    return knots, (np.array([shapes[at] for at in starts]) * scales[:, None]).astype(np.float32)


def _quantiles(scores: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Beyond the last few rows the tails are exponential, so no single row is stored."""
    edge = min(LEAST_ROWS / len(scores), 0.25)
    held = LEVELS.clip(edge, 1 - edge)
    wider = 0.5 + (held - 0.5) * (1 + 1 / len(scores))  # as conformal prediction asks
    inner = weighted_quantile(scores, weight, wider)
    below, above = (
        np.maximum(side, 0).mean() / edge for side in (inner[0] - scores, scores - inner[-1])
    )
    return (
        inner
        + below * np.log(LEVELS / held).clip(max=0)
        - above * np.log((1 - LEVELS) / (1 - held)).clip(max=0)
    )
