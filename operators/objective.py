"""An objective: one candidate in, one number out, to be minimised.

    EvoEnsembleClassifier(objectives=("error", worst_class_error))
    evoens fit TABLE --target COLUMN --out RUN --objective operators/objective.py:worst_class_error

The candidate is a single network or a whole ensemble, with out-of-fold predictions.
"""

import numpy as np


def worst_class_error(candidate):
    """The error rate in the class where it is highest."""
    wrong = candidate.y_pred != candidate.y_true
    classes = (candidate.y_true == label for label in np.unique(candidate.y_true))
    return max(np.average(wrong[rows], weights=candidate.sample_weight[rows]) for rows in classes)
