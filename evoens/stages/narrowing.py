"""Where columns have a price, trains members on the few that students have kept.

A student finds good columns quickly, but a teacher who reads the others tells it less of them than
the labels do.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evoens.evolution.pool import Batch
from evoens.evolution.stage import Stage, Step
from evoens.evolution.state import State
from evoens.evolution.tasks import Request
from evoens.members.individual import Individual
from evoens.operators.child import Child
from evoens.stages.students.stage import STUDENT

_TEAM_SIZE = 2


class Narrowing(Stage):
    def propose(self, state: State) -> Sequence[Request]:
        """For each new set of columns, a team with the genes of the heaviest members."""
        if self.run.scorer.column_prices is None:
            return []
        encoder = self.run.pool.folds.data.encoder
        sets: dict[tuple[int, ...], Individual] = {}
        for student in state.stock.get(STUDENT, ()):
            read = encoder.table_columns(student.twins[0].columns)
            sets.setdefault(tuple(np.setdiff1d(encoder.needed, read).tolist()), student)
        return [
            Child(
                replace(member.genes, excluded=unread, max_columns=None),
                operator="student_columns",
                parents=(member.id, student.id),
            )
            for unread, student in sets.items()
            if unread and student.generation == state.generation
            for member in state.heaviest(_TEAM_SIZE)
        ]

    def absorb(self, step: Step, batch: Batch) -> None:
        pool = self.run.pool
        for unread in dict.fromkeys(each.genes.excluded for each in batch.trained):
            team = [each for each in batch.trained if each.genes.excluded == unread]
            weights = pool.greedy_weights(team, np.ones(len(team), bool))
            blend = pool.blend(team, weights, self.run.combiner)
            step.shelf.add(replace(blend, n_twins=pool.most_twins(blend)))
