"""What a set of training rows says about the inputs: which matter, and where to cut them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evoens.kernels.splits import DEPTH, boost_once, find_bins

MAX_BINS, MAX_ROWS, ROUNDS, ROWS_PER_ROUND = 255, 30_000, 36, 8192
_CELLS_PER_ROUND = 1_000_000  # wide tables get fewer rows and bins


class Binned(NamedTuple):
    """A sample of one encoded column, binned without regard to the target."""

    codes: np.ndarray  # uint8
    edges: np.ndarray  # above each bin but the last
    gaps: np.ndarray  # the distance between the values around each edge
    extremes: np.ndarray

    @classmethod
    def of(cls, column: np.ndarray, n_columns: int) -> Binned:
        half = int(np.clip(40_000 // n_columns, 16, MAX_BINS)) // 2
        ordered = np.sort(column)
        ends = np.flatnonzero(ordered[1:] != ordered[:-1])  # of each run of equal values
        if len(ends) > 2 * half:  # half of the edges by rows, half by distinct values
            shares = (np.arange(half) + 0.5) / half
            by_rows = np.searchsorted(ends + 1, shares * len(column))
            chosen = np.union1d(by_rows, (shares * len(ends)).astype(int))
            ends = ends[chosen[chosen < len(ends)]]
        gaps, codes = ordered[ends + 1] - ordered[ends], np.empty(len(column), np.uint8)
        find_bins(codes, column, ordered[ends])
        return cls(codes, ordered[ends] + gaps / 2, gaps, ordered[[0, -1]])


def sampled_rows(n_rows: int) -> np.ndarray:
    if n_rows <= MAX_ROWS:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, MAX_ROWS, replace=False))


@dataclass(frozen=True, eq=False)
class Bins:
    """Some columns side by side."""

    codes: np.ndarray  # uint8 (rows, columns)
    edges: np.ndarray  # (columns, MAX_BINS)
    gaps: np.ndarray
    counts: np.ndarray  # bins per column
    ranges: np.ndarray  # (2, columns)

    @classmethod
    def of(cls, columns: Sequence[Binned]) -> Bins:
        codes, own_edges, own_gaps, extremes = zip(*columns, strict=True)
        counts = np.array(list(map(len, own_edges)))
        edges, gaps = np.zeros((2, len(columns), MAX_BINS), np.float32)
        filled = np.arange(MAX_BINS) < counts[:, None]
        edges[filled] = np.concatenate(own_edges)
        gaps[filled] = np.concatenate(own_gaps)
        return cls(np.array(codes).T.copy(), edges, gaps, counts + 1, np.array(extremes).T)


@dataclass(frozen=True, eq=False)
class Survey:
    """Relevance per encoded column, and cuts from the most to the least useful."""

    relevance: np.ndarray  # at most 1
    cut_column: np.ndarray
    cut_bin: np.ndarray
    cut_edge: np.ndarray
    cut_gap: np.ndarray
    ranges: np.ndarray

    @classmethod
    def of(
        cls, bins: Bins, columns: np.ndarray, width: int, targets: np.ndarray, rows: np.ndarray
    ) -> Survey:
        """Of these among `width` encoded columns. It reads the targets of `rows` only."""
        rng, sample = np.random.default_rng(0), sampled_rows(len(targets))
        mine = np.flatnonzero(np.isin(sample, rows, kind="table"))
        residuals = np.zeros((len(sample), targets.shape[1]), np.float32)
        residuals[mine] = targets[sample[mine]]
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
        spread = np.zeros((3, width), np.float32)
        spread[:, columns] = relevance, *bins.ranges
        return cls(spread[0], columns[column], position, edge, gap, spread[1:])

    def joined(self, other: Survey, columns: np.ndarray) -> Survey:
        """With what a wider survey says of some new columns, whose cuts take every other place."""
        relevance, ranges = other.relevance.copy(), other.ranges.copy()
        relevance[: len(self.relevance)], ranges[:, : len(self.relevance)] = (
            self.relevance,
            self.ranges,
        )
        relevance[columns] = np.maximum(other.relevance[columns], 0.05)
        ranges[:, columns] = other.ranges[:, columns]
        new = np.flatnonzero(np.isin(other.cut_column, columns))
        order = np.argsort(
            np.r_[np.arange(len(new)), np.arange(len(self.cut_column))], kind="stable"
        )
        names = ("cut_column", "cut_bin", "cut_edge", "cut_gap")
        cuts = {
            name: np.r_[getattr(other, name)[new], getattr(self, name)][order] for name in names
        }
        return Survey(relevance, **cuts, ranges=ranges)
