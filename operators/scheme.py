"""A selection scheme: it proposes children, and chooses who lives on.

    EvoEnsembleClassifier(algorithm=Ageing(tournament=3))

Draw only from `generation.rng` and remember only in `generation.state`: runs then resume exactly.
"""

from dataclasses import dataclass

import numpy as np

from evoens.objectives.pareto import pareto_ranks
from evoens.selection import Scheme


@dataclass
class Ageing(Scheme):
    """Parents win tournaments on Pareto rank. The oldest die, unless the ensemble needs them."""

    tournament: int = 3

    def propose(self, generation):
        ranks = pareto_ranks(generation.F, generation.scores.violation)

        def parent():
            entrants = generation.rng.integers(len(ranks), size=self.tournament)
            return min(entrants, key=ranks.__getitem__)

        return [generation.breed(parent(), [parent()]) for _ in range(generation.n_children)]

    def survive(self, generation):
        births = np.array([member.id for member in generation.members])
        return np.lexsort((-births, generation.weights == 0))[: generation.size]
