"""Evolves Pareto ensembles of RBF and MLP networks on tables."""
