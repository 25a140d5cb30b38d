"""Boosted and extra trees as members."""
