"""Finds rows that are copies or near copies of each other, and so must not test each other.

Likeness alone proves nothing: rows of a few categories coincide by chance. Rows are copies if
their likeness is improbable, and if they agree on the target far better than neighbours do.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

_MOST_COLUMNS, _PROBES, _NEIGHBOURS, _TREE_AXES = 64, 96, 48, 8
_GAP = 2.5  # a row's near copies are at least this many times as close as any other row
_LEAST_SHARE = 0.03  # of the probes, for near copies to be looked for
_EQUAL_SHARE, _HALVES = 0.7, 6  # of the cells of an edited copy; random halves to match it by
_LEAST_CHANCE = 0.2  # the most rows that are expected to equal a copied one by chance


@dataclass(frozen=True)
class Copies:
    """Per row, the position of the first row of its kind."""

    leader: np.ndarray  # among copies of any kind, edited ones too
    original: np.ndarray  # among rows whose cells are all but equal

    @classmethod
    def none(cls, n_rows: int) -> Copies:
        return cls(np.arange(n_rows), np.arange(n_rows))

    @classmethod
    def find(cls, table: pd.DataFrame | np.ndarray, y: np.ndarray, classify: bool) -> Copies:
        """`table` is typed: its columns are numbers, dates or categories."""
        rows = _Rows(pd.DataFrame(table, copy=False), y, classify)
        exact = rows.exact()
        edited = rows.edited(exact)
        leader = rows.near(edited)
        return cls(leader, np.where(edited == exact, leader, exact))

    @property
    def count(self) -> int:
        return int(np.count_nonzero(self.leader != np.arange(len(self.leader))))

    def merged(self, weights: np.ndarray, *columns: object) -> np.ndarray:
        """Weights that move to the original, from copies that equal it in `columns` too."""
        if not self.count:
            return weights
        given = [pd.DataFrame(each).reset_index(drop=True) for each in columns if each is not None]
        keys = pd.concat([pd.Series(self.original), *given], axis=1, ignore_index=True)
        first = _firsts(pd.util.hash_pandas_object(keys, index=False).to_numpy())
        return np.bincount(first, weights, len(weights))


def _firsts(keys: np.ndarray) -> np.ndarray:
    """Per row, the first position that has its key."""
    codes, positions = pd.factorize(keys)[0], np.arange(len(keys))
    first = np.empty(len(keys), int)
    first[codes[::-1]] = positions[::-1]
    return first[codes]


def _joined(leader: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The leaders once these pairs of rows are linked too."""
    ends = np.r_[np.arange(len(leader)), first], np.r_[leader, second]
    graph = coo_array((np.ones(len(ends[0]), bool), ends), shape=(len(leader),) * 2)
    return _firsts(connected_components(graph, directed=False)[1])


class _Rows:
    """Rows as points, in which equal cells have equal coordinates."""

    def __init__(self, table: pd.DataFrame, y: np.ndarray, classify: bool) -> None:
        self.table, self.rng, self.classify = table, np.random.default_rng(0), classify
        self.y = pd.factorize(y)[0] if classify else y / (np.abs(y).max() or 1)
        chosen = self.rng.permutation(table.shape[1])[:_MOST_COLUMNS]
        self.points = np.empty((len(chosen), len(table)), np.float32)  # (columns, rows)
        for place, index in enumerate(chosen):
            self.points[place] = self._coordinates(table.iloc[:, index])
        self.keys = self.rng.integers(2**63, size=len(chosen), dtype=np.uint64) | np.uint64(1)
        self.alone, self.equal = np.arange(len(y)), self._matching(np.arange(len(chosen)))

    def _coordinates(self, column: pd.Series) -> np.ndarray:
        if column.dtype.kind not in "biufmM":
            codes, labels = pd.factorize(column)
            return self.rng.permutation(np.linspace(-2, 2, len(labels) + 1))[codes]
        if column.dtype.kind in "mM":
            column = column.rank(method="dense")
        values = column.to_numpy(float, na_value=np.nan)
        sample = values[:: len(values) // 2000 + 1]
        if not len(sample := np.sort(sample[np.abs(sample) < 1e300])):
            return np.zeros(len(values))
        spread = np.abs(sample - (median := sample[len(sample) // 2]))
        scale = 1.5 * np.median(spread[spread > 0]) if spread.any() else 1
        scaled = np.clip(values - median, -1e6 * scale, 1e6 * scale) / scale
        return np.nan_to_num(np.arcsinh(scaled.astype(np.float32)), nan=-3) + 0.0

    def exact(self) -> np.ndarray:
        alone, leader = self.alone, self.equal.copy()
        if not len(repeats := np.flatnonzero(np.bincount(leader)[leader] > 1)):
            return alone
        cells = pd.util.hash_pandas_object(self.table.iloc[repeats], index=False).to_numpy()
        leader[repeats] = repeats[_firsts(cells)]
        distinct = np.flatnonzero(leader == alone)
        chance = len(distinct) * np.exp(-self._surprise(distinct, repeats).sum(axis=0))
        leader[repeats] = np.where(chance < _LEAST_CHANCE, leader[repeats], repeats)
        expected = len(distinct) * np.minimum(chance, 1).mean()
        if len(np.unique(leader[leader != alone])) < 3 * expected:
            return alone
        return leader if self._agree(leader, alone, apart=True) else alone

    def near(self, known: np.ndarray) -> np.ndarray:
        """Links rows within the radius that parts the probes' near copies from other rows."""
        distinct = np.flatnonzero((known == self.alone) & (self.equal == self.alone))
        if (count := min(_NEIGHBOURS, len(distinct) // 4)) < 2:
            return known
        points = self.points[:, distinct]
        probes = self.rng.permutation(len(distinct))[:_PROBES]
        far = np.partition(self._distances(points[:, probes], points), count)[:, : count + 1]
        far = np.sqrt(np.sort(far)[:, 1:] + 1e-5)
        # By chance, a gap of r after j neighbours in d dimensions has the odds r^(-j·d).
        gaps = np.log(far[:, 1:] / far[:, :-1])
        gaps *= (gaps > np.log(_GAP)) * np.arange(1, count) * min(len(points), 4)
        last, parted = gaps.argmax(axis=1), gaps.max(axis=1) > np.log(300)
        inner, outer = (far[np.arange(len(far)), last + step] for step in (0, 1))
        if parted.mean() < _LEAST_SHARE:
            return known
        radius = min(1.5 * np.quantile(inner[parted], 0.9), np.median(outer[parted]) / 2)
        axes = np.linalg.qr(self.rng.standard_normal((len(points), len(points))))[0][:_TREE_AXES]
        seen = points.T @ axes.T
        reach = radius * min(1.5 * np.sqrt(len(axes) / len(points)), 1)
        found = KDTree(seen).query(seen, min(count, 8), eps=1, distance_upper_bound=reach)[1]
        first, second = np.nonzero(found < len(seen))[0], found[found < len(seen)]
        close = sum(np.square(axis[first] - axis[second]) for axis in points) <= radius**2
        leader = _joined(known, distinct[first[close]], distinct[second[close]])
        crowded = np.bincount(leader[distinct], minlength=len(leader))[leader] > count
        leader = np.where(crowded, known, leader)  # a dense region is no set of copies
        return leader if self._agree(leader, known, apart=True) else known

    def edited(self, known: np.ndarray) -> np.ndarray:
        """Links rows that are equal in most cells, such as copies with a time stamp each."""
        n_columns, distinct = len(self.points), np.flatnonzero(self.equal == self.alone)
        if n_columns < 4:
            return known
        halves = [self.rng.permutation(n_columns)[: (n_columns + 1) // 2] for _ in range(_HALVES)]
        pairs = []
        for half in halves:
            match = self._matching(half, distinct)
            own = np.flatnonzero(match != np.arange(len(match)))
            pairs.append(distinct[[own, match[own]]])
        first, second = np.hstack(pairs)
        equal = self.points[:, first] == self.points[:, second]
        if np.count_nonzero(alike := equal.mean(axis=0) >= _EQUAL_SHARE) < _LEAST_SHARE * len(
            known
        ):
            return known
        first, second, equal = first[alike], second[alike], equal[:, alike]
        chance = len(known) * np.exp(-(self._surprise(distinct, first) * equal).sum(axis=0))
        leader = _joined(known, first[chance < 1e-3], second[chance < 1e-3])
        return leader if self._agree(leader, known, apart=False) else known

    def _matching(self, columns: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Per row, the first one that is equal in these columns."""
        keys = np.zeros(len(self.y), np.uint64)[rows]
        for at in columns:
            part = self.points[at, rows].view(np.uint32) * self.keys[at]
            keys += part ^ (part >> np.uint64(29))
        return _firsts(keys)

    def _surprise(self, distinct: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """(columns, rows): minus the log of the share of distinct rows that have each cell."""
        sample = np.sort(self.points[:, distinct[:: len(distinct) // 4096 + 1]])
        counts = [
            np.searchsorted(known, cells, "right") - np.searchsorted(known, cells)
            for known, cells in zip(sample, self.points[:, rows], strict=True)
        ]
        return np.log(sample.shape[1] / np.maximum(counts, len(sample[0]) / len(distinct)))

    @staticmethod
    def _distances(probes: np.ndarray, points: np.ndarray) -> np.ndarray:
        squares = np.square(probes).sum(axis=0)[:, None] - 2 * probes.T @ points
        squares += np.einsum("ar,ar->r", points, points)
        return np.maximum(squares, 0, out=squares)

    def _agree(self, leader: np.ndarray, known: np.ndarray, apart: bool) -> bool:
        """Whether the new links join more equal targets than the nearest unlinked rows have.

        Rows that stand `apart` from their neighbours in many cells need not agree as well.
        """
        linked = np.flatnonzero((leader != known) & (known == self.alone))
        if not len(linked):
            return False
        probes = self.rng.permutation(linked)[:_PROBES]
        far = self._distances(self.points[:, probes], self.points)
        far[leader[probes, None] == leader] = np.inf
        nearest = far.argmin(axis=1)
        n_unequal = np.median((self.points[:, probes] != self.points[:, nearest]).sum(axis=0))
        apart &= bool(n_unequal >= min(3, len(self.points)))
        apart &= len(linked) < _NEIGHBOURS / 2 * len(np.unique(leader[linked]))
        within = self._unlike(linked, leader[linked])
        beside = self._unlike(probes, nearest)
        return within < beside * (0.75 if apart else 0.1)

    def _unlike(self, first: np.ndarray, second: np.ndarray) -> float:
        gaps = self.y[first] - self.y[second]
        return float(np.mean(gaps != 0) if self.classify else np.mean(gaps**2))
