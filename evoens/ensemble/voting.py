"""Rules that count members' decisions: majority vote, weighted vote and winner-takes-all."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from evoens.ensemble.rules import Evidence, Rule
from evoens.stored import stored
from evoens.targets.classes import Classes, TwoClasses

LEAST_VOTE, PERFECT_VOTE = 0.001, 3.0  # for an error of at least a half, and of zero
_TIE_BREAK = np.float32(1e-4)
_SMOOTHINGS = np.geomspace(0.002, 0.9, 16, dtype=np.float32)


def vote_weight(error: float) -> float:
    """AdaBoost's log-odds, with Opitz and Maclin's values where those are of no use."""
    if error >= 0.5:
        return LEAST_VOTE
    return float(np.log((1 - error) / error)) if error else PERFECT_VOTE


@stored
@dataclass(frozen=True, eq=False)
class Vote(Rule):
    """A class's probability is its share of the votes. Members' probabilities break ties."""

    weights: np.ndarray  # (members,), or (members, classes) if it depends on the class voted for
    smoothing: float = 0.02  # spread evenly over the classes, as a unanimous vote can be wrong

    def shares(self, outputs: Iterable[np.ndarray], target: Any) -> np.ndarray:
        """(classes, rows)"""
        total: np.ndarray = np.zeros((1, 1), np.float32)
        for weight, member in zip(self.weights.astype(np.float32), outputs, strict=True):
            probabilities = target.predictions(member).T
            ballots = np.arange(len(probabilities))[:, None] == target.decisions(member)
            total = total + np.reshape(weight, (-1, 1)) * (ballots + _TIE_BREAK * probabilities)
        return total / total.sum(axis=0)

    def combine(self, outputs: Iterable[np.ndarray], X: np.ndarray, target: Classes) -> np.ndarray:
        shares = self.shares(outputs, target)
        return target.outputs((1 - self.smoothing) * shares.T, floor=self.smoothing / len(shares))


@stored
@dataclass(frozen=True, eq=False)
class WinnerTakesAll(Rule):
    """On each row, the member that is surest after calibration answers alone."""

    scales: np.ndarray
    final_scale: float = 1.0  # the surest of many is too sure

    def combine(self, outputs: Iterable[np.ndarray], X: np.ndarray, target: Classes) -> np.ndarray:
        best, answer = np.full(1, -np.inf, np.float32), np.zeros((1, 1), np.float32)
        for scale, member in zip(self.scales, outputs, strict=True):
            logits = scale * member
            # Log-odds of the favoured class: probabilities round to 1 long before these tie.
            sureness = np.abs(logits[0])
            if not isinstance(target, TwoClasses):
                odds = np.exp(np.maximum(logits - logits.max(axis=0), -60))
                odds[target.decisions(logits), np.arange(odds.shape[1])] = 0
                sureness = -np.log(odds.sum(axis=0))
            answer = np.where(sureness > best, logits, answer)
            best = np.maximum(sureness, best)
        return answer * np.float32(self.final_scale)


def majority_vote(evidence: Evidence) -> Vote:
    return _with_best_smoothing(Vote(evidence.shares), evidence)


def weighted_vote(evidence: Evidence) -> Vote:
    """Log-odds of being right, against chance: the best weights if errors are independent."""
    truth, prior = evidence.truth, 0.5 / len(evidence.truth.y)
    decide = cast(Classes, truth.target).decisions
    errors = np.array([truth.mean(decide(each) != truth.y) for each in evidence.outputs])
    odds = (1 - errors + prior) / (errors + prior) * (truth.n_classes - 1)
    return _with_best_smoothing(Vote(np.maximum(np.log(odds), LEAST_VOTE)), evidence)


def winner_takes_all(evidence: Evidence) -> WinnerTakesAll:
    rule = WinnerTakesAll(evidence.scales.astype(np.float32))
    outputs = rule.combine(evidence.outputs, evidence.X, cast(Classes, evidence.truth.target))
    return replace(rule, final_scale=evidence.truth.best_scale(outputs))


def _with_best_smoothing(vote: Vote, evidence: Evidence) -> Vote:
    truth, smoothings = evidence.truth, _SMOOTHINGS[:, None]
    right = vote.shares(evidence.outputs, truth.target)[truth.y, np.arange(len(truth.y))]
    fit = truth.mean(np.log((1 - smoothings) * right + smoothings / truth.n_classes))
    return replace(vote, smoothing=float(_SMOOTHINGS[fit.argmax()]))
