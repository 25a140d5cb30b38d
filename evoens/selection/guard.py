"""The two forms that any scheme can run in: guarded, which is the default, and as in textbooks."""

from collections.abc import Callable, Sequence

import numpy as np

from evoens.ensemble.out_of_fold import OutOfFold
from evoens.members.individual import Individual
from evoens.objectives.scorer import Scorer, Scores


def can_join(member: Individual, scorer: Scorer) -> bool:
    """One that was trained to tilt its decisions would spoil an ensemble's probabilities."""
    tilted = member.genes.cost_shifts and scorer.rows.truth.n_classes
    readings = scorer.readings.values()
    return not tilted or any(each.context and not each.decisions for each in readings)


class Guarded:
    """Favours the current ensemble, which is greedy.

    Without it a weak network reaches the front on small weights or on mere disagreement.
    """

    active = True

    def __init__(self, traded_off: Callable[[Scores], np.ndarray] | None = None) -> None:
        self._traded_off = traded_off or (lambda scores: np.zeros(len(scores.violation), bool))

    def favouritism(self, scores: Scores) -> float:
        """How often a parent comes from the ensemble: less often if a front needs breeding too."""
        return 0.4 if self._traded_off(scores).any() else 0.85

    def weights(
        self, members: Sequence[Individual], scores: Scores, scorer: Scorer, known: OutOfFold
    ) -> np.ndarray:
        """The current ensemble, of those who meet the constraints or come closest."""
        eligible = scores.violation <= np.sort(scores.violation)[:3].max()
        fit = eligible & [can_join(member, scorer) for member in members]
        return known.greedy_weights(members, fit if fit.any() else eligible)

    def protected(self, weights: np.ndarray) -> np.ndarray:
        return weights

    def tiers(self, scores: Scores, weights: np.ndarray) -> np.ndarray:
        """0 for the ensemble and the front of the user's objectives; 2 for the worse half."""
        order = np.lexsort((scores["error"], scores.violation))
        return np.where(
            (weights > 0) | self._traded_off(scores), 0, 1 + (np.argsort(order) >= len(order) / 2)
        )


class Textbook(Guarded):
    """Nobody is favoured, and the ensemble is the plain mean of the first front."""

    active = False

    def weights(
        self, members: Sequence[Individual], scores: Scores, scorer: Scorer, known: OutOfFold
    ) -> np.ndarray:
        on_front = scorer.first_front(scores)
        return on_front / on_front.sum()

    def protected(self, weights: np.ndarray) -> np.ndarray:
        return 0 * weights

    def tiers(self, scores: Scores, weights: np.ndarray) -> np.ndarray:
        return np.zeros(len(weights), int)


def guard_for(combiner: str) -> type[Guarded]:
    return Textbook if combiner == "mean" else Guarded
