"""Diversity measures and error decompositions for any matrix of member predictions."""

from evoens.diversity.decompositions import (
    ambiguity_decomposition,
    bias_variance_covariance,
    zero_one_decomposition,
)
from evoens.diversity.measures import (
    MEASURES,
    Measure,
    diversity_by_member,
    ensemble_diversity,
    kappa_error_pairs,
    member_diversity,
    pairwise_diversity,
)

__all__ = [
    "MEASURES",
    "Measure",
    "ambiguity_decomposition",
    "bias_variance_covariance",
    "diversity_by_member",
    "ensemble_diversity",
    "kappa_error_pairs",
    "member_diversity",
    "pairwise_diversity",
    "zero_one_decomposition",
]
