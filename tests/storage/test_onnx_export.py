import json
import sys

import numpy as np
import onnx
import onnxruntime as runtime
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from evoens import EvoEnsembleClassifier, EvoEnsembleRegressor, load
from evoens.data.frames import TypedTable
from evoens.inputs.choosing import fit_encoder
from evoens.onnx_graph import Graph
from evoens.storage.onnx_export import export_onnx
from tests.support.deployment import run
from tests.support.models import villages

QUICK = dict(population_size=6, n_generations=1, cv=2, n_jobs=1)


def awkward_table(n, seed):
    """Its names clash with the graph's own, and its cells have gaps."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "label": rng.normal(size=n),
            "t12": rng.choice(["red", "grün <b>", "None", "007"], n),
            "": rng.normal(size=n) + 1e9,
            "value / µ": pd.to_datetime(rng.integers(-1e9, 2e9, n), unit="s"),
            "probabilities": rng.random(n) < 0.5,
            "constant": 1.0,
        }
    )
    signal = table["label"] + (table["t12"] == "red") + (table[""] > 1e9) + rng.normal(size=n)
    for name in table.columns[:4]:
        table[name] = table[name].mask(rng.random(n) < 0.1)
    return table, signal.to_numpy()


X, SIGNAL = awkward_table(200, 0)
VALUES = 1e3 * SIGNAL + 1e9
X_NEW = awkward_table(300, 1)[0]
X_NEW.loc[:2, "t12"], X_NEW.loc[3:4, "label"] = "never seen", [1e300, -50]


def assert_agrees(model, path):
    export_onnx(model, path)
    onnx.checker.check_model(path, full_check=True)
    outputs = run(path, X_NEW)
    assert len(onnx.load(path).graph.input) == len(model.features_)
    if hasattr(model, "classes_"):
        np.testing.assert_allclose(outputs[1], model.predict_proba(X_NEW), atol=1e-4)
        assert outputs[0].tolist() == model.predict(X_NEW).tolist()
    else:
        slack = 1e-4 * VALUES.std()
        np.testing.assert_allclose(outputs[0], model.predict(X_NEW), rtol=0, atol=slack)


@pytest.mark.parametrize(
    "y",
    [SIGNAL > 1, np.array(["a", "ü", "=1+1"])[np.digitize(SIGNAL, [0, 1.5])], VALUES],
    ids=["binary", "multiclass", "regression"],
)
def test_onnxruntime_agrees_with_predict(y, tmp_path):
    kind = EvoEnsembleRegressor if y.dtype == float else EvoEnsembleClassifier
    kind(**QUICK).fit(X, y).save(tmp_path / "model.evoens")
    model = load(tmp_path)
    everyone = model.with_weights(np.arange(1, len(model.population_) + 1))
    assert set(everyone.members_of().family) == {"mlp", "rbf"}
    assert any(len(twin.wiring.cut_source) for twin in everyone.ensemble_.models)
    small = model.select(model.tradeoffs_.n_parameters.idxmin())
    for point in (model, everyone, small, model.select(model.front_.index[0])):
        assert_agrees(point, tmp_path / "model.onnx")


@pytest.mark.parametrize("combiner", ["greedy", "mean"])
def test_a_moved_threshold_is_exported(combiner, tmp_path):
    objectives = ("error", "recall")
    model = EvoEnsembleClassifier(objectives=objectives, combiner=combiner, **QUICK)
    model.fit(X, (SIGNAL > 1) * 5)
    point = model.select(model.tradeoffs_.recall.idxmax())
    assert point.ensemble_.decision
    assert_agrees(point, path := tmp_path / "model.onnx")
    metadata = runtime.InferenceSession(path).get_modelmeta().custom_metadata_map
    assert json.loads(metadata["classes"]) == [0, 5]


@given(st.lists(st.datetimes(), min_size=1, max_size=30))
def test_dates_are_encoded_as_by_pandas(dates):
    edges = ["1900-02-28 23:59:59", "2000-02-29 00:00:00", "1969-12-31 23:59:59", None]
    dates = np.array([*edges, *dates], "datetime64[s]")
    table = pd.DataFrame({"when": dates})
    encoder, graph = fit_encoder(TypedTable(table, ("when",)), 5, True, []), Graph(["when"])
    graph.output(
        "encoded",
        encoder.export(graph)(np.arange(len(encoder.source))),
        len(encoder.source),
    )
    seconds = (dates - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    (encoded,) = run(graph.to_model().SerializeToString(), pd.DataFrame({"when": seconds}))
    np.testing.assert_allclose(encoded, encoder.transform(table), atol=1e-5)


@pytest.mark.filterwarnings("ignore:No ensemble meets")
@pytest.mark.parametrize(
    ("settings", "table", "message"),
    [
        ({"combiner": "winner_takes_all"}, X, "not the rule WinnerTakesAll"),
        ({"members": [LogisticRegression()]}, X, "also holds"),
        ({"constraints": "error <= 0"}, X, "No ensemble meets"),
        (
            {},
            pd.DataFrame({"c": ["a", "a", "", None] * 50}).astype("category"),
            "empty text and missing",
        ),
        ({}, X[["constant"]], "no input"),
    ],
)
def test_what_cannot_be_exported_is_refused_and_the_old_file_stays(
    settings, table, message, tmp_path
):
    model = EvoEnsembleClassifier(**QUICK | {"n_generations": 0} | settings).fit(table, SIGNAL > 1)
    (path := tmp_path / "model.onnx").write_text("old")
    with pytest.raises(ValueError, match=message):
        export_onnx(model, path)
    assert path.read_text() == "old"


def test_other_estimators_are_refused(tmp_path):
    with pytest.raises(ValueError, match="not LogisticRegression"):
        export_onnx(LogisticRegression(), tmp_path / "model.onnx")


def test_a_missing_extra_is_named(monkeypatch, tmp_path):
    model = EvoEnsembleClassifier(**QUICK).fit(X, SIGNAL > 1)
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ModuleNotFoundError, match=r"evoens\[onnx\]"):
        export_onnx(model, tmp_path / "model.onnx")


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_corrections_export(n_classes, tmp_path):
    kind = EvoEnsembleClassifier if n_classes else EvoEnsembleRegressor
    X, y = villages(4000, n_classes)
    model = kind(**QUICK | {"n_generations": 2}).fit(X, y)
    assert model.ensemble_.corrections
    export_onnx(model, path := tmp_path / "model.onnx")
    onnx.checker.check_model(path, full_check=True)
    rows = pd.concat([X[:100], villages(200, seed=1)[0]])  # centres themselves, and new rows
    expected = model.predict_proba(rows) if n_classes else model.predict(rows)
    np.testing.assert_allclose(run(path, rows)[-1], expected, atol=1e-4)
