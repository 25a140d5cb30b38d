"""What defaults must never do: give rows away, flatter themselves, or lose a column in silence."""

import io
import json
import os
import subprocess
import sys
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.spatial.distance import cdist
from sklearn import model_selection as selection
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss

from evoens import EvoEnsembleClassifier, EvoEnsembleRegressor, load
from evoens.data.copies import Copies
from evoens.data.tables import read_table
from evoens.ensemble.out_of_fold import OutOfFold
from evoens.members.networks.pooling import pool_all
from evoens.pruning import prune
from evoens.selection import Scheme
from evoens.stages.corrections import stage as correcting
from evoens.stages.students import stage as students
from evoens.storage.onnx_export import export_onnx
from tests.support.commands import TINY, fails, saved, succeeds
from tests.support.models import classifier, people, regressor, villages


def noisy(n_rows, n_columns=8, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    return X, (X[:, 0] + X[:, 1] + 2 * rng.normal(size=n_rows) > 0).astype(int)


@given(st.integers(5, 3000), st.integers(1, 4), st.booleans())
def test_pools_share_no_row(n_rows, n_axes, rounded):
    points = np.random.default_rng(0).normal(size=(n_axes, n_rows))
    pools = pool_all(points.round() if rounded else points, 5)
    assert len(np.unique(pools)) == pools.size > n_rows - 10


@pytest.mark.parametrize("keep_rows", [False, True])
def test_centres_are_rows_only_on_request(keep_rows):
    X, y = villages()
    model = regressor(keep_rows=keep_rows).fit(X, y)
    encoded, rows = model._encode(X), np.arange(len(X), dtype=np.int32)
    first = regressor(members="rbf", population_size=6, n_generations=0, keep_rows=keep_rows)
    untrained = [m.twins[0] for m in first.fit(X, y)._population if not m.genes.epochs]
    pairs = [(each.layers[0].T, each.inputs.values(encoded)) for each in untrained]
    for twin in (twins[0] for twins in model.ensemble_.corrections):
        pairs.append((twin.centres.T, twin.lens.project(encoded, rows).T))
        assert keep_rows or twin.centres.shape[1] <= len(X) / 2 / 5
    assert untrained and len(pairs) > len(untrained)
    for centres, points in pairs:
        assert (cdist(centres, points).min(axis=1) < 1e-6).mean() == keep_rows


def test_little_of_a_planted_move_comes_back():
    X, y = villages()
    moves = np.r_[np.full(25, 3 * y.std()), np.zeros(len(y) - 25)]
    before, after = (EvoEnsembleRegressor().fit(X, t).predict(X[:25]) for t in (y, y + moves))
    assert np.mean(after - before) / moves[0] < 0.35


def mailing_list(n_rows=600):
    rng = np.random.default_rng(0)
    writers = np.r_[np.arange(n_rows - 200) // 2, 1000 + np.arange(200) // 20]
    mail = pd.Series(writers).map("writer{}@example.org".format)
    x = rng.normal(size=n_rows)
    return pd.DataFrame({"mail": mail, "x": x, "y": x + 3 * (writers == 1003)})


def test_rare_labels_are_in_no_file(tmp_path):
    table, run = saved(mailing_list(), tmp_path / "t.csv"), tmp_path / "run"
    result = succeeds("fit", table, "--target", "y", "--out", run, *TINY, pictures=True)
    assert result.err.count("--keep-rows") == 1 and "'mail'" in result.err
    export_onnx(load(run), run / "model.onnx")
    stored = b"".join(path.read_bytes() for path in run.iterdir())
    assert b"writer1003@" in stored
    assert not any(f"writer{number}@".encode() in stored for number in range(200))
    succeeds("fit", table, "--target", "y", "--out", run, *TINY, "--keep-rows", "--overwrite")
    assert b"writer17@" in (run / "model.evoens").read_bytes()


def test_a_column_of_few_labels_keeps_them_all():
    X = pd.DataFrame({"kind": [f"k{number}" for number in range(31)] + ["usual"] * 60})
    assert len(regressor().fit(X, np.arange(91.0))._encoder.labels(0)) == 32


def test_repeated_rows_give_the_model_of_the_rows_alone():
    X, y = noisy(300)
    once, repeated = (classifier().fit(X.repeat(n, axis=0), y.repeat(n)) for n in (1, 5))
    assert repeated.predict_proba(X) == approx(once.predict_proba(X))


@pytest.mark.parametrize("change", ["jitter", "stamp"])
def test_near_copies_do_not_flatter(change):
    (X, y), (X_new, y_new), rng = noisy(400), noisy(3000, seed=1), np.random.default_rng(2)
    X, y = X.repeat(5, axis=0), y.repeat(5)
    if change == "jitter":
        X += rng.normal(0, 0.03, X.shape)
    else:
        X[:, -1] = rng.normal(size=len(X))
    model, peer = EvoEnsembleClassifier().fit(X, y), HistGradientBoostingClassifier().fit(X, y)
    loss = log_loss(y_new, model.predict_proba(X_new))
    assert loss < min(0.66, log_loss(y_new, peer.predict_proba(X_new)))
    assert model.tradeoffs_["error"].min() == approx(loss, rel=0.15)


@pytest.mark.parametrize("n_columns", [3, 6, 8])
@pytest.mark.parametrize("noise", [0, 1])
def test_rows_that_coincide_by_chance_are_no_copies(n_columns, noise):
    rng = np.random.default_rng(0)
    cells = rng.integers(3, size=(2000, n_columns))
    y = cells.sum(axis=1) + noise * rng.normal(size=2000) > n_columns
    assert not Copies.find(pd.DataFrame(cells).astype("category"), y, True).count


def test_copies_stay_on_one_side_of_the_held_out_split(tmp_path):
    X, y = noisy(300)
    table = pd.DataFrame(X).add_prefix("x").assign(y=y).iloc[np.arange(1500) % 300]
    succeeds(
        "fit", saved(table, tmp_path / "t.csv"), "--target", "y", "--out", tmp_path / "r", *TINY
    )
    scores = json.loads((tmp_path / "r" / "holdout.json").read_text())["scores"]
    assert scores["points"][str(scores["pick"])]["accuracy"]["value"] < 0.8


def test_a_repeating_identity_gets_a_note_and_scores_of_its_own(tmp_path):
    rng, patient = np.random.default_rng(0), np.arange(1500) // 15
    table = pd.DataFrame({"patient_id": [f"p{n}" for n in patient], "x": rng.normal(size=1500)})
    y = rng.integers(2, size=100)[patient]
    with pytest.warns(UserWarning, match="'patient_id'.*groups="):
        classifier().fit(table, y)
    path = saved(table.assign(y=y), tmp_path / "t.csv")
    out = succeeds("fit", path, "--target", "y", "--out", tmp_path / "r", "--cv", 3).out
    assert "--groups" in out and "new patient_id" in out
    scores = json.loads((tmp_path / "r" / "holdout.json").read_text())["scores"]
    new, known = (part["points"][str(scores["pick"])] for part in scores["subsets"].values())
    assert new["accuracy"]["value"] < 0.85 and known["accuracy"]["value"] > 0.95


@pytest.mark.parametrize(
    "cv",
    [
        selection.TimeSeriesSplit(3),
        selection.KFold(4),
        selection.PredefinedSplit([-1] * 600 + [0] * 200),
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_what_ships_has_seen_the_newest_rows(cv):
    x = np.random.default_rng(0).normal(size=800)
    X = pd.DataFrame({"x": x, "shop": np.where(np.arange(800) < 600, "old", "new")})
    model = EvoEnsembleRegressor(cv=cv).fit(X, x + 10 * (X["shop"] == "new"))
    rows = pd.DataFrame({"x": [0.0, 0.0], "shop": ["old", "new"]})
    assert model.predict(rows) == approx([0, 10], abs=0.5)
    for id in model.tradeoffs_.index:
        assert model.select(id).predict(rows) == approx([0, 10], abs=1.5)


def test_time_orders_the_folds_and_the_held_out_rows(tmp_path):
    rng = np.random.default_rng(0)
    day = rng.permutation(1000)
    table = pd.DataFrame({"day": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D")})
    table["y"] = day / 50 + rng.normal(0, 0.3, 1000)
    path, run = saved(table, tmp_path / "t.csv"), tmp_path / "run"
    succeeds("fit", path, "--target", "y", "--time", "day", "--out", run, "--holdout", 0.05)
    scores = json.loads((run / "holdout.json").read_text())["scores"]
    assert scores["baseline"]["rmse"]["value"] == approx(10, abs=0.3)  # the last 50 days
    assert scores["points"][str(scores["pick"])]["rmse"]["value"] < 1
    succeeds("resume", run, "--generations", 4)
    table.loc[3, "day"] = None
    fails(
        "fit",
        saved(table, path),
        "--target",
        "y",
        "--time",
        "day",
        "--out",
        run,
        "--overwrite",
        saying="every row",
    )


def test_a_corrected_point_ships_twins_of_one_fold():
    model = regressor(population_size=8, cv=3).fit(*villages())
    first = {each.id: each.twins[0] for each in model._state.living}
    corrected = [each for each in model._ensembles.values() if each.corrections]
    assert any(len(each.members) > 1 for each in corrected)
    for ensemble in corrected:
        assert [twins[0] for twins in ensemble.members] == [first[id] for id in ensemble.member_ids]


class Fixed(Scheme):
    """Breeds and keeps by position, whatever the scores."""

    def propose(self, generation):
        return [generation.breed(at, [at - 1]) for at in range(len(generation.members))]

    def survive(self, generation):
        return np.arange(len(generation.members))[-generation.size :]


@pytest.mark.parametrize("n_classes", [0, 2])
def test_no_generation_carries_a_folds_labels_to_its_twins(n_classes, monkeypatch):
    """Who breeds, and who is in the ensemble with what weight, go by score. All else is blind."""
    greedy = OutOfFold.greedy_weights

    def same_order(self, members, eligible):
        weights = 2.0 ** np.arange(len(members)) * 1e3 + greedy(self, members, eligible)
        return weights / weights.sum()

    def outputs(y):
        make, made = classifier if n_classes else regressor, []
        add = OutOfFold.add
        with monkeypatch.context() as patch:
            patch.setattr(OutOfFold, "greedy_weights", same_order)
            patch.setattr(correcting, "choose_corrections", lambda *_: ([0], np.ones(2)))
            patch.setattr(students, "teaching_weights", lambda team, *_: np.ones(len(team), "f"))
            patch.setattr(students.Distilling, "_judged", lambda _, s, __: replace(s, error=9.0))
            patch.setattr(OutOfFold, "add", lambda *a: made.append(a[2][-1]) or add(*a))
            model = make(algorithm=Fixed(), cv=selection.KFold(3), n_generations=3).fit(X, y)
        assert model.history_["made_correction"].sum() >= 3
        assert model.history_.filter(like="made_student").sum().sum() >= 3
        return np.array(made)

    X, y = villages(600, n_classes)
    assert outputs(np.r_[y[:400], y[400:][::-1]]) == approx(outputs(y), abs=1e-4)


STEPS = np.random.default_rng(0).integers(1000, size=600)
DAYS = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(STEPS, "D"))
WRITTEN = {
    "dates": DAYS.dt.strftime("%Y-%m-%d"),
    "day first": DAYS.dt.strftime("%d/%m/%Y"),
    "periods": DAYS.dt.to_period("D"),
    "a gap": ["?", *map(str, STEPS[1:])],
    "units": [f"{step} kg" for step in STEPS],
    "commas": [f"{step},5" for step in STEPS],
    "mixed cells": ["n/a", *STEPS[1:].tolist()],
    "30 decades": 10.0 ** (STEPS * 0.03 - 15),
    "a frequent stand-in": np.where(STEPS > 700, 1e12, STEPS + 1),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", WRITTEN)
def test_python_reads_what_the_command_line_reads(name, tmp_path):
    X = pd.DataFrame({"x": WRITTEN[name], "z": np.arange(600) % 7})
    model = regressor(population_size=6).fit(X, STEPS)
    assert model.score(X[1:], STEPS[1:]) > 0.96
    model.save(tmp_path / "model")
    written = succeeds("predict", tmp_path / "model", saved(X, tmp_path / "t.csv")).out
    assert pd.read_csv(io.StringIO(written))["prediction"].to_numpy() == approx(model.predict(X))
    from_file = regressor(population_size=6).fit(read_table(tmp_path / "t.csv").X, STEPS)
    assert from_file.predict(X) == approx(model.predict(X))


def test_an_array_of_text_keeps_its_numbers():
    X, _, _ = people(300)
    table = np.c_[X["pay"], X["age"], X["town"].to_numpy(str)]
    assert regressor().fit(table, X["pay"]).score(table, X["pay"]) > 0.95


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("trained", "given"),
    [
        (["01", "02", "03"], [1, 2, 3]),
        (["no", "yes"], [False, True]),
        ([False, True], ["no", "Yes"]),
        (["Bonn", "Graz"], ["bonn ", "GRAZ"]),
        ([1, 2, 3], ["1", "2.0", " 3"]),
    ],
)
def test_labels_are_found_under_other_spellings(trained, given):
    y = np.arange(120.0) % len(trained)
    model = regressor().fit(pd.DataFrame({"x": np.resize(trained, 120)}), y)
    assert model.predict(pd.DataFrame({"x": given})) == approx(y[: len(given)], abs=0.2)


def test_a_column_is_never_unused_or_unseen_without_a_word():
    X, y, _ = people()
    with pytest.warns(UserWarning, match="'order_id' is not used"):
        model = classifier().fit(X.assign(order_id=np.arange(120)), y)
    with pytest.warns(UserWarning, match="'town' holds only labels"):
        model.predict(X.assign(town="Oslo"))


def test_a_row_without_weight_has_no_say_in_a_columns_type(tmp_path):
    table = pd.DataFrame({"x": ["oops", *map(str, STEPS[1:])], "w": np.arange(600) > 0, "y": STEPS})
    path = saved(table.astype({"w": int}), tmp_path / "t.csv")
    assert read_table(path, target="y", weight="w").kinds["x"] == "number"
    model = regressor().fit(table[["x"]], STEPS, sample_weight=table["w"])
    assert model.score(table[["x"]][1:], STEPS[1:]) > 0.95


@pytest.mark.parametrize(
    ("labels", "n_classes"),
    [
        (["1.1", "1.10", "1.2"], 3),
        (["9007199254740992", "9007199254740993"], 2),
        (["1", "1.0", "2"], 2),
    ],
)
def test_labels_merge_only_if_they_are_one_number(labels, n_classes, tmp_path):
    path = saved(pd.DataFrame({"x": STEPS, "y": np.resize(labels, 600)}), tmp_path / "t.csv")
    assert read_table(path, target="y").y.nunique() == n_classes


@pytest.mark.parametrize("method", ["ep", "greedy", "least_squares"])
def test_pruning_on_the_training_rows_keeps_a_good_model(method):
    (X, y), (X_new, y_new) = noisy(500, 30), noisy(3000, 30, seed=1)
    model = EvoEnsembleClassifier().fit(X, y)
    whole, pruned = (
        log_loss(y_new, m.predict_proba(X_new)) for m in (model, prune(model, X, y, method))
    )
    assert pruned < 1.08 * whole


def test_the_picks_own_weights_give_the_pick():
    X, y = villages(4000, 3)
    model = classifier(population_size=6, n_generations=2).fit(X, y)
    weights = model.members_of()["weight"].reindex(model.population_.index, fill_value=0)
    assert model.ensemble_.corrections
    assert model.with_weights(weights).predict_proba(X) == approx(model.predict_proba(X), abs=1e-4)


def test_a_run_resumes_on_another_kind_of_processor(tmp_path):
    succeeds("fit", "breast_cancer", "--out", tmp_path / "run", *TINY)
    features = " ".join(np._core._multiarray_umath.__cpu_dispatch__)
    command = [sys.executable, "-m", "evoens", "resume", tmp_path / "run", "--generations", "2"]
    subprocess.run(command, env=os.environ | {"NPY_DISABLE_CPU_FEATURES": features}, check=True)
    with warnings.catch_warnings(action="error"):
        assert load(tmp_path / "run").n_generations_ == 2
