"""What a set of training rows says about the inputs: which matter, and where to cut them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from evoens.kernels.splits import DEPTH, boost_once

MAX_BINS, MAX_ROWS, ROUNDS, ROWS_PER_ROUND = 255, 30_000, 56, 8192
_CELLS_PER_ROUND = 1_000_000  # wide tables get fewer rows and bins


@dataclass(frozen=True, eq=False)
class Bins:
    """A sample of the encoded rows, binned without regard to the target."""

    rows: np.ndarray
    codes: np.ndarray  # uint8 (rows, columns)
    edges: np.ndarray  # (columns, MAX_BINS): the edge above each bin
    gaps: np.ndarray  # (columns, MAX_BINS): the distance between the values around each edge
    counts: np.ndarray  # bins per column
    ranges: np.ndarray  # (2, columns)

    @classmethod
    def of(cls, X: np.ndarray) -> Bins:
        rows = np.arange(len(X))
        if len(X) > MAX_ROWS:
            rows = np.sort(np.random.default_rng(0).choice(len(X), MAX_ROWS, replace=False))
        n_columns = X.shape[1]
        half = int(np.clip(40_000 // n_columns, 16, MAX_BINS)) // 2
        codes = np.empty((n_columns, len(rows)), np.uint8)
        edges, gaps = np.zeros((2, n_columns, MAX_BINS), np.float32)
        counts, ranges = np.empty(n_columns, np.int64), np.empty((2, n_columns), np.float32)
        for index in range(n_columns):
            column = X[rows, index]
            values, frequency = np.unique(column, return_counts=True)
            below = np.arange(len(values) - 1)
            if len(below) > 2 * half:  # half of the edges by rows, half by distinct values
                shares = (np.arange(half) + 0.5) / half
                by_rows = np.searchsorted(np.cumsum(frequency), shares * len(rows))
                below = np.union1d(by_rows, (shares * len(below)).astype(int))
                below = below[below < len(values) - 1]
            gaps[index, : len(below)] = values[below + 1] - values[below]
            edges[index, : len(below)] = values[below] + gaps[index, : len(below)] / 2
            codes[index] = np.searchsorted(values[below], column)
            counts[index], ranges[:, index] = len(below) + 1, (values[0], values[-1])
        return cls(rows, np.ascontiguousarray(codes.T), edges, gaps, counts, ranges)


@dataclass(frozen=True, eq=False)
class Survey:
    """Relevance per encoded column, and cuts from the most to the least useful."""

    relevance: np.ndarray  # at most 1
    cut_column: np.ndarray
    cut_edge: np.ndarray
    cut_gap: np.ndarray
    ranges: np.ndarray

    @classmethod
    def of(cls, bins: Bins, targets: np.ndarray, rows: np.ndarray) -> Survey:
        """Reads the targets of `rows` only."""
        rng = np.random.default_rng(0)
        mine = np.flatnonzero(np.isin(bins.rows, rows, kind="table"))
        residuals = np.zeros((len(bins.rows), targets.shape[1]), np.float32)
        residuals[mine] = targets[bins.rows[mine]]
        gains = np.zeros(bins.edges.shape)
        shape = (2 ** (DEPTH - 1), len(gains), bins.counts.max(), 2)
        histogram = np.zeros(shape, np.float32)
        n_choosing = min(len(mine) // 2, ROWS_PER_ROUND, max(_CELLS_PER_ROUND // len(gains), 500))
        for _ in range(ROUNDS if n_choosing else 0):
            direction = rng.standard_normal(targets.shape[1], np.float32)
            signal = np.einsum("rk,k->r", residuals, direction / np.linalg.norm(direction))
            order = rng.permutation(mine)
            boost_once(
                gains, residuals, signal, bins.codes, bins.counts, order, n_choosing, histogram
            )
        relevance = np.maximum(gains.sum(axis=1), 0)
        relevance = relevance / relevance.max() if relevance.any() else np.ones(len(gains))
        column, position = np.nonzero((gains > 0) & ((bins.counts > 2) & (relevance > 0))[:, None])
        rank = np.argsort(-gains[column, position], kind="stable")
        column, position = column[rank], position[rank]
        edge, gap = bins.edges[column, position], bins.gaps[column, position]
        return cls(relevance, column, edge, gap, bins.ranges)
