"""Keeps the small or unusual networks that the guard drops but the front of ensembles needs."""

from collections.abc import Sequence

import numpy as np

from evoens.ensemble.out_of_fold import OutOfFold
from evoens.members.individual import Individual
from evoens.objectives.pareto import crowding_distances, pareto_ranks
from evoens.objectives.scorer import Scorer

ARCHIVE_SIZE = 12


def updated_archive(
    archive: Sequence[Individual],
    pool: Sequence[Individual],
    out_of_fold: OutOfFold,
    scorer: Scorer,
) -> tuple[Individual, ...]:
    """Those whom no other beats on error, size and the user's objectives together."""
    known = list({each.id: each for each in (*archive, *pool)}.values())
    scores = (scorer := scorer.undecided).score(out_of_fold.candidates(known), ensembles=True)
    defined = np.flatnonzero(scores.defined)
    F = scorer.ensemble_space(scores)[defined]
    ranks = pareto_ranks(F)
    order = np.lexsort((-crowding_distances(F, ranks), scores.violation[defined] > 0, ranks))
    best = order[: min(np.count_nonzero(ranks == 0), ARCHIVE_SIZE)]
    return tuple(known[position] for position in defined[np.sort(best)])
