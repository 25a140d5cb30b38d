"""scikit-learn's `make_scorer` as the metric and as an objective."""

import numpy as np
import pytest
from sklearn import metrics
from sklearn.metrics import make_scorer

from evoens import Objective
from tests.support.models import assert_same_run, classifier, people, regressor

X, Y, _ = people(80)


def missed_no(y, predicted, sample_weight):
    return np.average((y == "no") & (predicted == "yes"), weights=sample_weight)


def mean_chance(y, chances, pos_label):
    return chances[y == pos_label].mean()


@pytest.mark.parametrize("labels", [("no", "yes"), (1, 2), (-1, 0)])
def test_pos_label_is_one_of_the_users_labels(labels):
    y, first = np.where(Y == "yes", labels[1], labels[0]), labels[0]
    by_hand = Objective(
        lambda c: metrics.f1_score(c.y_true, c.y_pred, pos_label=first), "f1_score", maximize=True
    )
    model = classifier(metric=make_scorer(metrics.f1_score, pos_label=first)).fit(X, y)
    assert model.metric_ == "1 - f1_score"
    assert_same_run(model, classifier(metric=by_hand).fit(X, y), X)


@pytest.mark.parametrize(
    ("scorer", "by_hand", "maximize"),
    [
        (
            make_scorer(missed_no, greater_is_better=False),
            lambda c: missed_no(c.y_true, c.y_pred, c.sample_weight),
            False,
        ),
        (
            make_scorer(metrics.recall_score, labels=["no"], average="macro"),
            lambda c: np.average(c.y_pred == "no", weights=c.sample_weight * (c.y_true == "no")),
            True,
        ),
        (
            make_scorer(metrics.roc_auc_score, response_method="decision_function"),
            lambda c: metrics.roc_auc_score(c.y_true, c.outputs[0], sample_weight=c.sample_weight),
            True,
        ),
        (
            metrics.get_scorer("f1"),  # its pos_label, 1, is no label here
            lambda c: metrics.f1_score(
                c.y_true, c.y_pred, pos_label="yes", sample_weight=c.sample_weight
            ),
            True,
        ),
    ],
)
def test_a_column_holds_the_metrics_own_value(scorer, by_hand, maximize):
    objectives = ["error", Objective(scorer, "scored"), Objective(by_hand, "expected")]
    model = classifier(objectives=objectives, n_generations=0)
    model.fit(X, Y, sample_weight=1 + np.arange(80) % 3)
    np.testing.assert_allclose(model.explored_["scored"], model.explored_["expected"])
    assert ("scored" in model.maximized_) == maximize


def test_a_users_own_metric_gets_the_chances_of_its_pos_label():
    scorer = make_scorer(mean_chance, response_method="predict_proba", pos_label="no")
    objectives = ["error", scorer, lambda c: c.y_proba[c.y_true == "no", 0].mean()]
    explored = classifier(objectives=objectives, n_generations=0).fit(X, Y).explored_
    np.testing.assert_allclose(explored["mean_chance"], explored["objective_3"])


def test_a_loss_for_values_and_an_unknown_label():
    loss = make_scorer(metrics.mean_pinball_loss, alpha=0.5, greater_is_better=False)
    model = regressor(metric=loss, objectives=["error", "mae"]).fit(X[["age"]], X["pay"])
    assert model.metric_ == "mean_pinball_loss"
    np.testing.assert_allclose(2 * model.explored_["error"], model.explored_["mae"], rtol=1e-4)
    with pytest.raises(ValueError, match="pos_label: 'Yes'"):
        classifier(metric=make_scorer(metrics.f1_score, pos_label="Yes")).fit(X, Y)
