import json
from functools import partial

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics

from evoens import EvoEnsembleClassifier, EvoEnsembleRegressor, load
from evoens.data.synthetic import banana, sinc
from evoens.report import holdout
from evoens.report.findings import constraint_findings
from evoens.report.holdout import evaluate
from evoens.targets.classes import PROBABILITY_FLOOR
from tests.report.loans import GAP, HELD_OUT, TRAINING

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
        chances = point.predict_proba(X_TEST)[:, 1].clip(PROBABILITY_FLOOR, 1 - PROBABILITY_FLOOR)
        loss = metrics.log_loss(Y_TEST, chances, sample_weight=weights)
        assert scores["log_loss"]["value"] == pytest.approx(loss, 1e-5)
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
    monkeypatch.setattr(holdout, "_MOST_PRODUCTS", 1)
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
    for score, oracle in zip(map(scores.get, ["rmse", "mae", "r2"]), oracles, strict=True):
        assert score["low"] < score["value"] < score["high"]
        assert score["value"] == pytest.approx(oracle(y_test, model.predict(X_test)))
    baseline = evaluate(model, X_test[:1], y_test[:1], y)["baseline"]
    assert baseline["r2"]["value"] is None
    assert baseline["mae"]["value"] == pytest.approx(abs(y_test[0] - y.mean()), abs=1e-6)


def test_many_rows_are_all_used_and_their_interval_is_the_standard_errors(model):
    X_many, y_many = banana(12_000, random_state=2)
    result = evaluate(model.select(), X_many, y_many, Y)
    losses = -np.log(model.predict_proba(X_many)[np.arange(12_000), y_many])
    score = result["points"][str(model.pick_)]["log_loss"]
    assert (result["n_rows"], score["value"]) == (12_000, pytest.approx(losses.mean()))
    assert score["high"] - score["low"] == pytest.approx(
        3.92 * losses.std() / 12_000**0.5, rel=0.15
    )


def test_the_runs_own_objectives_are_scored_on_what_predict_decides(fair, fair_scores):
    X, y, context = HELD_OUT
    assert fair_scores["metrics"][:2] == ["error_rate", GAP]
    moved = 0
    for id in fair.tradeoffs_.index[fair.tradeoffs_["feasible"]]:
        point, scores = fair.select(id), fair_scores["points"][str(id)]
        approved = point.predict(X) == "yes"
        moved += (approved != (point.predict_proba(X)[:, 1] > 0.5)).sum()
        gap = np.ptp(context.assign(yes=approved).groupby("sex")["yes"].mean().to_numpy())
        assert scores[GAP]["low"] <= scores[GAP]["value"] == pytest.approx(gap)
        assert scores[GAP]["high"] > gap
        assert scores["accuracy"]["value"] == pytest.approx(point.score(X, y))
        assert scores["error"]["value"] == pytest.approx(1 - point.score(X, y))
    assert moved
    assert fair_scores["advantage"]["low"] > 0


def test_what_cannot_be_scored_is_named_with_the_reason(fair, tmp_path):
    X, y, context = HELD_OUT
    fair.select().save(tmp_path / "m.evoens")
    loaded = load(tmp_path / "m.evoens")
    for model, given, why in ((fair.select(), None, "context="), (loaded, context, "no code")):
        result = evaluate(model, X, y, TRAINING[1], context=given)
        assert GAP not in result["metrics"] and why in result["unscored"][GAP]
        (finding,) = constraint_findings(model, result, model.pick_)
        assert "not checked on held-out rows" in finding.text and why in finding.text
    loaded.set_params(objectives=fair.objectives)
    assert GAP in evaluate(loaded, X, y, TRAINING[1], context=context)["metrics"]


@pytest.mark.parametrize(
    ("score", "verdict"),
    [
        ((0.05, 0.01, 0.09), "holds"),
        ((0.05, 0.01, 0.19), "is met, but could fail"),
        ((0.15, 0.05, 0.25), "is broken, though perhaps by chance"),
        ((0.15, 0.11, 0.25), "is broken:"),
    ],
)
def test_a_constraint_is_judged_by_its_interval(fair, score, verdict):
    scores = {GAP: dict(zip(["value", "low", "high"], score, strict=True))}
    (finding,) = constraint_findings(fair, {"points": {str(fair.pick_): scores}}, fair.pick_)
    assert finding.text.startswith(f"{GAP} <= 0.1 {verdict}")


def test_a_score_as_the_metric_leads_and_error_is_its_complement():
    model = EvoEnsembleClassifier(metric="roc_auc", **QUICK).fit(X, Y).select()
    result = evaluate(model, X_TEST, Y_TEST, Y)
    scores = result["points"][str(model.pick_)]
    expected = metrics.roc_auc_score(Y_TEST, model.predict_proba(X_TEST)[:, 1])
    assert result["metrics"][0] == result["maximized"][0] == "roc_auc"
    assert scores["roc_auc"]["value"] == pytest.approx(expected)
    assert scores["error"]["high"] == 1 - scores["roc_auc"]["low"] > 1 - expected
    assert result["advantage"]["value"] == pytest.approx(expected - 0.5)


@pytest.mark.parametrize(
    ("settings", "name", "oracle", "constant"),
    [
        ({"metric": "mae"}, "mae", metrics.mean_absolute_error, np.median),
        ({"loss": "poisson"}, "poisson_deviance", metrics.mean_poisson_deviance, np.mean),
        ({"loss": "gamma"}, "gamma_deviance", metrics.mean_gamma_deviance, np.mean),
        (
            {"power": 1.3},
            "tweedie_deviance",
            partial(metrics.mean_tweedie_deviance, power=1.3),
            np.mean,
        ),
        (
            {"quantile": 0.9},
            "pinball_loss",
            partial(metrics.mean_pinball_loss, alpha=0.9),
            partial(np.quantile, q=0.9),
        ),
        ({"metric": "neg_max_error"}, "max_error", metrics.max_error, np.mean),
    ],
)
def test_a_regression_leads_with_its_own_metric(settings, name, oracle, constant):
    (X, y), (X_test, y_test) = sinc(80), sinc(100, random_state=1)
    y, y_test = y + 2, y_test + 2
    model = EvoEnsembleRegressor(**settings, **QUICK).fit(X, y).select()
    result = evaluate(model, X_test, y_test, y)
    score = result["points"][str(model.pick_)][name]
    assert result["metrics"][0] == name
    assert (
        score["low"] < score["value"] == pytest.approx(oracle(y_test, model.predict(X_test)), 1e-3)
    )
    trivial = oracle(y_test, np.full(100, constant(y)))
    assert result["baseline"][name]["value"] == pytest.approx(trivial, 1e-3)


def test_repeating_each_row_within_its_group_narrows_no_interval():
    model = EvoEnsembleClassifier(metric="f1", **QUICK).fit(X, Y)
    again = np.repeat(np.arange(len(Y_TEST)), 9)

    def widths(rows, **more):
        scores = evaluate(model, X_TEST.iloc[rows], np.asarray(Y_TEST)[rows], Y, **more)["points"][
            str(model.pick_)
        ]
        return np.array(
            [scores[n]["high"] - scores[n]["low"] for n in ("f1", "log_loss", "accuracy")]
        )

    plain = widths(slice(None))
    assert widths(again, groups=again) == pytest.approx(plain, rel=0.15)
    assert widths(again) == pytest.approx(plain / 3, rel=0.25)
    alone = evaluate(model, X_TEST, Y_TEST, Y, groups=0 * Y_TEST)["points"][str(model.pick_)]
    assert {each["low"] for each in alone.values()} == {None}
