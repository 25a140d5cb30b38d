"""The target: its encoding, link and loss. A loss is a `Values`, and a line in `LOSSES`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from evoens.names import look_up
from evoens.targets.base import Target
from evoens.targets.classes import Classes, TwoClasses
from evoens.targets.quantiles import AbsoluteError, Quantile
from evoens.targets.tweedie import Gamma, Poisson, Tweedie
from evoens.targets.values import SquaredError, Values

LOSSES: dict[str, type[Values]] = {
    "squared_error": SquaredError,
    "absolute_error": AbsoluteError,
    "quantile": Quantile,
    "poisson": Poisson,
    "gamma": Gamma,
    "tweedie": Tweedie,
}
Loss = tuple[type[Values], float]  # with its setting
SQUARED: Loss = (SquaredError, 0.0)


def fit_target(y: np.ndarray, classify: bool, weight: np.ndarray, loss: Loss = SQUARED) -> Target:
    return of_classes(np.unique(y)) if classify else loss[0].fit(y, weight, loss[1])


def choose_loss(
    name: str, options: Mapping[str, Any], metric: str, arguments: Mapping[str, Any]
) -> Loss:
    """Under "auto": the one whose option is given, else the metric's own, else squared error."""
    given = {option: value for option, value in options.items() if value is not None}
    wanted: tuple[type[Values], ...] = (
        *(loss for loss in LOSSES.values() if loss.option in given),
        *(loss for loss in LOSSES.values() if metric in loss.asked_by),
        SquaredError,
    )
    loss = wanted[0] if name == "auto" else look_up("loss", name, LOSSES)
    if stray := given.keys() - {loss.option}:
        raise ValueError(f"{min(stray)}= is no setting of the loss that gives the {loss.metric}.")
    setting = given.get(
        loss.option, arguments.get(loss.asked_by.get(metric, ""), loss.usual_setting)
    )
    if setting is None and metric in loss.asked_by:
        return AbsoluteError, 0.5  # scikit-learn's default for the pinball loss
    if setting is None:
        raise ValueError(f"loss={name!r} needs {loss.option}=, such as 0.9.")
    return SQUARED if loss is Tweedie and not 1 <= setting <= 2 else (loss, float(setting))


def of_classes(classes: np.ndarray) -> Classes:
    return TwoClasses(classes) if len(classes) == 2 else Classes(classes)


def of_codes(n_classes: int) -> Target:
    """For a target that is encoded already: class codes, or with no classes standard scores."""
    return of_classes(np.arange(n_classes)) if n_classes else SquaredError()
