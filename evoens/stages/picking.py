"""Picks the ensemble that predicts, and keeps the front of ensembles.

A point ships one twin per member, since that is what out-of-fold scores measure. The pick ships
all twins, or as many as the constraints allow: no score shows it, but their mean is better.
"""

from dataclasses import replace
from math import nan

from evoens.evolution.pool import Batch
from evoens.evolution.records import point_columns
from evoens.evolution.stage import Stage, Step


class Picking(Stage):
    def absorb(self, step: Step, batch: Batch) -> None:
        shelf, pool = step.shelf, self.run.pool
        as_it_is = not self.run.guard.active and not step.plain.violation  # the plain mean
        pick = best = step.plain if as_it_is else shelf.best()
        optimal = shelf.optimal()
        for n_twins in range(pool.most_twins(best.blend), best.blend.n_twins, -1):
            fuller = shelf.add(replace(best.blend, n_twins=n_twins))
            if fuller.violation <= best.violation:
                pick = fuller
                break
        step.row["pick_error"] = nan if pick.violation else float(pick.values[0])
        free = shelf.best(constrained=False)  # it shows what the constraints cost
        points = tuple(dict.fromkeys([pick, *optimal, *[free] * bool(free.violation)]))
        found = [point for point in shelf.points if point.id >= step.first_id]
        explored = (*step.state.explored, point_columns(found, shelf.scorer))
        step.state = replace(step.state, points=points, explored=explored, margins=shelf.margins)
