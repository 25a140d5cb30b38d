import json

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics

from evoens import EvoEnsembleClassifier, EvoEnsembleRegressor
from evoens.data.synthetic import banana, sinc
from evoens.report import holdout
from evoens.report.holdout import evaluate
from evoens.targets.classes import PROBABILITY_FLOOR

QUICK = dict(population_size=4, n_generations=0, cv=2, n_jobs=1)
X, Y = banana(150)
X_TEST, Y_TEST = banana(300, random_state=1)
WEIGHTS = np.random.default_rng(0).integers(0, 4, len(Y_TEST))


@pytest.fixture(scope="module")
def model():
    return EvoEnsembleClassifier(**QUICK).fit(X, Y)


@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_every_point_scores_as_in_scikit_learn(model, weights):
    result = evaluate(model, X_TEST, Y_TEST, Y, weights)
    assert json.loads(json.dumps(result, allow_nan=False)) == result
    assert set(map(int, result["points"])) == {*model.tradeoffs_.index, *model.front_.index}
    for id, scores in result["points"].items():
        point = model.select(int(id))
        loss = metrics.log_loss(Y_TEST, point.predict_proba(X_TEST), sample_weight=weights)
        assert scores["log_loss"]["value"] == pytest.approx(loss)
        assert scores["accuracy"]["value"] == pytest.approx(point.score(X_TEST, Y_TEST, weights))
    assert result["baseline"]["log_loss"]["value"] == pytest.approx(np.log(2))


def test_intervals_match_wilson_and_the_standard_error(model):
    scores = evaluate(model, X_TEST, Y_TEST, Y)["points"][str(model.pick_)]
    hits = int((model.predict(X_TEST) == Y_TEST).sum())
    wilson = binomtest(hits, len(Y_TEST)).proportion_ci(method="wilson")
    assert (scores["accuracy"]["low"], scores["accuracy"]["high"]) == pytest.approx(tuple(wilson))
    losses = -np.log(model.predict_proba(X_TEST)[np.arange(len(Y_TEST)), Y_TEST])
    width = scores["log_loss"]["high"] - scores["log_loss"]["low"]
    assert width == pytest.approx(2 * 1.96 * losses.std() / np.sqrt(len(losses)), rel=0.15)


def test_an_unseen_label_is_a_mistake(model):
    result = evaluate(model, X_TEST[:5], [7] * 5, Y)
    scores = result["points"][str(model.pick_)]
    assert result["n_unseen_labels"] == 5
    assert scores["accuracy"]["value"] == 0 < scores["accuracy"]["high"]
    assert scores["log_loss"]["value"] == pytest.approx(-np.log(PROBABILITY_FLOOR))


def test_rows_are_capped_and_arrays_work(model, monkeypatch):
    monkeypatch.setattr(holdout, "MAX_ROWS", 50)
    result = evaluate(model, X_TEST, Y_TEST, Y)
    assert result["n_rows"] == 50
    assert result == evaluate(model, X_TEST.to_numpy(), Y_TEST.tolist(), Y)


def test_a_model_without_a_pick_is_scored_without_warnings(recwarn):
    with pytest.warns(UserWarning, match="No ensemble meets"):
        model = EvoEnsembleClassifier(constraints="error <= 0", **QUICK).fit(X, Y)
    result = evaluate(model, X_TEST, Y_TEST, Y)
    assert result["pick"] is None and result["points"] and not recwarn


def test_regression_far_from_zero_and_on_a_single_row():
    (X, y), (X_test, y_test) = sinc(120), sinc(200, random_state=1)
    y, y_test = y + 1e9, y_test + 1e9
    model = EvoEnsembleRegressor(**QUICK).fit(X, y)
    scores = evaluate(model, X_test, y_test, y)["points"][str(model.pick_)]
    oracles = metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score
    for score, oracle in zip(scores.values(), oracles, strict=True):
        assert score["low"] < score["value"] < score["high"]
        assert score["value"] == pytest.approx(oracle(y_test, model.predict(X_test)))
    baseline = evaluate(model, X_test[:1], y_test[:1], y)["baseline"]
    assert baseline["r2"]["value"] is None
    assert baseline["mae"]["value"] == pytest.approx(abs(y_test[0] - y.mean()), abs=1e-6)
