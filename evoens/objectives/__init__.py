"""What evolution minimises: candidates, objectives, constraints and diversity measures."""

from evoens.objectives.builtin import (
    equalized_odds_gap,
    feature_price,
    misclassification_cost,
    parity_gap,
)
from evoens.objectives.candidate import Candidate
from evoens.objectives.objective import Objective, ObjectiveError

__all__ = [
    "Candidate",
    "Objective",
    "ObjectiveError",
    "equalized_odds_gap",
    "feature_price",
    "misclassification_cost",
    "parity_gap",
]
