"""Inputs that are fitted to the target, once for each fold and on its training rows alone.

A fold's training rows get values from the other training rows, as its test rows and new rows do.
Without that, members would learn to trust a mean that holds the row's own target.
"""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from evoens.inputs.block import Cells
from evoens.inputs.dataset import Dataset, Fitted
from evoens.inputs.labels import Labels
from evoens.inputs.lookups import Lookup, LookupSum, key_ranges, keys_of
from evoens.inputs.texts import Texts, Vocabulary
from evoens.threads import single_threaded_blas

_INNER_FOLDS = 10
_MANY_LABELS, _FEW_ROWS = 24, 40
_WEAK = 3.0  # a prior of more rows than this: the noise outweighs what the keys tell
_MOST_GOALS = 8  # of many classes, the commonest get a mean each


class _Ridge(NamedTuple):
    penalty: float
    n_steps: int
    n_inner_folds: int


_FOR_TEXT, _FOR_CROSSES = _Ridge(2.0, 12, 4), _Ridge(0.3, 20, 7)


def with_fitted_inputs(
    data: Dataset, cells: Cells, trains: Mapping[int, np.ndarray], n_threads: int
) -> Dataset:
    """With look-ups for each column of many labels, and scores for each of free text."""
    encoder, jobs = data.encoder, []
    for block, end in zip(encoder.blocks, encoder.starts[1:], strict=True):
        if isinstance(block, Labels) and block.coded and len(block.labels) > _MANY_LABELS:
            jobs.append(partial(fit_lookup, (end - 1,), data, trains))
        elif isinstance(block, Texts):
            jobs.append(partial(fit_text, block.vocabulary, cells, data, trains))
    with ThreadPoolExecutor(n_threads) as pool:
        return data.plus(list(pool.map(single_threaded_blas()(lambda job: job()), jobs)))


def _goals(data: Dataset, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centred goals (rows, a few) and weights."""
    goals, weight = data.goals[rows].astype(float), data.weight[rows].astype(float)
    mean = weight @ goals / weight.sum()
    kept = np.sort(np.argsort(-mean, kind="stable")[:_MOST_GOALS])
    return (goals - mean)[:, kept], weight


def fit_lookup(columns: tuple[int, ...], data: Dataset, trains: Mapping[int, np.ndarray]) -> Fitted:
    """`trains` has each fold's training rows. A fold's figure needs `least_rows` of them."""
    ranges = key_ranges(data.X, columns)
    codes, keys = pd.factorize(keys_of(data.X, columns, ranges), sort=True)
    tables, values = [], []
    for rows in trains.values():
        (goals, weight), own = _goals(data, rows), codes[rows]
        cell = own * _INNER_FOLDS + data.lots[rows] % _INNER_FOLDS
        moments = np.ones(len(rows)), weight, *(weight * goals.T)
        parts = np.array([np.bincount(cell, m, len(keys) * _INNER_FOLDS) for m in moments])
        whole = parts.reshape(len(parts), len(keys), -1).sum(axis=2)
        prior = _prior_rows(whole, weight @ np.square(goals).sum(axis=1) / weight.sum())
        table = _figures(whole, prior, data.least_rows)
        others = _figures(whole[:, own] - parts[:, cell], prior, data.least_rows)
        # A rare key's mean comes from earlier lots only (Prokhorenkova and others, 2018). One
        # that leaves out just its own lot falls as the row's target rises, which networks find.
        earlier = (
            parts.reshape(len(parts), len(keys), -1).cumsum(axis=2).reshape(parts.shape) - parts
        )
        few = (others[:, -1] > 0) & (whole[0, own] <= _FEW_ROWS * (prior > _WEAK))
        others[few, :-1] = _figures(earlier[:, cell[few]], prior, 1)[:, :-1]
        # An unknown key gives zeros, which should be no rarer than members have seen keys to be.
        for each in (table, others):
            each[:, -1] = np.maximum(each[:, -1] - np.quantile(others[:, -1], 0.02), 0)
        scale = np.append(np.full(goals.shape[1], others[:, :-1].std() + 1e-9), 3)
        tables.append((table / scale).astype(np.float32))
        values.append(tables[-1][codes])
        values[-1][rows] = others / scale
    table, roles = np.hstack(tables), (*["mean"] * (tables[0].shape[1] - 1), "count")
    known = table.any(axis=1)
    block = Lookup(columns, ranges, keys[known], table[known], roles * len(trains))
    return Fitted(block, np.hstack(values), np.repeat(list(trains), len(roles)).tolist())


def _prior_rows(moments: np.ndarray, variance: float) -> float:
    """Empirical Bayes: the variance within keys over that between them."""
    seen = moments[:, moments[0] > 1]
    between = (np.square(seen[2:]).sum(axis=0) / seen[1] ** 2 - variance / seen[0]) @ np.sqrt(
        seen[0]
    )
    between = max(between / (np.sqrt(seen[0]).sum() + 1e-9), 1e-9)
    return float(np.clip((variance - between) / between, 0.5, 30))


def _figures(moments: np.ndarray, prior: float, least_rows: int) -> np.ndarray:
    """(keys, goals + 1): shrunk means and the log count, from counts, weights and sums."""
    count, weight, sums = moments[0], moments[1], moments[2:]
    means = sums / (weight + 1e-12) * count / (count + prior)
    return (np.vstack([means, np.log1p(count)]) * (count >= least_rows)).T


def fit_text(
    vocabulary: Vocabulary, cells: Cells, data: Dataset, trains: Mapping[int, np.ndarray]
) -> Fitted:
    """A ridge regression on the terms."""
    matrix = csr_array(vocabulary.matrix(cells))
    fits = (_regressed(matrix, data, rows, _FOR_TEXT) for rows in trains.values())
    tables, values = zip(*fits, strict=True)
    block = Texts(vocabulary, np.pad(np.hstack(tables), ((0, 1), (0, 0))), "score")
    return Fitted(block, np.hstack(values), np.repeat(list(trains), tables[0].shape[1]).tolist())


def fit_crosses(
    crosses: Sequence[tuple[int, ...]],
    data: Dataset,
    trains: Mapping[int, np.ndarray],
    check: Callable[[], None] = lambda: None,
) -> Fitted:
    """A ridge regression on the keys of many crosses, which share the evidence between them."""
    ranges = [key_ranges(data.X, columns) for columns in crosses]
    factorised = (
        pd.factorize(keys_of(data.X, *pair), sort=True)
        for pair in zip(crosses, ranges, strict=True)
    )
    codes, keys = zip(*factorised, strict=True)
    starts, unit = np.cumsum([0, *map(len, keys)]), np.float32(len(crosses) ** -0.5)
    cells = (np.array(codes).T + starts[:-1]).astype(np.int32)  # (rows, crosses), among all keys
    ends = np.arange(0, cells.size + 1, len(crosses), dtype=np.int32)
    matrix, tables, values = csr_array((np.full(cells.size, unit), cells.ravel(), ends)), [], []
    for rows in trains.values():
        known = np.bincount(cells[rows].ravel(), minlength=starts[-1]) >= data.least_rows
        weights, scores = _regressed(matrix[:, known], data, rows, _FOR_CROSSES, check)
        tables.append(np.zeros((len(known), scores.shape[1]), np.float32))
        tables[-1][known] = weights * unit
        values.append(scores)
    parts, split = [], np.split(np.hstack(tables), starts[1:-1])
    for columns, span, own, table in zip(crosses, ranges, keys, split, strict=True):
        used = table.any(axis=1)
        parts.append(Lookup(columns, span, own[used], table[used], ("score",) * table.shape[1]))
    owners = np.repeat(list(trains), values[0].shape[1]).tolist()
    return Fitted(LookupSum(tuple(parts)), np.hstack(values), owners)


def _regressed(
    matrix: Any,
    data: Dataset,
    rows: np.ndarray,
    ridge: _Ridge,
    check: Callable[[], None] = lambda: None,
) -> tuple[np.ndarray, np.ndarray]:
    """Weights for the matrix's columns, fitted on `rows`, and a standard score for every row."""
    (goals, weight), own = _goals(data, rows), matrix[rows]
    inner = data.lots[rows] % ridge.n_inner_folds
    # One solve for all: on every row, and then without each inner fold.
    used = np.c_[np.ones(len(rows)), inner[:, None] != np.arange(ridge.n_inner_folds)]
    weights = (used * weight[:, None]).repeat(goals.shape[1], axis=1).astype(np.float32)
    solved = _solved(own, weights, np.tile(goals, used.shape[1]).astype(np.float32), ridge, check)
    others = (own @ solved).reshape(len(rows), used.shape[1], -1)[np.arange(len(rows)), 1 + inner]
    scale = np.float32(others.std() + 1e-9)
    values = matrix @ (table := solved[:, : goals.shape[1]] / scale)
    values[rows] = others / scale
    return table, values


def _solved(
    matrix: Any, weights: np.ndarray, goals: np.ndarray, ridge: _Ridge, check: Callable[[], None]
) -> np.ndarray:
    """Conjugate gradients on every column at once, each with its own row weights."""
    turned = matrix.T.tocsr()
    residual = turned @ (weights * goals)
    solution = 0 * residual
    direction = residual.copy()
    size = np.square(residual).sum(axis=0)
    for _ in range(ridge.n_steps):
        check()
        image = turned @ (weights * (matrix @ direction)) + ridge.penalty * direction
        step = size / ((direction * image).sum(axis=0) + 1e-30)
        solution += step * direction
        residual -= step * image
        size, before = np.square(residual).sum(axis=0), size
        direction = residual + size / (before + 1e-30) * direction
    return solution
