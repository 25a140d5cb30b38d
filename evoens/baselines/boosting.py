"""AdaBoost, arcing and RareBoost.

scikit-learn's AdaBoost stops at the first member that is perfect or no better than chance, which
networks and grown trees soon are. This one carries on, and the other methods share its loop.
"""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from itertools import islice, repeat
from typing import Any

import numpy as np

from evoens.baselines.members import CombinedEnsemble, fit_member, to_estimator
from evoens.ensemble.rules import Rule
from evoens.ensemble.voting import LEAST_VOTE, Vote, vote_weight
from evoens.estimators.base import TableClassifier
from evoens.inputs.dataset import Dataset

PARAMETERS = """

    Parameters
    ----------
    estimator : "mlp", "rbf", "tree", or a classifier to copy
    n_members : the number of rounds
    resample : fit each member on a sample drawn by the rows' weights, not on the weights themselves
    combiner : None for the method's own vote, or as in `BaggingClassifier`
    random_state : a seed
    """


@dataclass(eq=False, repr=False)
class Boosting(CombinedEnsemble, TableClassifier):
    """Fits members in turn. A row's chance is its sample weight times its `emphasis`."""

    estimator: Any = "mlp"
    n_members: int = 25
    _: KW_ONLY
    resample: bool = True
    combiner: str | None = None
    random_state: Any = 0

    def _grow(self, data: Dataset, rng: np.random.Generator) -> None:
        template = to_estimator(self.estimator, self.classes_)
        rows = np.arange(len(data.y))
        members, votes, state = [], [], self._first_state(data)
        for lesson in islice(self._lessons(data, rng), self.n_members):
            chances = data.weight * self._emphasis(state)
            chances /= chances.sum()
            counts = rng.multinomial(len(rows), chances) if self.resample else chances * len(rows)
            weight = np.r_[counts, np.ones(len(lesson.y) - len(rows))]
            members.append(fit_member(template, replace(lesson, weight=weight), rng))
            vote, state = self._judge(members[-1].outputs(data.X, rows), data, chances, state)
            votes.append(vote)
        self.members_, self.rule_ = tuple(members), self._rule(np.array(votes))

    def _judge(
        self, outputs: np.ndarray, data: Dataset, chances: np.ndarray, state: np.ndarray
    ) -> tuple[Any, np.ndarray]:
        """The new member's vote, and the rows' next state."""
        raise NotImplementedError

    def _first_state(self, data: Dataset) -> np.ndarray:
        return np.ones(len(data.y))

    def _emphasis(self, state: np.ndarray) -> np.ndarray:
        return state

    def _lessons(self, data: Dataset, rng: np.random.Generator) -> Iterator[Dataset]:
        """Each round's rows: those of `data`, then any that count once in this round only."""
        return repeat(data)

    def _rule(self, votes: np.ndarray) -> Rule:
        return Vote(votes)


class AdaBoostClassifier(Boosting):
    __doc__ = f"""AdaBoost.M1: a member with error ε has the vote log((1 - ε) / ε).

    At ε = 0 the vote is 3 and at ε ≥ 0.5 it is 0.001; both reset the rows' weights.{PARAMETERS}"""

    def _judge(
        self, outputs: np.ndarray, data: Dataset, chances: np.ndarray, state: np.ndarray
    ) -> tuple[Any, np.ndarray]:
        wrong = self._target.decisions(outputs) != data.y
        error = float(chances[wrong].sum())
        if 1e-100 < error < 0.5:  # the wrong rows and the right ones each get half of the weight
            return vote_weight(error), state / (2 * np.where(wrong, error, 1 - error))
        return vote_weight(round(error, 12)), np.ones(len(state))


class ArcingClassifier(Boosting):
    __doc__ = (
        f"""Arc-x4: a row missed m times has the weight 1 + m⁴; votes are equal.{PARAMETERS}"""
    )

    def _first_state(self, data: Dataset) -> np.ndarray:
        return np.zeros(len(data.y))

    def _emphasis(self, state: np.ndarray) -> np.ndarray:
        return 1 + state**4

    def _judge(
        self, outputs: np.ndarray, data: Dataset, chances: np.ndarray, state: np.ndarray
    ) -> tuple[Any, np.ndarray]:
        return 1.0, state + (self._target.decisions(outputs) != data.y)


class RareBoostClassifier(Boosting):
    __doc__ = f"""Boosting with a vote per predicted class: ½ log(TP / FP) and ½ log(TN / FN).

    Each count gains half a row, and a vote is at least 0.001.{PARAMETERS}"""

    def _judge(
        self, outputs: np.ndarray, data: Dataset, chances: np.ndarray, state: np.ndarray
    ) -> tuple[Any, np.ndarray]:
        said = self._target.decisions(outputs)
        right, wrong = (
            np.bincount(said, chances * rows, data.target.n_classes) + 0.5 / len(said)
            for rows in (said == data.y, said != data.y)
        )
        votes = np.maximum(np.log(right / wrong) / 2, LEAST_VOTE)
        state = state * np.exp(np.where(said == data.y, -1, 1) * votes[said])
        return votes, state / state.mean()
