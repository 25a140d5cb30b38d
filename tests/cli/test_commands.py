import io
import json
import shutil
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import log_loss

from evoens import EvoEnsembleRegressor, load
from evoens.cli.problem_file import read_problem
from evoens.cli.rows import Data, held_out, holds_classes
from evoens.cli.settings import Settings
from evoens.storage.run_folder import OWN_FILES
from tests.support.commands import (
    ROOT,
    TINY,
    contents,
    customers,
    evoens,
    fails,
    python,
    saved,
    succeeds,
)


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return saved(customers(), tmp_path_factory.mktemp("table") / "customers.csv")


@pytest.fixture(scope="module")
def fitted(table, tmp_path_factory):
    run = tmp_path_factory.mktemp("fitted") / "run"
    options = ["--context", "sex", "--objective", "n_features", *TINY]
    return run, succeeds("fit", table, "--target", "bought", "--out", run, *options, pictures=True)


@pytest.fixture
def run(fitted, tmp_path):
    return shutil.copytree(fitted[0], tmp_path / "run")


def predictions(*arguments):
    return pd.read_csv(io.StringIO(succeeds("predict", *arguments).out), dtype={"id": str})


def test_help_imports_nothing_heavy():
    out, err = python("-X", "importtime", "-m", "evoens", "fit", "--help").communicate()
    assert "--target" in out
    imported = {line.split("|")[-1].strip() for line in err.splitlines()}
    assert not imported & {"numpy", "pandas", "sklearn", "numba", "matplotlib", "rich.console"}


def test_fit_fills_the_folder_and_says_what_it_understood(fitted):
    run, result = fitted
    assert set(contents(run)) - {".lock", ".evoens-run.json"} == set(OWN_FILES)
    for text in ("120 rows", "dropped (row id): 'id'", "context: 'sex'", "Task: classification"):
        assert text in result.out
    model = load(run)
    assert list(model.feature_names_in_) == ["spend", "age", "city"]
    assert model.objectives_ == ("error", "correlation", "regularization", "n_features")
    assert list(pd.read_csv(run / "tradeoffs.csv")["id"]) == list(model.tradeoffs_.index)


def test_fit_leads_with_the_result_and_show_lists_every_point(fitted):
    (run, result), model = fitted, load(fitted[0])
    shown = succeeds("show", run).out
    for printed in (result.out, shown):
        lead, table = printed.split("Points worth choosing")
        assert "Result:" in lead and "trivial baseline" in lead and "most: spend" in lead
        rows = [line.split() for line in table.split("\n\n")[0].splitlines()[3:]]
        ids = {role: int(row[0]) for row in rows for role in "".join(row[1:3]).split(",")}
        assert len(rows) <= 4 and int(rows[0][0]) == model.pick_
        assert [id for role, id in ids.items() if "lean" in role] == [model.select("lean").pick_]
        assert f"{model.tradeoffs_['expected_error'].iloc[0]:#.4g}" in rows[0]
        assert "no test scores" in printed
    assert "Front of" not in result.out
    (marked,) = [line for line in shown.splitlines() if "<- pick" in line]
    assert marked.split()[0] == str(model.pick_)
    listed = {line.split()[0] for line in shown.splitlines() if line.strip()}
    assert {*map(str, model.tradeoffs_.index), *map(str, model.front_.index)} <= listed


def test_a_plugins_constraint_is_scored_and_needs_the_plugin_to_be_scored_again(tmp_path):
    options = ["--generations", 0, "--jobs", 1, "--out", tmp_path]
    out = succeeds("run", ROOT / "problems/fairness.toml", *options).out
    assert "the pick's error_rate is" in out and "held-out approval_gap" in out
    before, again = contents(tmp_path)["holdout.json"], ["--table", ROOT / "problems/loans.csv"]
    with patch("evoens.cli.reporting.draw"):
        succeeds("report", tmp_path, *again)
        assert contents(tmp_path)["holdout.json"] == before
        (tmp_path / "holdout.json").unlink()
        assert "--plugin" in succeeds("report", tmp_path, *again).err
        assert "approval_gap <= 0.1 is not checked" in succeeds("show", tmp_path).out
        succeeds("report", tmp_path, *again, "--plugin", ROOT / "problems/fairness.py")
    assert contents(tmp_path)["holdout.json"] == before


def test_held_out_scores_are_those_of_rows_the_search_never_saw(fitted, table):
    model = load(fitted[0])
    train, test = Data.load(Settings(data=str(table), target="bought")).split(0.2, 0)
    assert len(test) == 24
    assert not set(train.X.index) & set(test.X.index)
    scores = json.loads((fitted[0] / "holdout.json").read_text())["scores"]
    expected = log_loss(test.y, model.predict_proba(test.X))
    assert scores["points"][str(model.pick_)]["log_loss"]["value"] == pytest.approx(expected, 1e-3)


def test_predict_agrees_with_python_however_the_file_is_saved(run, table, tmp_path):
    new, model = customers(30, seed=1), load(run)
    other = new.iloc[:, ::-1].drop(columns=["bought", "sex"]).rename(columns={"city": "CITY"})
    path = saved(other, tmp_path / "new.csv", sep=";", decimal=",")
    written = predictions(run / "model.evoens", path, "--proba", "--id", "id")
    assert list(written) == ["id", "prediction", "probability_no", "probability_yes"]
    assert list(written["id"]) == list(new["id"])
    assert list(written["prediction"]) == list(model.predict(new))
    np.testing.assert_allclose(written.iloc[:, 2:], model.predict_proba(new), atol=1e-12)
    assert list(predictions(run, table)) == ["prediction"]


def test_a_pick_needs_only_its_own_columns(run, table, tmp_path):
    model, new = load(run), customers(30, seed=1)
    point = int(model.tradeoffs_["n_features"].idxmin())
    for options, chosen in [
        (["--pick", point], model.select(point)),
        (["--pick", "knee"], model.select("knee")),
        (["--where", "n_parameters <= 500"], model.select(where="n_parameters <= 500")),
    ]:
        path = saved(new[list(chosen.features_)], tmp_path / "few.csv")
        written = predictions(run, path, "--proba", *options)
        np.testing.assert_allclose(written.iloc[:, 1:], chosen.predict_proba(new), atol=1e-12)
    fails("predict", run, table, "--pick", "9999", saying="No point has the id 9999")
    fails("predict", run, table, "--pick", "nee", saying="--pick takes an id")


def test_predict_loses_no_file(run, table, tmp_path):
    before, out = (table.read_bytes(), contents(run)), tmp_path / "out.csv"
    fails("predict", run, table, "--out", table, saying="would destroy an input")
    fails("predict", run, table, "--out", run / "model.evoens", saying="would destroy an input")
    assert (table.read_bytes(), contents(run)) == before
    assert succeeds("predict", run, table, "--out", out).out == ""
    whole = out.read_bytes()
    bad = saved(customers().assign(spend="much", age="old"), tmp_path / "bad.csv")
    fails("predict", run, bad, "--out", out, saying="Column")
    assert out.read_bytes() == whole


def test_predict_survives_a_closed_pipe(run, tmp_path):
    long = saved(customers(20_000), tmp_path / "long.csv")
    with python("-m", "evoens", "predict", run, long, "--proba") as process:
        assert process.stdout.readline().startswith("prediction")
        process.stdout.close()
        assert process.stderr.read() == ""
    assert process.returncode == 0


def test_predict_takes_a_model_saved_from_python(tmp_path):
    X = customers().drop(columns="id").assign(member=lambda frame: frame["age"] > 40)
    model = EvoEnsembleRegressor(population_size=4, n_generations=0, cv=2, n_jobs=1)
    model.fit(X.drop(columns="spend"), X["spend"]).save(tmp_path / "m.evoens")
    result = succeeds("predict", tmp_path / "m.evoens", saved(X, tmp_path / "x.csv"))
    np.testing.assert_allclose(pd.read_csv(io.StringIO(result.out))["prediction"], model.predict(X))
    assert result.err == ""


def test_report_needs_no_table_and_keeps_the_pictures_that_did(run, table):
    before = contents(run)
    for name in ("front.png", "report.html", "front.csv"):
        (run / name).unlink()
    record = json.loads(before["settings.json"])
    record["settings"]["data"] = str(run / "gone.csv")
    (run / "settings.json").write_text(json.dumps(record))
    succeeds("report", run)
    for name in ("front.png", "front.csv", "fit.png", "members.png", "holdout.json"):
        assert (run / name).read_bytes() == before[name]
    assert (run / "report.html").exists()


def test_export_writes_the_pick(run, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    succeeds("export", run, "--onnx", tmp_path / "knee.onnx", "--pick", "knee")
    inputs = runtime.InferenceSession(tmp_path / "knee.onnx").get_inputs()
    assert {each.name for each in inputs} == set(load(run).select("knee").features_)


@pytest.mark.parametrize(
    ("change", "options", "saying"),
    [
        ({}, ["--target", "bougth"], "Did you mean 'bought'?"),
        ({"bought": "yes"}, [], "only one class"),
        ({"bought": ["yes", "no", None] * 40}, [], "missing in 40 of the rows"),
        ({"bought": [1.5, np.inf] * 60}, [], "inf"),
        ({}, ["--task", "regression"], "numeric target"),
        ({}, ["--algorithm", "nsga"], "Did you mean 'nsga2'?"),
        ({}, ["--generatoins", "3"], "--generations"),
        ({}, ["--objective", "nowhere.py:f"], "no plug-in file"),
        ({}, ["--objective", f"{ROOT}/operators/objective.py:worst"], "worst_class_error"),
        ({}, ["--constraint", "error < small"], "Cannot read the condition"),
        ({}, ["--context", "bought"], "cannot also be the context"),
        ({}, ["--weight", "city"], "must be numbers"),
        ({}, ["--holdout", "20"], "such as 0.2"),
    ],
)
def test_bad_input_gets_one_message_and_spares_the_old_run(run, tmp_path, change, options, saying):
    path, before = saved(customers().assign(**change), tmp_path / "t.csv"), contents(run)
    fails("fit", path, "--target", "bought", "--out", run, "--overwrite", *options, saying=saying)
    assert contents(run) == before


def test_a_run_is_replaced_only_on_request_and_only_its_own_files(run):
    (run / "notes.txt").write_text("mine")
    before = contents(run)
    fails("fit", "sinc", "--out", run, *TINY, saying="--overwrite")
    assert contents(run) == before
    result = succeeds("fit", "sinc", "--out", run, "--overwrite", "--holdout", "0", *TINY)
    assert "Task: regression" in result.out
    assert "no held-out scores" in result.out
    assert {"notes.txt", "holdout.json", "fit.png"} & set(contents(run)) == {"notes.txt"}
    own = run / "history.csv"
    fails("fit", own, "--target", "error", "--out", run, "--overwrite", saying="would replace")


def test_damaged_and_newer_runs_are_named_as_such(run, tmp_path):
    fails("show", tmp_path, saying="not a run folder")
    settings = run / "settings.json"
    settings.write_text(settings.read_text().replace('"format_version": 1', '"format_version": 2'))
    fails("resume", run, saying="format version 2")
    settings.write_text("{")
    fails("show", run, saying="damaged")


def test_unmet_constraints_keep_the_run_and_hand_nothing_over(table, tmp_path):
    options = ["--target", "bought", "--out", tmp_path, "--constraint", "error <= 1e-9", *TINY]
    result = fails("fit", table, *options, saying="No ensemble meets the constraints")
    assert "none was picked" in result.out and "worth choosing" not in result.out
    assert fails("predict", tmp_path, table, saying="No ensemble meets").out == ""
    point = load(tmp_path).tradeoffs_.index[0]
    assert "does not meet" in succeeds("predict", tmp_path, table, "--pick", point).err


def test_names_and_labels_stay_text(tmp_path):
    frame = customers().rename(columns={"spend": "[red]x[/b]", "bought": "\x1b[2J:smile:"})
    frame.iloc[:, -1] = frame.iloc[:, -1].map({"yes": "=1+1", "no": "\x1b[31m"})
    path = saved(frame, tmp_path / "a\x1b[1m.csv")
    out = succeeds("fit", path, "--target", "-1", "--out", tmp_path / "run", *TINY).out
    assert "[red]x[/b]" in out
    assert ":smile:" in out
    assert "\x1b" not in out + succeeds("show", tmp_path / "run").out
    assert "'=1+1" in set(predictions(tmp_path / "run", path)["prediction"])


def test_groups_and_weights_are_no_features(tmp_path):
    frame = customers().assign(shop=np.arange(120) // 6, w=[0, 1, 2.5] * 40)
    frame.loc[:5, "bought"] = None
    options = ["--groups", "shop", "--weight", "w", "--ignore", "age", "--skip-unlabelled", *TINY]
    path = saved(frame, tmp_path / "t.csv")
    succeeds("fit", path, "--target", "bought", "--out", tmp_path / "run", *options)
    assert list(load(tmp_path / "run").feature_names_in_) == ["spend", "city", "sex"]


def test_the_task_follows_the_target():
    assert holds_classes(pd.Series(["a", "b", "c"]))
    assert holds_classes(pd.Series([3, 4, 5] * 10))
    assert holds_classes(pd.Series([0.5, 1.5] * 10))
    assert not holds_classes(pd.Series([*range(30)] * 10))
    assert not holds_classes(pd.Series([3, 10, 250, 7, 19]))
    assert not holds_classes(pd.Series([0.5, 1.5, 2.25] * 10))


@given(
    st.lists(st.tuples(st.integers(0, 4), st.integers(0, 9)), min_size=2, max_size=60),
    st.floats(0, 0.95),
    st.booleans(),
)
def test_holding_out_keeps_groups_whole_and_every_class_in_training(rows, share, grouped):
    classes, groups = np.array(rows).T
    held = held_out(classes, groups if grouped else None, share, np.random.default_rng(0))
    assert set(classes[~held]) == set(classes)
    assert not grouped or not set(groups[held]) & set(groups[~held])
    assert share > 0 or not held.any()


def test_every_shipped_problem_is_valid():
    for path in (ROOT / "problems").glob("*.toml"):
        for settings in read_problem(path):
            assert settings.data.startswith("openml:") or len(Data.load(settings).rows) > 100


def test_a_problem_file_runs_as_the_same_options_do(table, tmp_path):
    shutil.copy(table, tmp_path / "t.csv")
    shutil.copy(ROOT / "operators/objective.py", tmp_path)
    (tmp_path / "p.toml").write_text(
        'data = "t.csv"\ntarget = -1\npopulation = 4\ncv = 2\njobs = 1\nseeds = [0, 3]\n'
        'objectives = ["error", "correlation", "regularization", "objective.py:worst_class_error"]'
    )
    succeeds("run", tmp_path / "p.toml", "--out", tmp_path / "a", "--generations", 1)
    options = ["--objective", f"{tmp_path}/objective.py:worst_class_error", "--seed", 3, *TINY]
    succeeds("fit", table, "--target", "bought", "--out", tmp_path / "b", *options)
    fronts = [contents(tmp_path / name)["tradeoffs.csv"] for name in ("a/seed-0", "a/seed-3", "b")]
    assert fronts[0] != fronts[1] == fronts[2]
    assert b"worst_class_error" in fronts[2]


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        ('data = "iris"\ngeneratons = 3', "Did you mean 'generations'?"),
        ('data = "iris"\npopulation = "many"', "population: Input should be a valid integer"),
        ('data = "iris"\nobjectives = "error"', "objectives: Input should be a valid list"),
        ('data = "iris"\nseeds = 3', "seeds is a list"),
        ('data = "iris"\nholdout = 2', "holdout is a share"),
        ("generations = 3", "data: Field required"),
        ("data = iris", "line 1"),
    ],
)
def test_mistakes_in_a_problem_file_are_named(tmp_path, text, saying):
    (tmp_path / "p.toml").write_text(text)
    fails("run", tmp_path / "p.toml", "--out", tmp_path / "run", saying=saying)
    assert not (tmp_path / "run").exists()


def test_no_arguments_print_the_commands():
    assert "predict" in "".join(evoens()[1:])
