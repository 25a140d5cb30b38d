"""Students make the small end of the front, and no front ever gets worse."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymoo.indicators.hv import HV
from pytest import approx
from sklearn.datasets import load_breast_cancer, make_friedman1
from sklearn.metrics import root_mean_squared_error

from evoens import EvoEnsembleRegressor, load
from evoens.stages.students.thinning import Thinned
from evoens.storage.onnx_export import export_onnx
from tests.support.models import classifier, regressor

X, Y = make_friedman1(1500, noise=0.5, random_state=0)
X_NEW, Y_NEW = make_friedman1(2000, noise=0.5, random_state=1)


@cache
def evolved():
    return EvoEnsembleRegressor(population_size=8, cv=3, n_jobs=1).fit(X, Y)


def new_error(model):
    return root_mean_squared_error(Y_NEW, model.predict(X_NEW))


@pytest.mark.parametrize(("size", "slack"), [(3000, 1.1), (300, 1.2)])
def test_a_small_point_is_nearly_as_good_as_the_pick_and_as_good_as_it_says(size, slack):
    small = evolved().select(where=f"n_parameters <= {size}")
    assert new_error(small) < slack * new_error(evolved())
    assert new_error(small) == approx(small.tradeoffs_["error"].iloc[0], rel=0.15)


def test_a_point_of_3000_parameters_saves_in_40_kilobytes(tmp_path):
    small = evolved().select(where="n_parameters <= 3000")
    small.save(tmp_path / "small.evoens")
    export_onnx(small, tmp_path / "small.onnx")
    assert all(path.stat().st_size <= 40_000 for path in tmp_path.iterdir())
    assert np.array_equal(load(tmp_path / "small.evoens").predict(X_NEW), small.predict(X_NEW))


def test_the_lean_point_is_the_smallest_within_a_hundredth_of_the_pick():
    points, lean = evolved().tradeoffs_, evolved().select("lean").pick_
    near = points[points["expected_error"] <= 1.01 * points["expected_error"].iloc[0]]
    assert points.index[points["lean"]].tolist() == [lean] == [near["n_parameters"].idxmin()]
    pick = points.loc[evolved().pick_]
    assert pick["n_twins"] == 1 or pick["expected_error"] < pick["error"]


@given(st.integers(30, 250), st.booleans())
def test_thinning_meets_its_size_and_leaves_no_dead_unit(size, whole_units):
    small = evolved().select(where="n_parameters <= 1000")
    network = small.ensemble_.members[0][0].with_gains_unfolded()
    moments = np.ones((2, len(network.flatten())), np.float32)
    thinned = Thinned(network, moments, small._encoder).to_size(size, whole_units)
    masks = thinned.network.masks
    assert thinned.size() <= size or (whole_units and set(thinned.network.genes.widths) == {1})
    assert all(mask[:-1].any(axis=0).all() for mask in masks)
    assert all(mask[:-1].any(axis=1).all() for mask in masks[1:])


@pytest.mark.parametrize("algorithm", ["nsga2", "moead", "spea2"])
def test_the_hypervolume_of_either_front_never_falls(algorithm):
    rows = []
    settings = dict(objectives=("error", "n_parameters"), population_size=6, n_generations=6)
    model = classifier(algorithm=algorithm, callback=rows.append, **settings)
    model.fit(*load_breast_cancer(return_X_y=True))
    for name in ("hypervolume", "ensemble_hypervolume"):
        values = model.history_[name]
        assert values.tolist() == [row[name] for row in rows]
        assert (values.diff()[1:] >= -1e-12).all() and values.iloc[-1] > values.iloc[0]

    def volume(table):
        F = np.c_[table["error"], np.log(table["n_parameters"])]
        return HV(ref_point=np.array([0.7, 14]))(F)

    assert volume(model.front_) >= volume(model.trace_) - 1e-12


def test_columns_as_an_objective_find_the_five_that_matter():
    model = regressor(objectives=("error", "n_features"), n_generations=3).fit(X, Y)
    point = model.select(where="n_features <= 6")
    assert set(model._encoder.names[:5]) <= set(point.features_) and new_error(point) < 1
    assert model.history_["made_student_columns"].any()


def test_an_id_names_one_model_for_good():
    model = regressor(warm_start=True).fit(X[:300], Y[:300])
    ids = [*model.tradeoffs_.index, *model.front_.index]
    before = {id: model.select(id).predict(X_NEW[:20]) for id in ids}
    model.set_params(n_generations=3).fit(X[:300], Y[:300])
    kept = [id for id in ids if id in model.tradeoffs_.index or id in model.front_.index]
    assert 0 < len(kept) < len(ids)
    for id in ids:
        try:
            assert np.array_equal(model.select(id).predict(X_NEW[:20]), before[id])
        except ValueError as error:
            assert id not in kept and str(id) in str(error)
    columns = ["error", "n_parameters"]
    assert model.explored_.loc[model.tradeoffs_.index, columns].equals(model.tradeoffs_[columns])
    assert set(model.explored_["generation"]) == {0, 1, 2, 3}


def test_a_small_point_over_many_categories_saves_small_and_still_explains(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.choice([*"ACGT"], (1200, 60))).add_prefix("base_")
    y = (X == "A").sum(axis=1) + rng.normal(0, 0.3, len(X))
    small = regressor().fit(X, y).select(where="n_parameters <= 3000")
    small.save(path := tmp_path / "small.evoens")
    assert len(small.features_) == 60 and path.stat().st_size < 40_000
    assert load(path).explain(X[:3]).equals(small.explain(X[:3]))
