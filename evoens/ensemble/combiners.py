"""The values of `combiner=`: who joins the final ensemble, and by which rule."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from evoens.ensemble.learned import region_boost, stacking
from evoens.ensemble.rules import Evidence, Rule, WeightedMean, WeightedSum, weighted
from evoens.ensemble.voting import majority_vote, weighted_vote, winner_takes_all
from evoens.names import look_up


@dataclass(frozen=True)
class Combiner:
    fit: Callable[[Evidence], Rule]
    weighted: bool = False  # whether the rule follows `shares`; if not, they are equal
    needs_classes: bool = False
    monotone: bool = False  # whether the ensemble rises wherever all its members do


def calibrated_sum(evidence: Evidence) -> Rule:
    rule = WeightedSum((evidence.shares * evidence.scales).astype(np.float32))
    if len(evidence.outputs) == 1:
        return rule
    scale = evidence.truth.best_scale(weighted(rule.weights, evidence.outputs))
    return WeightedSum(rule.weights * np.float32(scale))


def plain_mean(evidence: Evidence) -> Rule:
    return WeightedMean(evidence.shares.astype(np.float32))


COMBINERS = {
    "greedy": Combiner(calibrated_sum, weighted=True, monotone=True),
    "mean": Combiner(plain_mean, monotone=True),
    "vote": Combiner(majority_vote, needs_classes=True),
    "weighted_vote": Combiner(weighted_vote, needs_classes=True),
    "winner_takes_all": Combiner(winner_takes_all, needs_classes=True),
    "stacking": Combiner(stacking, monotone=True),
    "regionboost": Combiner(region_boost),
}


def find_combiner(name: str, classify: bool) -> Combiner:
    combiner = look_up("combiner", name, COMBINERS)
    if combiner.needs_classes and not classify:
        others = ", ".join(key for key, each in COMBINERS.items() if not each.needs_classes)
        raise ValueError(f"The combiner {name!r} needs classes. For regression, use: {others}.")
    return combiner
