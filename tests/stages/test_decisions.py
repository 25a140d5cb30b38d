"""Decision rules are evolved from the objectives, and leave probabilities alone."""

import io
from functools import cache

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import expit
from sklearn.metrics import recall_score

from evoens.objectives import Objective
from evoens.report.findings import findings
from tests.support.commands import succeeds
from tests.support.deployment import assert_deploys, reloaded
from tests.support.models import classifier, people


def flights(n, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"wind": rng.normal(size=n), "distance": np.exp(rng.normal(6.3, 0.8, n))})
    chance = expit(1.2 * X["wind"].to_numpy() - 1.4)
    return X, (rng.random(n) < chance).astype(int), chance


X, Y, _ = flights(6000, 0)
X_NEW, Y_NEW, CHANCE = flights(40_000, 1)


def earned(alerts, late, distance):
    return np.mean(alerts * (late * distance / 2 - 100))


def profit(c):
    return earned(c.y_pred, c.y_true, c.context["distance"].to_numpy())


@cache
def alerting():
    metric = Objective(profit, maximize=True)
    settings = dict(objectives=("error", "recall"), constraints="alert_rate <= 0.2")
    return classifier(metric=metric, n_generations=2, **settings).fit(X, Y, context=X[["distance"]])


def test_a_rule_that_depends_on_a_column_is_found_from_the_objective_alone(tmp_path):
    model, distance = alerting(), X_NEW["distance"].to_numpy()
    stakes, alerts = CHANCE * distance, model.predict(X_NEW)
    by_hand = earned(stakes > np.quantile(stakes, 0.8), Y_NEW, distance)
    assert earned(alerts, Y_NEW, distance) > 0.93 * by_hand and 0.17 < alerts.mean() <= 0.205
    pick = model.tradeoffs_.loc[model.pick_]
    assert pick["profit"] == approx(by_hand, rel=0.15) and "distance" in pick["varies_with"]
    probabilities = model.predict_proba(X_NEW)[:, 1]
    assert np.abs(probabilities - CHANCE).mean() < 0.03  # 0.01 to 0.026 over seeds
    assert np.array_equal(probabilities, model.select(threshold=0.5).predict_proba(X_NEW)[:, 1])
    assert np.mean((probabilities > model.thresholds(X_NEW)) != alerts) < 1e-3
    assert_deploys(model, X_NEW[:1000], tmp_path)


@pytest.mark.parametrize("rate", [0.02, 0.05, 0.1])
def test_any_operating_point_can_be_had_without_the_data(rate, tmp_path):
    point = reloaded(alerting(), tmp_path).select(where=f"alert_rate <= {rate}", by="recall")
    alerts = point.predict(X_NEW)
    assert 0.6 * rate < alerts.mean() < 1.25 * rate
    assert recall_score(Y_NEW, alerts) == approx(point.tradeoffs_["recall"].iloc[0], abs=0.03)


def test_a_threshold_can_be_set_in_python_and_on_the_command_line(tmp_path):
    point, rows = alerting().select(threshold=0.3), X_NEW[:500]
    assert np.array_equal(point.predict(rows), alerting().predict_proba(rows)[:, 1] > 0.3)
    alerting().save(path := tmp_path / "model.evoens")
    rows.to_csv(tmp_path / "new.csv", index=False)
    printed = succeeds("predict", path, tmp_path / "new.csv", "--threshold", 0.3, "--proba").out
    assert np.array_equal(pd.read_csv(io.StringIO(printed))["prediction"], point.predict(rows))
    with pytest.raises(ValueError, match="between 0 and 1"):
        alerting().select(threshold=30)


def test_a_constraint_holds_on_new_rows_and_lands_near_its_bound():
    recalls = [
        recall_score(Y_NEW, model.fit(*flights(2000, seed)[:2]).predict(X_NEW))
        for seed in range(2, 8)
        for model in [classifier(constraints="recall >= 0.8", n_generations=0)]
    ]
    assert np.sum(np.array(recalls) >= 0.8) >= 5 and np.median(recalls) < 0.85


def test_too_few_rows_for_a_bound_are_reported():
    X, y, context = people(150)
    with pytest.warns(UserWarning, match="too few to assure 'parity_gap <= 0.02'"):
        classifier(constraints="parity_gap <= 0.02").fit(X, y, context=context)


def test_a_gap_over_amounts_names_the_column():
    with pytest.raises(ValueError, match="distance"):
        classifier(objectives=("error", "parity_gap")).fit(X, Y, context=X[["distance"]])


@pytest.mark.parametrize(("gap", "varies"), [(0.9, False), (0.08, True)])
def test_thresholds_differ_by_group_only_where_needed_and_the_summary_says_so(gap, varies):
    X, y, context = people(3000)
    model = classifier(constraints=["recall >= 0.9", f"parity_gap <= {gap}"])
    model.fit(X, y, context=context)
    assert (np.ptp(model.thresholds(X)) > 0) == varies
    assert (
        any("varies with sex, as inferred" in f.text for f in findings(model, None, "")) == varies
    )
    assert model.history_["ensemble_hypervolume"].min() > 0


def test_the_summary_names_monotone_columns():
    model = classifier(monotonic_cst={"pay": 1, "age": -1}, n_generations=0).fit(*people()[:2])
    assert [f.text for f in findings(model, None, "") if f.topic == "Monotone"] == [
        "The probability of yes never falls as pay rises.",
        "The probability of yes never rises as age rises.",
    ]
