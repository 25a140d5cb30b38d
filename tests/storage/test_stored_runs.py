"""Every later version must open the stored runs, and predict what the first one did.

stored_run came from `evoens fit iris --population 4 --generations 1 --cv 2 --holdout 0.1`, without
the pictures and the checkpoint, and expected.csv from `evoens predict --proba` on flowers.csv.
stored_run_mixed is a regression on the made-up homes.csv, with its checkpoint and a model of
boosted trees beside it; its expected.csv has a column per id, for the first ten rows.
stored_corrections holds two selected models of format 2, fitted on made-up villages, and
villages.csv has new rows with what each predicted.
stored_run_labels is a run of format 2 on a table with rare labels, copies and a wide column.
stored_scikit holds a bag of one stack of six scikit-learn classifiers on iris, in format 2, by the
version of scikit-learn, with its probabilities for every tenth row.
"""

import io
import shutil

import pandas as pd
import pytest
from pytest import approx
from sklearn.datasets import load_iris

from evoens import load
from evoens.storage.model_file import load_object
from tests.support.commands import ROOT, succeeds

STORED = ROOT / "tests" / "stored_run"


def test_a_run_of_the_first_format_still_opens(tmp_path):
    run = shutil.copytree(STORED, tmp_path / "run")
    written = succeeds("predict", run, run / "flowers.csv", "--proba").out
    expected = pd.read_csv(run / "expected.csv")
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(written)), expected, atol=1e-5)
    assert "Scores on 15 held-out rows" in succeeds("show", run).out


def test_every_member_and_the_checkpoint_of_the_first_format_still_open():
    run = ROOT / "tests" / "stored_run_mixed"
    options = dict(parse_dates=["listed"], keep_default_na=False, na_values=[""], nrows=10)
    model, X = load(run), pd.read_csv(run / "homes.csv", **options)
    expected = pd.read_csv(run / "expected.csv")
    assert load(run / "trees.evoens").predict(X) == approx(expected.pop("trees"), rel=1e-3)
    found = pd.DataFrame({key: model.select(int(key)).predict(X) for key in expected})
    pd.testing.assert_frame_equal(found, expected, rtol=1e-3)
    assert set(model.population_["family"]) == {"rbf", "mlp"}
    checkpoint = load_object(run / "checkpoint.evoens")
    assert {member.id for member in checkpoint.population} == set(model.population_.index)


def test_corrections_of_the_second_format_still_open():
    folder = ROOT / "tests" / "stored_corrections"
    X = pd.read_csv(folder / "villages.csv")
    values, classes = load(folder / "values.evoens"), load(folder / "classes.evoens")
    assert values.ensemble_.corrections and classes.ensemble_.corrections
    assert values.predict(X) == approx(X["values"], abs=1e-3)
    assert classes.predict_proba(X)[:, 0] == approx(X["classes"], abs=1e-3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("version", ["1.7", "1.9"])
def test_members_from_an_earlier_scikit_learn_still_open(version, tmp_path):
    folder, X = ROOT / "tests" / "stored_scikit", load_iris().data[::10]
    expected = pd.read_csv(folder / f"{version}.csv").to_numpy()
    load(folder / f"{version}.evoens").save(tmp_path / "again.evoens")
    for path in (folder / f"{version}.evoens", tmp_path / "again.evoens"):
        assert load(path).predict_proba(X) == approx(expected, abs=1e-5)


@pytest.mark.parametrize("name", ["stored_run_mixed", "stored_run_labels"])
def test_a_stored_run_goes_on_with_the_networks_that_it_had(name, tmp_path):
    run = shutil.copytree(ROOT / "tests" / name, tmp_path / "run")
    before, table = load(run), run / "homes.csv"
    last = before.n_generations_
    for generations in (last + 1, last + 2):
        succeeds("resume", run, "--generations", generations, "--table", table)
    after = load(run)
    assert after.history_["error"][: last + 1].tolist() == before.history_["error"].tolist()
    assert after.history_["error"].iloc[-1] <= before.history_["error"].iloc[-1] * 1.001
