"""The two forms that any scheme can run in: guarded, which is the default, and as in textbooks."""

from collections.abc import Sequence

import numpy as np

from evoens.ensemble.out_of_fold import OutOfFold
from evoens.members.individual import Individual
from evoens.objectives.scorer import Scorer, Scores


class Guarded:
    """Favours the current ensemble, which is greedy.

    Without it a weak network reaches the front on small weights or on mere disagreement.
    """

    active = True

    def weights(
        self, members: Sequence[Individual], scores: Scores, scorer: Scorer, known: OutOfFold
    ) -> np.ndarray:
        """The current ensemble, of those who meet the constraints or come closest."""
        eligible = scores.violation <= np.sort(scores.violation)[:3].max()
        return known.greedy_weights(members, eligible)

    def protected(self, weights: np.ndarray) -> np.ndarray:
        return weights

    def tiers(self, scores: Scores, weights: np.ndarray) -> np.ndarray:
        """0 for the ensemble's members, 2 for the worse half by error, else 1."""
        order = np.lexsort((scores["error"], scores.violation))
        return np.where(weights > 0, 0, 1 + (np.argsort(order) >= len(order) / 2))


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


def guard_for(combiner: str) -> Guarded:
    return Textbook() if combiner == "mean" else Guarded()
