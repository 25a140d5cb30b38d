"""Combiners, and the boosted, online and imbalanced ensembles."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn import ensemble
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.metrics import log_loss, recall_score
from sklearn.tree import DecisionTreeClassifier

import evoens
from evoens.baselines.online import passed_on
from evoens.data.synthetic import banana
from evoens.ensemble.combiners import COMBINERS
from evoens.ensemble.rules import Evidence
from evoens.ensemble.voting import Vote, WinnerTakesAll
from evoens.targets import of_codes
from evoens.targets.base import Truth

STUMP = DecisionTreeClassifier(max_depth=1)


def fitted_rule(name, outputs, y, n_classes, X):
    truth = Truth(y, np.full(len(y), 1 / len(y), np.float32), of_codes(n_classes))
    ones = np.ones(len(outputs))
    return COMBINERS[name].fit(Evidence(list(outputs), ones, ones / ones.sum(), truth, X))


def test_vote_counts_heads_and_the_winner_is_the_surest():
    outputs, X = np.float32([[[0.1]], [[0.2]], [[-9]]]), np.zeros((1, 1))
    two = of_codes(2)
    assert two.decisions(Vote(np.ones(3)).combine(outputs, X, two)) == 1
    assert two.decisions(Vote(np.ones(2)).combine(outputs[1:], X, two)) == 0  # a tie
    assert WinnerTakesAll(np.ones(3)).combine(outputs, X, two) == -9


def test_weighted_vote_uses_log_odds():
    y = np.ones(1000, int)
    outputs = np.float32([[np.where(np.arange(1000) < wrong, -1, 1)] for wrong in (100, 300)])
    rule = fitted_rule("weighted_vote", outputs, y, 2, np.zeros((1000, 1)))
    np.testing.assert_allclose(rule.weights, np.log([9, 7 / 3]), atol=0.01)


@pytest.mark.parametrize("n_classes", [0, 2])
def test_stacking_recovers_the_true_weights(n_classes):
    rng = np.random.default_rng(0)
    outputs = rng.standard_normal((3, 1, 8000), np.float32)
    y = np.array([1.5, 0.5, -0.2]) @ outputs[:, 0] + rng.logistic(size=8000)
    y = (y > 0).astype(int) if n_classes else y
    rule = fitted_rule("stacking", outputs, y, n_classes, np.zeros((8000, 1)))
    np.testing.assert_allclose(rule.weights[:2], [1.5, 0.5], atol=0.1)
    assert rule.weights[2] == 0


def test_regionboost_follows_the_local_expert():
    X = np.linspace(-1, 1, 600, dtype=np.float32)[:, None]
    y = np.arange(600) % 2
    left = np.float32(np.where(X.T < 0, 3, -3) * (2 * y - 1))
    rule = fitted_rule("regionboost", [left, -left], y, 2, X)
    assert np.mean((rule.combine([left, -left], X, of_codes(2)) > 0) == y) > 0.97


@pytest.mark.parametrize(
    "name", ["vote", "weighted_vote", "winner_takes_all", "stacking", "regionboost"]
)
def test_combiners_serve_evolved_and_bagged_models(name, tmp_path):
    X, y = make_classification(
        500, 5, n_informative=3, n_classes=3, n_clusters_per_class=1, random_state=0
    )
    evolved = evoens.EvoEnsembleClassifier(combiner=name, population_size=3, n_generations=0, cv=2)
    for model in (evolved, evoens.BaggingClassifier(n_members=3, combiner=name)):
        model.fit(X[:300], y[:300]).save(tmp_path / "model")
        assert log_loss(y[300:], evoens.load(tmp_path / "model").predict_proba(X[300:])) < 0.6
    np.testing.assert_array_equal(evolved.select().predict_proba(X), evolved.predict_proba(X))
    if COMBINERS[name].needs_classes:
        with pytest.raises(ValueError, match="needs classes"):
            evoens.EvoEnsembleRegressor(combiner=name).fit(X, y)


def test_adaboost_agrees_with_scikit_learn():
    X, y = banana(200)
    ours = evoens.AdaBoostClassifier(STUMP, 8, resample=False).fit(X, y)
    theirs = ensemble.AdaBoostClassifier(STUMP, n_estimators=8, random_state=0).fit(X, y)
    np.testing.assert_allclose(ours.rule_.weights, theirs.estimator_weights_, rtol=1e-6)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))


def test_adaboost_carries_on_after_perfect_and_useless_members():
    X, y = banana(60)
    perfect = evoens.AdaBoostClassifier("tree", 3, resample=False).fit(X, y)
    useless = evoens.AdaBoostClassifier(DummyClassifier(), 3).fit(X, np.arange(60) % 3)
    assert perfect.rule_.weights.tolist() == [3.0] * 3
    assert useless.rule_.weights.tolist() == [0.001] * 3


def test_arcing_weighs_rows_by_their_mistakes():
    X, y = banana(200)
    model = evoens.ArcingClassifier(STUMP, 4, resample=False).fit(X, y)
    emphasis = 1 + (model.member_predictions(X)[:3].argmax(axis=2) != y.to_numpy()).sum(axis=0) ** 4
    shares = model.members_[3].estimator.tree_.value[0, 0]
    np.testing.assert_allclose(shares, np.bincount(y, emphasis) / emphasis.sum())


def test_first_votes_of_rareboost_and_smoteboost():
    X, y = make_classification(400, weights=[0.8], flip_y=0.1, random_state=0)
    rare = evoens.RareBoostClassifier(STUMP, 1).fit(X, y)
    counts = pd.crosstab(y, rare.predict(X)).to_numpy() + 0.5
    odds = counts.diagonal() / counts[::-1].diagonal()
    np.testing.assert_allclose(rare.rule_.weights[0], np.log(odds) / 2, rtol=1e-5)
    smote = evoens.SMOTEBoostClassifier(STUMP, 2, oversampling=1).fit(X, y)
    assert smote.members_[0].estimator.tree_.weighted_n_node_samples[0] == 400 + y.sum()
    right = smote.member_predictions(X)[:, np.arange(400), y].astype(float)
    first = right[0].mean() / (1 - right[0].mean())  # with two classes the pseudo-loss is 1 - right
    second = np.average(right[1], weights=first ** -right[0])
    votes = np.log([first, second / (1 - second)])
    np.testing.assert_allclose(smote.rule_.weights, votes / votes.sum(), atol=1e-4)


@pytest.mark.parametrize("method", ["cost", "over", "under", "smote"])
def test_rebalancing_raises_recall(method):
    X, y = make_classification(3000, 4, weights=[0.95], class_sep=0.5, random_state=0)
    models = evoens.MLPClassifier(8), evoens.RebalancedClassifier(evoens.MLPClassifier(8), method)
    plain, helped = (
        recall_score(y[1500:], m.fit(X[:1500], y[:1500]).predict(X[1500:])) for m in models
    )
    assert helped > plain + 0.1


class Keeping(DummyClassifier):
    def fit(self, X, y, sample_weight=None):
        self.rows_, self.labels_ = X, y
        return super().fit(X, y)


def resampled(method):
    """The rare class's rows before and after, and the size of each class."""
    X, y = make_classification(200, 4, weights=[0.85], flip_y=0, random_state=0)
    plain, seen = (
        evoens.RebalancedClassifier(Keeping(), each).fit(X, y).members_[0].estimator
        for each in ("cost", method)
    )
    return plain.rows_[y == 1], seen.rows_[seen.labels_ == 1], np.bincount(seen.labels_).tolist()


@pytest.mark.parametrize(("method", "size"), [("under", 30), ("over", 170)])
def test_resampling_evens_the_classes_and_keeps_every_rare_row(method, size):
    before, after, sizes = resampled(method)
    assert sizes == [size, size] and {*map(tuple, after)} == {*map(tuple, before)}


def test_smote_adds_points_between_a_row_and_one_of_its_five_nearest():
    before, after, sizes = resampled("smote")
    apart, reach = cdist(before, before), cdist(after[30:], before)
    near = apart <= np.sort(apart)[:, [5]]
    detours = (reach[:, :, None] + reach[:, None] - apart)[:, near]
    assert sizes == [170, 170] and detours.min(axis=1).max() < 1e-5 and reach.min() > 0


def test_costs_move_the_odds_and_must_name_a_class():
    X, y = banana(100)
    model = evoens.RebalancedClassifier(DummyClassifier(), costs={1: 3})
    assert model.fit(X, y).predict_proba(X)[0, 1] == pytest.approx(0.75, abs=1e-3)
    with pytest.raises(ValueError, match="Unknown class 7"):
        model.set_params(costs={7: 3}).fit(X, y)


def test_experts_divide_a_step():
    x = np.linspace(-1, 1, 1000)[:, None]
    y = np.where(x[:, 0] > 0, 2 - x[:, 0], x[:, 0] - 2)
    gaps = []
    for seed in range(3):  # now and then EM settles on another division
        model = evoens.MixtureOfExpertsRegressor(2, hidden_units=4, random_state=seed).fit(x, y)
        left, right = model.gate_weights([[-0.5], [0.5]])
        gaps.append(np.abs(left - right).min())
        assert model.score(x, y) > 0.97
    assert np.median(gaps) > 0.9


def test_online_importance_is_ozas_row_by_row():
    rng = np.random.default_rng(0)
    importance, wrong, totals, expected = rng.random(20), rng.random(20) < 0.3, [0, 0], []
    for value, missed in zip(importance, wrong.tolist(), strict=True):
        totals[missed] += value
        expected.append(value * sum(totals) / (2 * totals[missed]))
    np.testing.assert_allclose(passed_on(importance, wrong, np.zeros(2)), expected)


@pytest.mark.parametrize("name", ["OnlineBagging", "OnlineBoosting", "OnlineNCL"])
def test_streams_resume_ignore_chunking_and_stay_small(name, tmp_path):
    X, y = (part.to_numpy() for part in banana(3000))
    model = getattr(evoens, f"{name}Classifier")(3, warm_up=100).partial_fit(
        X[:200], y[:200], [0, 1]
    )
    model.save(tmp_path / "model")
    loaded = evoens.load(tmp_path / "model")
    for at in range(200, 520):
        loaded.partial_fit(X[at : at + 1], y[at : at + 1])
    size = len(pickle.dumps(model.partial_fit(X[200:520], y[200:520])))
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    with pytest.raises(ValueError, match="label 5"):
        model.partial_fit(X[:1], [5])
    assert len(pickle.dumps(model.partial_fit(X[520:], y[520:]))) < 1.5 * size
    assert model.score(*(part.to_numpy() for part in banana(500, 1))) > 0.8


def test_a_stream_may_start_with_one_row():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.normal(1e6, 1e4, 300), "kind": rng.choice(list("abc"), 300)})
    X.loc[:9, "kind"] = "a"
    y = ((X["size"] - 1e6) / 1e4 + 3 * (X["kind"] == "c")).to_numpy()
    regressor, classifier = evoens.OnlineBaggingRegressor(2), evoens.OnlineBaggingClassifier(2)
    for at in range(300):
        regressor.partial_fit(X[at : at + 1], y[at : at + 1])
        classifier.partial_fit(X[at : at + 1], y[at : at + 1] > 1.5, classes=[False, True])
    assert regressor.score(X, y) > 0.95
    assert classifier.score(X, y > 1.5) > 0.93
    assert np.isfinite(regressor.predict(X.assign(kind="new"))).all()
