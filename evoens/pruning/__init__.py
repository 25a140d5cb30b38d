"""Prunes an ensemble to a few members, from its predictions or from the fitted model."""

from evoens.pruning.fitted import prune
from evoens.pruning.methods import METHODS, pruning_weights
from evoens.pruning.predictors import PrunedClassifier, PrunedRegressor

__all__ = ["METHODS", "PrunedClassifier", "PrunedRegressor", "prune", "pruning_weights"]
