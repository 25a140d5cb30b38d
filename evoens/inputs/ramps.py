"""A network's inputs: encoded columns, and ramps over some of them."""

from dataclasses import dataclass, replace

import numpy as np

from evoens.inputs.dataset import Fold
from evoens.kernels.passes import Wiring
from evoens.onnx_graph import Encoded, Tensor
from evoens.stored import stored

RELEVANCE_FLOOR = 1e-3


@stored
@dataclass(frozen=True, eq=False)
class Inputs:
    """The columns, then for each cut clip((column - centre) · slope, -1, 1)."""

    columns: np.ndarray  # int32, ascending
    cut_source: np.ndarray  # int32: positions in `columns`
    cut_centre: np.ndarray
    cut_slope: np.ndarray
    cut_bin: np.ndarray  # with its column, it names the cut in any network

    def __post_init__(self) -> None:
        columns, sources = self.columns, self.cut_source
        in_order = len(columns) > 0 and columns[0] >= 0 and (columns[1:] > columns[:-1]).all()
        in_range = ((sources >= 0) & (sources < len(columns))).all()
        lengths = {len(a) for a in (sources, self.cut_centre, self.cut_slope, self.cut_bin)}
        typed = all(a.dtype == np.int32 and a.ndim == 1 for a in (columns, sources))
        if not (typed and in_order and in_range and len(lengths) == 1):
            raise ValueError("A network's inputs do not fit together.")

    @classmethod
    def plain(cls, columns: np.ndarray) -> Inputs:
        no_cuts = np.empty(0, np.float32)
        return cls(columns, columns[:0], no_cuts, no_cuts, columns[:0])

    @classmethod
    def choose(cls, columns: np.ndarray, n_cuts: int, softness: float, fold: Fold) -> Inputs:
        """These columns, and ramps at the survey's best cuts of them."""
        if not n_cuts:
            return cls.plain(columns)
        survey = fold.survey
        rank = np.flatnonzero(np.isin(survey.cut_column, columns))[:n_cuts]
        rank = rank[np.lexsort((survey.cut_edge[rank], survey.cut_column[rank]))]
        column, edge = survey.cut_column[rank], survey.cut_edge[rank]
        lowest, highest = survey.ranges[:, column]
        first, last = np.diff(column, prepend=-1) != 0, np.diff(column, append=-1) != 0
        below = edge - np.where(first, lowest, (np.roll(edge, 1) + edge) / 2)
        above = np.where(last, highest, (np.roll(edge, -1) + edge) / 2) - edge
        least = np.maximum(survey.cut_gap[rank] / 2, np.float32(1e-3))
        below, above = (np.maximum(softness * side, least) for side in (below, above))
        position = np.searchsorted(columns, column).astype(np.int32)
        centre, slope = np.array([edge + (above - below) / 2, 2 / (above + below)], np.float32)
        return cls(columns, position, centre, slope, survey.cut_bin[rank].astype(np.int32))

    def __len__(self) -> int:
        return len(self.columns) + len(self.cut_source)

    @property
    def keys(self) -> np.ndarray:
        """Numbers that name the same input in any two networks."""
        return np.concatenate(
            [self.columns, -1 - 256 * self.columns[self.cut_source] - self.cut_bin]
        )

    def per_input(self, values: np.ndarray) -> np.ndarray:
        """From a value per encoded column. A ramp takes its column's."""
        return values[np.append(self.columns, self.columns[self.cut_source])]

    def shared_with(self, other: Inputs) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the common inputs, here and in `other`."""
        return np.intersect1d(self.keys, other.keys, return_indices=True)[1:]

    def starting_gains(self, focus: float, fold: Fold) -> np.ndarray:
        """Log gains under which the inputs' squares sum to about 1, shared out by relevance."""
        share = np.ones(len(self.columns))
        if focus:
            share = (fold.survey.relevance[self.columns] + RELEVANCE_FLOOR) ** focus
        n_ramps = np.bincount(self.cut_source, minlength=len(share))[self.cut_source]
        share = np.concatenate([share, share[self.cut_source] / np.sqrt(n_ramps)])
        variance = self.values(fold.data.X[fold.train[:: len(fold.train) // 256 + 1]]).var(axis=0)
        total = np.maximum(share @ variance, 1e-2 * share.mean())
        return np.log(share / total, dtype=np.float32) / 2

    def values(self, X: np.ndarray) -> np.ndarray:
        read = X.take(self.columns, axis=1)
        if not len(self.cut_source):
            return read
        ramps = np.clip((read[:, self.cut_source] - self.cut_centre) * self.cut_slope, -1, 1)
        return np.hstack([read, ramps])

    def moved(self, position: np.ndarray) -> Inputs:
        return replace(self, columns=position[self.columns])

    def keeping(self, kept: np.ndarray) -> Inputs:
        """Those that the mask marks. It must mark the column of each ramp that it marks."""
        plain, ramps = np.split(kept, [len(self.columns)])
        source = (np.cumsum(plain, dtype=np.int32) - np.int32(1))[self.cut_source[ramps]]
        cuts = (each[ramps] for each in (self.cut_centre, self.cut_slope, self.cut_bin))
        return Inputs(self.columns[plain], source, *cuts)

    def export(self, encoded: Encoded) -> Tensor:
        values = encoded(self.columns)
        if not len(self.cut_source):
            return values
        ramps = (values.take(self.cut_source) - self.cut_centre) * self.cut_slope
        return values.beside(ramps.apply("Clip", -1, 1))

    def wiring(self, radial: bool, widths: list[int], rising: bool = False) -> Wiring:
        sizes = np.array([len(self) * (1 + radial), *widths], np.int64)
        cuts = self.cut_source, self.cut_centre, self.cut_slope
        return Wiring(radial, sizes, self.columns, *cuts, rising)
