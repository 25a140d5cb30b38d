"""scikit-learn's scorers on a candidate, which has predictions but no estimator."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from evoens.members.scikit.labels import on_codes
from evoens.objectives.candidate import Candidate


class _Replay(BaseEstimator):
    """Hands a candidate's predictions to a scorer. Classes go by code, so 1 is the positive."""

    def __init__(self, candidate: Candidate) -> None:
        self.candidate = candidate
        self.classes_ = np.arange(candidate.rows.truth.n_classes)

    def predict(self, X: None) -> np.ndarray:
        return self.candidate.predicted_codes if len(self.classes_) else self.candidate.y_pred

    def predict_proba(self, X: None) -> np.ndarray | None:
        return self.candidate.y_proba

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "classifier" if len(self.classes_) else "regressor"
        return tags


class _ReplayWithLogits(_Replay):
    """Kept from named scorers, which would prefer logits to the probabilities."""

    def decision_function(self, X: None) -> np.ndarray:
        outputs = self.candidate.outputs.astype(np.float64)
        return outputs[0] if len(outputs) == 1 else outputs.T


def score_on_codes(scorer: Any, c: Candidate, replay: type[_Replay] = _Replay) -> float:
    y = c.y_true if c.classes is None else c.rows.truth.y
    weighted = {"sample_weight": c.sample_weight} if np.ptp(c.sample_weight) else {}
    return scorer(replay(c), None, y, **weighted)


def metric_of(scorer: Any, c: Candidate) -> float:
    """What the function in a `make_scorer` gives, without the sign that the scorer turns."""
    return scorer._sign * score_on_codes(on_codes(scorer, c.classes), c, _ReplayWithLogits)
