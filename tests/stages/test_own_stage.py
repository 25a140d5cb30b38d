"""A stage is one class and one entry in the list."""

import numpy as np
from pytest import approx

from evoens.evolution.stage import Stage
from evoens.stages import STAGES
from tests.support.models import classifier, people


class Pairing(Stage):
    def absorb(self, step, batch):
        pair = step.state.population[:2]
        self.point = step.shelf.add(self.run.pool.blend(pair, np.ones(2), self.run.combiner))

    def finish(self, state, blends):
        return {"pair_": self.point}


def test_its_ensembles_compete_and_its_attributes_reach_the_estimator(monkeypatch):
    monkeypatch.setattr("evoens.estimators.evolved.STAGES", (*STAGES[:3], Pairing, *STAGES[3:]))
    model = classifier().fit(*people()[:2])
    row = model.explored_.loc[model.pair_.id]
    assert row["n_members"] == 2 and row["error"] == approx(model.pair_.values[0])
