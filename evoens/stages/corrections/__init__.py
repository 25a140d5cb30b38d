"""Normalised RBF networks that are fitted to cancel the ensemble's errors."""
