"""The values of `combiner=`: who joins the final ensemble, and by which rule."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from evoens.ensemble.ensemble import Rule, WeightedMean, WeightedSum
from evoens.ensemble.learned import region_boost, stacking
from evoens.ensemble.voting import majority_vote, weighted_vote, winner_takes_all
from evoens.names import look_up
from evoens.networks.links import Truth


@dataclass(frozen=True)
class Evidence:
    """What a rule is fitted on: the chosen members' out-of-fold outputs."""

    outputs: Sequence[np.ndarray]  # per member, (outputs, rows)
    scales: np.ndarray  # per member, the inverse temperature that calibrates it
    shares: np.ndarray  # per member, its proposed weight; they sum to 1
    truth: Truth
    X: np.ndarray  # the same rows, encoded


@dataclass(frozen=True)
class Combiner:
    fit: Callable[[Evidence], Rule]
    weighted: bool = False  # whether the rule follows `shares`; if not, they are equal
    textbook: bool = False  # joins the first front, and evolution runs unguarded
    needs_classes: bool = False


def calibrated_sum(evidence: Evidence) -> Rule:
    rule = WeightedSum((evidence.shares * evidence.scales).astype(np.float32))
    if len(evidence.outputs) == 1:
        return rule
    scale = evidence.truth.best_scale(rule.combine(evidence.outputs, evidence.X))
    return WeightedSum(rule.weights * np.float32(scale))


def plain_mean(evidence: Evidence) -> Rule:
    return WeightedMean(evidence.shares.astype(np.float32), evidence.truth.n_classes > 0)


COMBINERS = {
    "greedy": Combiner(calibrated_sum, weighted=True),
    "mean": Combiner(plain_mean, textbook=True),
    "vote": Combiner(majority_vote, needs_classes=True),
    "weighted_vote": Combiner(weighted_vote, needs_classes=True),
    "winner_takes_all": Combiner(winner_takes_all, needs_classes=True),
    "stacking": Combiner(stacking),
    "regionboost": Combiner(region_boost),
}


def find_combiner(name: str, classify: bool) -> Combiner:
    combiner = look_up("combiner", name, COMBINERS)
    if combiner.needs_classes and not classify:
        others = ", ".join(key for key, each in COMBINERS.items() if not each.needs_classes)
        raise ValueError(f"The combiner {name!r} needs classes. For regression, use: {others}.")
    return combiner
