"""Picks the ensemble that predicts.

A point ships one twin per member, since that is what out-of-fold scores measure. The pick ships
all twins, or as many as the constraints allow: no score shows it, but their mean is better.
"""

from dataclasses import replace

from evoens.ensemble.shelf import Shelf
from evoens.evolution.stage import Stage
from evoens.evolution.state import State


class Picking(Stage):
    def offer(self, state: State, shelf: Shelf) -> None:
        scores = shelf.scores()
        as_it_is = not self.run.guard.active and not scores.violation[0]  # the plain mean
        shelf.pick = pick = 0 if as_it_is else shelf.best()
        for n_twins in range(self.run.pool.n_shipping, 1, -1):
            score = shelf.score(fuller := replace(shelf.blends[pick], n_twins=n_twins))
            if score.defined[0] and score.violation[0] <= scores.violation[pick]:
                shelf.put(pick, fuller, score)
                return
