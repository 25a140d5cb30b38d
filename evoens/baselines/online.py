"""Online bagging, online boosting and online negative correlation learning."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np

from evoens.baselines.ncl import check_penalty
from evoens.baselines.stream import OnlineEnsemble
from evoens.ensemble.voting import Vote, vote_weight
from evoens.estimators.base import TableClassifier, TableRegressor
from evoens.kernels.descent import Examples


class StreamClassifier(OnlineEnsemble, TableClassifier):
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from more rows. The first call must list in `classes` every label to come."""
        if not self.__sklearn_is_fitted__():
            if classes is None:
                raise ValueError("classes must be passed on the first call to partial_fit.")
            return self._begin(X, y, sample_weight, classes)
        if classes is not None and set(np.asarray(classes).tolist()) != set(self.classes_.tolist()):
            raise ValueError(f"classes differs from the first call's, {self.classes_.tolist()}.")
        return self._continue(X, y, sample_weight)


class StreamRegressor(OnlineEnsemble, TableRegressor):
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from more rows."""
        if not self.__sklearn_is_fitted__():
            return self._begin(X, y, sample_weight, None)
        return self._continue(X, y, sample_weight)


class OnlineBagging(OnlineEnsemble):
    """Each member counts each row Poisson(1) times, as a bootstrap sample of the stream would."""

    def _lessons(
        self, batch: Examples, y: np.ndarray, rows: np.ndarray, rng: np.random.Generator
    ) -> Iterator[Examples]:
        counts = rng.poisson(size=(len(self.members_), len(y))).astype(np.float32)
        return (batch._replace(weight=weight) for weight in counts * batch.weight)


@dataclass(eq=False, repr=False)
class OnlineNCL(OnlineBagging):
    """Online bagging in which members also feel the penalty λ of `NCLClassifier`."""

    _: KW_ONLY
    penalty: float = 0.5

    def _lessons(
        self, batch: Examples, y: np.ndarray, rows: np.ndarray, rng: np.random.Generator
    ) -> Iterator[Examples]:
        check_penalty(self.penalty)
        outputs = np.array([member.outputs(batch.X, rows).T for member in self.members_])
        others = np.ascontiguousarray(outputs.sum(axis=0) - outputs)
        for lesson, peers in zip(super()._lessons(batch, y, rows, rng), others, strict=True):
            penalty = lesson.weight * np.float32(self.penalty)
            yield lesson._replace(penalty=penalty, others=peers, n_others=len(outputs) - 1)


class OnlineBoostingClassifier(StreamClassifier):
    __doc__ = f"""Oza's boosting: a row gains importance with each member that gets it wrong.

    {OnlineEnsemble.__doc__}"""

    def _lessons(
        self, batch: Examples, y: np.ndarray, rows: np.ndarray, rng: np.random.Generator
    ) -> Iterator[Examples]:
        importance = batch.weight.astype(float)
        for member in self.members_:
            yield batch._replace(weight=rng.poisson(importance).astype(np.float32))
            wrong = self._target.decisions(member.outputs(batch.X, rows)) != y
            importance = passed_on(importance, wrong, member.tally)
        errors = [member.tally[1] / member.tally.sum() for member in self.members_]
        self.rule_ = Vote(np.array([vote_weight(error) for error in errors]))


def passed_on(importance: np.ndarray, wrong: np.ndarray, tally: np.ndarray) -> np.ndarray:
    """The rows' importance for the next member. Adds them in turn to `tally`, (right, wrong)."""
    totals = tally[:, None] + np.cumsum([importance * ~wrong, importance * wrong], axis=1)
    tally[:] = totals[:, -1]
    return importance * totals.sum(axis=0) / (2 * np.where(wrong, totals[1], totals[0]) + 1e-300)


class OnlineBaggingClassifier(OnlineBagging, StreamClassifier):
    __doc__ = f"{OnlineBagging.__doc__}\n\n    {OnlineEnsemble.__doc__}"


class OnlineBaggingRegressor(OnlineBagging, StreamRegressor):
    __doc__ = OnlineBaggingClassifier.__doc__


class OnlineNCLClassifier(OnlineNCL, StreamClassifier):
    __doc__ = f"{OnlineNCL.__doc__}\n\n    {OnlineEnsemble.__doc__}"


class OnlineNCLRegressor(OnlineNCL, StreamRegressor):
    __doc__ = OnlineNCLClassifier.__doc__
