"""The target: labels or units on the user's side, codes or standard scores on the networks'."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Target:
    """`classes` is None for regression, where values are shifted by `mean` and cut by `scale`."""

    classes: np.ndarray | None
    mean: float = 0.0
    scale: float = 1.0

    @classmethod
    def fit(cls, y: np.ndarray, classify: bool, weight: np.ndarray) -> Target:
        if not classify:
            if np.abs(y).max() > 1e150:
                raise ValueError("The target y has values beyond 1e150. Scale it down.")
            mean = float(np.average(y, weights=weight))
            reach = float(np.abs(y - mean).max()) or 1.0  # keeps the squares within range
            spread = np.sqrt(np.average(((y - mean) / reach) ** 2, weights=weight)) * reach
            return cls(None, mean, float(spread) or max(abs(mean), 1.0) * 1e-12)
        return cls(np.unique(y))

    @property
    def n_classes(self) -> int:
        return 0 if self.classes is None else len(self.classes)

    def encode(self, y: np.ndarray) -> np.ndarray:
        if self.classes is None:
            return ((y - self.mean) / self.scale).astype(np.float32)
        return np.searchsorted(self.classes, y)

    def decode(self, predictions: np.ndarray) -> np.ndarray:
        """Labels or values from (rows, classes) probabilities or (rows, 1) standard scores."""
        if self.classes is None:
            return predictions[:, 0].astype(np.float64) * self.scale + self.mean
        if self.n_classes == 2:  # argmax is slow along a short axis
            return self.classes[(predictions[:, 1] > predictions[:, 0]).view(np.int8)]
        return self.classes[predictions.argmax(axis=1)]
