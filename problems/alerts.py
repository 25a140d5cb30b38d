"""The metric of alerts.toml."""

import numpy as np

from evoens import Objective


def _profit(candidate):
    """Per flight. An alert costs 100, and earns half its miles if it is late."""
    return np.mean(candidate.y_pred * (candidate.y_true * candidate.context["miles"] / 2 - 100))


profit = Objective(_profit, "profit", maximize=True)
