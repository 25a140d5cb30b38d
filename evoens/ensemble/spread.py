"""How far targets lie from a point's predictions, for prediction intervals."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from evoens.ensemble.ensemble import mean_outputs
from evoens.members.family import Model
from evoens.onnx_graph import Encoded, Tensor, total
from evoens.stored import stored

LEVELS = expit(np.linspace(-7.7, 7.7, 45))
MOST_COVERAGE = 0.999


@stored
@dataclass(frozen=True, eq=False)
class Spread:
    """Quantiles of the misses at some predictions, times a factor that networks give each row.

    Predictions and misses are in the target's encoded units.
    """

    knots: np.ndarray  # predictions, ascending
    quantiles: np.ndarray  # (knots, LEVELS)
    networks: tuple[Model, ...] = ()  # their mean is the factor's log
    lowest: float = -np.inf

    @property
    def columns(self) -> np.ndarray:
        return np.concatenate([np.empty(0, np.int32), *(each.columns for each in self.networks)])

    def moved(self, position: np.ndarray) -> Spread:
        return replace(self, networks=tuple(each.moved(position) for each in self.networks))

    def bounds(self, predictions: np.ndarray, X: np.ndarray, coverage: float) -> np.ndarray:
        """(rows, 2)"""
        factor = np.exp(mean_outputs(self.networks, X)[0]) if self.networks else 1
        ends = [
            predictions + factor * np.interp(predictions, self.knots, each)
            for each in self._ends(coverage)
        ]
        return np.maximum(np.column_stack(ends), self.lowest)

    def export(self, predictions: Tensor, encoded: Encoded, coverage: float) -> list[Tensor]:
        """The lower and the upper bound."""
        starts, widths = self.knots, np.diff(self.knots, append=np.inf)
        ramps = ((predictions - starts) / widths.astype(np.float32)).apply("Clip", 0, 1)
        tables = (np.r_[np.diff(each), 0, each[0]] for each in self._ends(coverage))
        reaches = [ramps.affine(each[:, None].astype(np.float32)) for each in tables]
        if self.networks:
            logs = total(each.export(encoded) for each in self.networks) / len(self.networks)
            reaches = [each * logs.apply("Exp") for each in reaches]
        return [(predictions + each).apply("Max", self.lowest) for each in reaches]

    def _ends(self, coverage: float) -> np.ndarray:
        """(2, knots)"""
        if not 0 < coverage <= MOST_COVERAGE:
            raise ValueError(
                f"coverage is a share above 0 and up to {MOST_COVERAGE}, not {coverage}."
            )
        wanted = logit([(1 - coverage) / 2, (1 + coverage) / 2])
        return np.array([np.interp(wanted, logit(LEVELS), each) for each in self.quantiles]).T
