"""Built-in objectives against scikit-learn and hand-sized answers; users' own; `select`."""

import warnings
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.exceptions import NotFittedError

from evoens import EvoEnsembleClassifier, Objective, load
from evoens.data.frames import TypedTable
from evoens.inputs.choosing import fit_encoder
from evoens.objectives import ObjectiveError, feature_price, misclassification_cost, parity_gap
from evoens.objectives.candidate import Candidate, Population, ScoredRows
from evoens.objectives.conditions import parse_conditions
from evoens.objectives.resolve import error_objective, to_objective
from evoens.objectives.scorer import Scorer
from evoens.targets import fit_target
from evoens.targets.base import Truth
from tests.support.models import classifier, people, regressor

X, Y, CONTEXT = people(240)


def candidate(y, outputs, classify=True, weight=None, context=None, others=()):
    y, outputs = np.array(y), np.atleast_2d(np.array(outputs, np.float32))
    weight = np.ones(len(y)) if weight is None else weight
    target = fit_target(y, classify, weight)
    truth = Truth(target.encode(y), (weight / weight.sum()).astype(np.float32), target)
    table = pd.DataFrame({"a": [0.0, 1, 2], "b": [0.0, 1, 2], "c": [0, 1, np.nan]})
    encoder = fit_encoder(TypedTable(table, (*"abc",)), 5, False, [])
    context = context and pd.DataFrame(context)
    rows = ScoredRows(truth, y, weight, context, encoder)
    peers = Population([outputs, *others], target)
    model = SimpleNamespace(n_parameters=10, regularization=1.0, columns=np.array([0, 2, 3]))
    return Candidate(rows, outputs, peers, [model], 0)


@pytest.mark.parametrize("k", [2, 3])
def test_class_objectives_match_scikit_learn(k):
    rng = np.random.default_rng(k)
    y, w = rng.integers(k, size=80), rng.uniform(0.1, 3, 80)
    c = candidate(y, rng.normal(size=(1 if k == 2 else k, 80)), weight=w)
    hard, soft, weighted = (y, c.y_pred), (y, c.y_proba), dict(sample_weight=w)
    averaged = dict(weighted, average="binary" if k == 2 else "macro")
    expected = {
        "log_loss": metrics.log_loss(*soft, **weighted),
        "neg_log_loss": -metrics.log_loss(*soft, **weighted),
        "brier": metrics.brier_score_loss(*soft, **weighted),
        "error_rate": metrics.zero_one_loss(*hard, **weighted),
        "balanced_error_rate": 1 - metrics.balanced_accuracy_score(*hard, **weighted),
        "recall": metrics.recall_score(*hard, **averaged),
        "precision": metrics.precision_score(*hard, **averaged),
        "f1": metrics.f1_score(*hard, **averaged),
        "matthews_corrcoef": metrics.matthews_corrcoef(*hard, **weighted),
    }
    if k == 2:
        expected["roc_auc"] = metrics.roc_auc_score(y, c.y_proba[:, 1], **weighted)
    assert {name: to_objective(name)(c) for name in expected} == pytest.approx(expected, abs=1e-5)


def test_value_objectives_match_scikit_learn_in_the_users_units():
    rng = np.random.default_rng(0)
    y, w = rng.normal(500, 40, 80), rng.uniform(0.1, 3, 80)
    c = candidate(y, rng.normal(size=80), classify=False, weight=w)
    for name, metric in {
        "rmse": metrics.root_mean_squared_error,
        "mse": metrics.mean_squared_error,
        "mae": metrics.mean_absolute_error,
        "r2": metrics.r2_score,
    }.items():
        assert to_objective(name)(c) == pytest.approx(metric(y, c.y_pred, sample_weight=w), 1e-5)
    error, label = error_objective("r2")
    assert (error(c), label) == (pytest.approx(1 - to_objective("r2")(c)), "1 - r2")


def test_correlation_is_the_negative_correlation_penalty():
    F = np.random.default_rng(0).standard_normal((4, 1, 30), np.float32)
    c, gaps = candidate(np.arange(30.0), F[0], False, others=F[1:]), F - F.mean(axis=0)
    expected = np.mean(gaps[0] * gaps[1:].sum(axis=0))
    assert to_objective("correlation")(c) == pytest.approx(expected, 1e-5)


def test_hand_sized_answers():
    # f: true n n y y, predicted n n n y.  m: true n n y y, predicted n y y y.
    c = candidate([*"nnyynnyy"], [-1, -1, -1, 1, -1, 1, 1, 1], context={0: [*"ffffmmmm"]})
    assert parity_gap()(c) == parity_gap(0)(c) == 3 / 4 - 1 / 4
    assert to_objective("equalized_odds_gap")(c) == 1 / 2
    assert misclassification_cost({("y", "n"): 5})(c) == (5 + 1) / 8
    assert c.features == ("a", "c") and to_objective("n_features")(c) == 2
    assert feature_price({"a": 2, "b": 30, "c": 400})(c) == 402
    with pytest.raises(ObjectiveError, match="context column 'sex'"):
        parity_gap("sex")(c)


def test_a_gap_that_cannot_be_measured_is_undefined():
    assert np.isnan(parity_gap()(candidate([*"nyny"], [1, -1, 1, 1], context={"g": [*"ffff"]})))
    one_sided = candidate([*"nyyy"], [1, -1, 1, 1], context={"g": [*"ffmm"]})
    assert np.isnan(to_objective("equalized_odds_gap")(one_sided))


def test_a_constant_predictor_is_not_feasible_as_fair():
    c = candidate([*"nyny"], [1, 1, 1, 1], context={"g": [*"ffmm"]})
    scores = Scorer(["error", "parity_gap"], "parity_gap <= 0.1", "auto", c.rows).score([c])
    assert scores["parity_gap"][0] == 0 and scores.violation[0] > 0


def test_conditions_are_parsed_and_never_run():
    parsed = parse_conditions(["my gap<=.5 and n > 2e3", "f1 >= -1"])
    assert list(map(str, parsed)) == ["my gap <= 0.5", "n > 2000", "f1 >= -1"]
    for text in ["error < 1 + 1", "error", "print(1)", "error = 1", "1 < error < 2"]:
        with pytest.raises(ValueError, match="Cannot read the condition"):
            parse_conditions(text)


def share_of_yes(c):
    return np.mean(c.y_pred == "yes")


def test_own_objectives_see_aligned_rows_and_head_columns(tmp_path):
    weights = np.arange(240) % 3

    def aligned(c):
        assert_array_equal(c.y_true, Y[c.context["row"]])
        assert_array_equal(c.sample_weight, weights[c.context["row"]])
        assert c.population_mean.shape == c.y_proba.shape == (160, 2)
        return c.y_proba[:, 1].std()

    objectives = ["error", aligned, lambda c: len(c.features), "roc_auc"]
    objectives.append(Objective(share_of_yes, "yes", maximize=True))
    context = pd.DataFrame({"row": np.arange(240)}, index=np.arange(240)[::-1])
    model = classifier(objectives=objectives, n_jobs=2).fit(X, Y, weights, context=context)
    for table in (model.front_, model.tradeoffs_):
        assert {"error", "n_parameters", "aligned", "objective_3", "roc_auc", "yes"} <= set(table)
    assert model.maximized_ == ("roc_auc", "yes")
    model.save(tmp_path / "m")
    assert_array_equal(load(tmp_path / "m").predict_proba(X), model.predict_proba(X))


def test_an_objective_that_raises_is_named_and_an_earlier_fit_is_kept():
    def fussy(c):
        return {}["key"] if c.position is None else 0.0

    model = classifier().fit(X, Y)
    before = model.predict_proba(X)
    with pytest.raises(ObjectiveError, match="'fussy' failed with KeyError") as caught:
        model.set_params(objectives=["error", fussy]).fit(X[["age"]], Y)
    assert isinstance(caught.value.__cause__, KeyError)
    assert_array_equal(model.predict_proba(X), before)


def test_undefined_candidates_are_excluded_and_counted():
    sizes = classifier(n_generations=0).fit(X, Y).population_["n_parameters"]

    def small_only(c):
        return np.nan if c.n_parameters >= sizes.max() else 0.0

    model = classifier(objectives=["error", small_only], n_generations=0).fit(X, Y)
    assert model.history_["n_undefined"][0] == 4 - len(model.population_) > 0
    assert model.tradeoffs_["n_parameters"].max() < sizes.max()
    with pytest.raises(ValueError, match="'objective_2' is undefined"):
        classifier(objectives=["error", lambda c: np.inf]).fit(X, Y)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (dict(objectives=["error"]), "2 to 6"),
        (dict(objectives=["error", "recal"]), "Did you mean 'recall'"),
        (dict(objectives=["error", "f1", "f1"]), "is taken"),
        (dict(objectives=["error", "parity_gap"]), "needs groups"),
        (dict(objectives=["error", "rmse"]), "regression only"),
        (dict(constraints="regularization < 3"), "single networks only"),
        (dict(metric="disagreement"), "cannot be the metric"),
        (dict(constraints=share_of_yes), "Cannot read the condition"),
        (dict(constraints="nothing < 3"), "Unknown objective"),
    ],
)
def test_bad_objectives(settings, message):
    with pytest.raises(ValueError, match=message):
        classifier(**settings).fit(X, Y)


def test_constraints_hold_for_every_point_offered():
    free = classifier(objectives=["error", "parity_gap"]).fit(X, Y, context=CONTEXT)
    bound = 0.8 * free.tradeoffs_.loc[free.pick_, "parity_gap"]
    model = classifier(objectives=["error", "parity_gap"], constraints=f"parity_gap <= {bound}")
    points = model.fit(X, Y, context=CONTEXT).tradeoffs_
    (unconstrained,) = points.index[~points["feasible"]]  # it shows what the constraint costs
    assert points.loc[unconstrained, "parity_gap"] > bound
    assert points.drop(unconstrained)["parity_gap"].max() <= bound
    assert model.score(X, Y) > 0.6
    with warnings.catch_warnings(action="error"):
        assert model.select("knee").tradeoffs_["feasible"].all()
    with pytest.warns(UserWarning, match="not checked against the constraints"):
        model.with_weights(np.ones(len(model.population_)))


def test_a_size_constraint_counts_what_ships():
    limit = 2 * classifier().fit(X, Y).population_["n_parameters"].min()
    model = classifier(constraints=f"n_parameters <= {limit}").fit(X, Y)
    assert model.members_of()["n_parameters"].sum() <= limit


def test_nothing_is_handed_over_when_no_point_meets_the_constraints(tmp_path):
    with pytest.warns(UserWarning, match="No ensemble meets"):
        classifier(constraints="n_parameters <= 1").fit(X, Y).save(tmp_path / "m")
    model = load(tmp_path / "m")
    assert model.pick_ is None and not model.tradeoffs_["feasible"].any()
    with pytest.raises(NotFittedError, match="No ensemble meets"):
        model.predict(X)
    for arguments in [{}, dict(id="knee"), dict(where="error < 9")]:
        with pytest.raises(ValueError, match="No ensemble meets"):
            model.select(**arguments)
    for id in (model.tradeoffs_.index[0], model.front_.index[0]):
        with pytest.warns(UserWarning, match="does not meet the constraints"):
            chosen = model.select(id)
        with pytest.warns(UserWarning, match="does not meet the constraints"):
            assert len(chosen.select().predict(X)) == 240


@pytest.fixture(scope="module")
def model():
    return classifier(objectives=["error", "n_features"], population_size=8).fit(X, Y)


def test_no_point_of_the_ensemble_front_is_dominated(model):
    names = list(model.ensemble_objectives_)
    explored = model.explored_[names].to_numpy()
    for point in model.tradeoffs_[names].drop(model.pick_).to_numpy():
        assert not ((explored <= point).all(axis=1) & (explored < point).any(axis=1)).any()
    assert model.tradeoffs_["error"].idxmin() == model.pick_
    assert model.tradeoffs_.index.intersection(model.population_.index).empty


def test_every_point_holds_and_needs_only_its_own(model, tmp_path):
    model.save(tmp_path / "whole")
    loaded = load(tmp_path / "whole")
    assert model.tradeoffs_["n_features"].min() < 3
    for id, row in pd.concat([model.tradeoffs_, model.front_]).iterrows():
        point = model.select(id)
        assert (
            point.members_of()["n_parameters"].sum() + 4 * len({"pay", "age"} & {*point.features_})
            == row["n_parameters"]
        )
        assert len(point.features_) == row["n_features"]
        own, expected = X[list(point.features_)], point.predict_proba(X)
        point.save(tmp_path / "point")
        for other in (point, loaded.select(id), load(tmp_path / "point")):
            assert_array_equal(other.predict_proba(own), expected)
        assert_array_equal(point.predict_proba(own.to_numpy(object)), expected)


def test_select_by_condition(model):
    points, limit = model.tradeoffs_, model.tradeoffs_["n_parameters"].median()
    expected = points[points["n_parameters"] <= limit]["error"].idxmin()
    assert model.select(where=f"n_parameters <= {limit}").pick_ == expected
    assert model.select("knee").pick_ in points.index and model.select().pick_ == model.pick_
    for arguments, message in [
        (dict(where="n_parameters < 0"), "runs from"),
        (dict(where="n_parameter < 5"), "Did you mean"),
        (dict(where="__import__('os') < 1"), "Unknown column"),
        (dict(id=10**6), "No point has the id"),
        (dict(id="elbow"), "select takes"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.select(**arguments)


def test_the_textbook_form_is_the_mean_of_the_first_front_scored_on_training_rows():
    y = X["pay"] * X["age"]
    model = regressor(cv=None, combiner="mean", population_size=6).fit(X, y)
    each = model.member_predictions(X)[..., 0]
    errors = np.sqrt(np.square(each - y.to_numpy()).mean(axis=1))
    assert_allclose(model.population_["error"], errors, rtol=1e-4)
    assert_allclose(model.predict(X), each[model.population_["on_front"]].mean(axis=0), atol=1e-5)


def test_scores_on_the_front_are_those_of_the_selected_model():
    """Without folds the search rows are the training rows, so the scores can be recomputed."""
    model = classifier(cv=None, objectives=["error", "recall"]).fit(X, Y)
    for id, row in pd.concat([model.tradeoffs_, model.front_]).iterrows():
        point = model.select(id)
        assert row["recall"] == pytest.approx(np.mean(point.predict(X)[Y == "yes"] == "yes"))
        loss = metrics.log_loss(Y, point.predict_proba(X))
        assert row["error"] == pytest.approx(loss, abs=1e-4)


def test_a_budget_is_met_when_the_best_columns_are_the_dear_ones():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=300)
    noise = np.repeat([0.3, 1.0], 8) * rng.normal(size=(300, 16))
    X = pd.DataFrame(y[:, None] + noise).add_prefix("c")
    price = feature_price({name: 50 if place < 8 else 1 for place, name in enumerate(X)})
    settings = dict(objectives=("error", price), constraints="feature_price <= 8", cv=2)
    model = EvoEnsembleClassifier(**settings).fit(X, y)
    assert set(model.features_) <= set(X.columns[8:])
    assert model.score(X, y) > 0.75
