"""Trade error against the number of columns, under a constraint on a function of your own."""

import numpy as np
from sklearn.datasets import make_classification
from sklearn.model_selection import train_test_split

from evoens import EvoEnsembleClassifier


def missed(candidate):
    """The share of positive rows that are not flagged, from out-of-fold predictions."""
    return np.mean(candidate.y_pred[candidate.y_true == 1] == 0)


X, y = make_classification(2000, 8, n_informative=4, weights=[0.75], random_state=0)
X, X_test, y, y_test = train_test_split(X, y, stratify=y, random_state=0)

model = EvoEnsembleClassifier(
    objectives=("error", "n_features", missed), constraints="missed <= 0.1", n_generations=2
).fit(X, y)
print(model.tradeoffs_[["error", "n_features", "missed", "feasible"]])

frugal = model.select(where="n_features <= 4")
print(f"Reading {', '.join(frugal.features_)}")
print(f"Missed on test rows: {np.mean(frugal.predict(X_test)[y_test == 1] == 0):.3f}")
