"""The target: its encoding, link and loss. A loss is a `Target`, and a line in `LOSSES`."""

import numpy as np

from evoens.targets.base import Target
from evoens.targets.classes import Classes, TwoClasses
from evoens.targets.values import SquaredError, Values

LOSSES: dict[str, type[Values]] = {"squared_error": SquaredError}


def fit_target(y: np.ndarray, classify: bool, weight: np.ndarray) -> Target:
    return of_classes(np.unique(y)) if classify else LOSSES["squared_error"].fit(y, weight)


def of_classes(classes: np.ndarray) -> Classes:
    return TwoClasses(classes) if len(classes) == 2 else Classes(classes)


def of_codes(n_classes: int) -> Target:
    """For a target that is encoded already: class codes, or with no classes standard scores."""
    return of_classes(np.arange(n_classes)) if n_classes else SquaredError()
