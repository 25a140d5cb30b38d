"""The rule that turns an ensemble's probabilities into decisions, and leaves them as they are."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit

from evoens.inputs.ramps import Inputs
from evoens.members.family import Model
from evoens.members.networks.network import Network
from evoens.onnx_graph import Encoded, Tensor
from evoens.stored import stored
from evoens.targets.classes import softmax

# What a rule may depend on: columns as they are, or a network's chances of each context group.
Guide = Inputs | Network


def guided(guide: Guide, X: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """(features, rows)"""
    if isinstance(guide, Inputs):
        return guide.values(X[rows]).T
    return (expit if guide.n_outputs == 1 else softmax)(guide.outputs(X, rows))


@stored
@dataclass(frozen=True, eq=False)
class Decision(Model):
    """Its outputs are shifts. A row gets the class whose logit is highest once they are added."""

    shift: np.ndarray  # float32 (outputs,), at the guides' `centre`
    guides: tuple[Guide, ...] = ()
    centre: np.ndarray | None = None  # (features,)
    slopes: np.ndarray | None = None  # (outputs, features)
    varies_with: str = ""  # the context columns that the guides stand for
    alternative: bool = False  # another operating point than the best for its ensemble

    genes, regularization = None, 0.0

    @property
    def columns(self) -> np.ndarray:
        return np.concatenate([np.empty(0, np.int32), *(guide.columns for guide in self.guides)])

    @property
    def n_parameters(self) -> int:
        own = (
            2 * len(g.cut_source) if isinstance(g, Inputs) else g.n_parameters for g in self.guides
        )
        return len(self.shift) + (0 if self.slopes is None else self.slopes.size) + sum(own)

    @property
    def key(self) -> bytes:
        slopes = self.shift[:0] if self.slopes is None else self.slopes.ravel()
        return np.append(self.shift, slopes).astype(np.float32).tobytes()

    @property
    def threshold(self) -> float:
        """The probability above which an average row is called positive."""
        return float(expit(-self.shift[0])) if len(self.shift) == 1 else np.nan

    def shifts(self, features: np.ndarray) -> np.ndarray:
        """(outputs, rows or 1), from the guides' features."""
        if self.slopes is None:
            return self.shift[:, None]
        return self.slopes @ features + (self.shift - self.slopes @ self.centre)[:, None]

    def outputs(self, X: np.ndarray, rows: np.ndarray) -> np.ndarray:
        features = np.vstack(
            [np.empty((0, len(rows)), np.float32), *(guided(g, X, rows) for g in self.guides)]
        )
        return self.shifts(features) + np.zeros(len(rows), np.float32)

    def moved(self, position: np.ndarray) -> Self:
        return replace(self, guides=tuple(guide.moved(position) for guide in self.guides))

    def exported(self, encoded: Encoded, outputs: Tensor) -> Tensor:
        """The `outputs` with the shifts added."""
        if self.slopes is None:
            return outputs + self.shift
        features = []
        for guide in self.guides:
            own = guide.export(encoded)
            if isinstance(guide, Network):
                own = own.apply("Sigmoid") if guide.n_outputs == 1 else own.apply("Softmax", axis=1)
            features.append(own)
        matrix = np.vstack([self.slopes.T, self.shift - self.slopes @ self.centre])
        return outputs + Tensor.beside(*features).affine(matrix)
