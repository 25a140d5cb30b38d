"""Each loss trains towards what scikit-learn says that it is, and intervals cover."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn import metrics
from sklearn.metrics import mean_pinball_loss as pinball

from evoens.storage.onnx_export import export_onnx
from tests.support.deployment import assert_deploys, reloaded, run
from tests.support.models import regressor


def claims(n, seed):
    """Skewed, with a spread that grows with the mean."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-1, 1, (n, 3)), columns=["age", "power", "noise"])
    mean = np.exp(X["age"] + X["power"] ** 2).to_numpy()
    return X, mean, 100 * rng.gamma(2, mean / 2), rng.poisson(mean).astype(float)


X, _, COSTS, COUNTS = claims(3000, 0)
X_NEW, MEAN, NEW_COSTS, NEW_COUNTS = claims(6000, 1)


@pytest.mark.parametrize(
    ("settings", "metric", "options", "counted", "best"),
    [
        (dict(loss="poisson"), metrics.mean_poisson_deviance, {}, True, 1),
        (dict(metric="neg_mean_poisson_deviance"), metrics.mean_poisson_deviance, {}, True, 1),
        (dict(loss="tweedie", power=1.3), metrics.mean_tweedie_deviance, {"power": 1.3}, True, 1),
        (dict(loss="gamma"), metrics.mean_gamma_deviance, {}, False, 100),
        (dict(loss="gamma", members="trees"), metrics.mean_gamma_deviance, {}, False, 100),
        (dict(loss="gamma", members="rbf"), metrics.mean_gamma_deviance, {}, False, 100),
        # Quantiles of the gamma distribution of shape 2 and mean 100.
        (dict(loss="absolute_error"), metrics.mean_absolute_error, {}, False, 83.9),
        (dict(metric="mae"), metrics.mean_absolute_error, {}, False, 83.9),
        (dict(loss="quantile", quantile=0.05), pinball, {"alpha": 0.05}, False, 17.8),
        (dict(loss="quantile", quantile=0.95), pinball, {"alpha": 0.95}, False, 237),
    ],
)
def test_a_loss_comes_near_its_best_and_deploys(settings, metric, options, counted, best, tmp_path):
    model = regressor(**settings).fit(X, COUNTS if counted else COSTS)
    y = NEW_COUNTS if counted else NEW_COSTS
    loss = metric(y, predicted := model.predict(X_NEW), **options)
    assert loss < 1.08 * metric(y, best * MEAN, **options)
    assert abs(model.tradeoffs_["error"].iloc[0]) == approx(loss, rel=0.1)
    if "alpha" in options:
        assert np.mean(y < predicted) == approx(options["alpha"], abs=0.02)
    if settings.get("members") != "trees":
        for point in (model, model.select(model.tradeoffs_["n_parameters"].idxmin())):
            assert_deploys(point, X_NEW[:100], tmp_path)


@pytest.mark.parametrize(
    ("settings", "y", "message"),
    [
        (dict(loss="gamma"), COUNTS, "gamma"),
        (dict(loss="poisson"), COUNTS - 1, "poisson"),
        (dict(loss="quantile"), COSTS, "quantile"),
        (dict(loss="huber"), COSTS, "huber"),
    ],
)
def test_a_loss_that_does_not_fit_is_named(settings, y, message):
    with pytest.raises(ValueError, match=f"(?i){message}"):
        regressor(**settings).fit(X, y)


@cache
def priced():
    return regressor(cv=4).fit(X, COSTS)


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_intervals_cover_in_each_quarter_at_every_point(coverage):
    for id in priced().tradeoffs_.index:
        point = priced().select(id)
        lower, upper = point.predict_interval(X_NEW, coverage).T
        within = pd.Series((lower <= NEW_COSTS) & (upper >= NEW_COSTS))
        assert within.mean() == approx(coverage, abs=0.025)
        quarters = pd.qcut(point.predict(X_NEW), 4, labels=False)
        assert within.groupby(quarters).mean().to_numpy() == approx(coverage, abs=0.07)


def test_intervals_deploy(tmp_path):
    expected = priced().predict_interval(X_NEW[:200], 0.8)
    again = reloaded(priced(), tmp_path)
    assert np.array_equal(again.predict_interval(X_NEW[:200], 0.8), expected)
    export_onnx(again, tmp_path / "model.onnx", interval=0.8)
    assert np.column_stack(run(tmp_path / "model.onnx", X_NEW[:200])[1:]) == approx(
        expected, abs=0.5
    )


@pytest.mark.parametrize("coverage", [0, 1, 90])
def test_a_coverage_is_a_share(coverage):
    with pytest.raises(ValueError, match="coverage"):
        priced().predict_interval(X_NEW, coverage)


def test_a_student_too_small_for_its_teacher_still_keeps_its_quantile():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(9000, 30))
    y = np.sin(2 * X).sum(axis=1) + rng.normal(0, 0.3, len(X))
    model = regressor(loss="quantile", quantile=0.9, n_generations=3, population_size=6)
    small = model.fit(X[:3000], y[:3000]).select(where="n_parameters <= 300")
    lower, upper = small.predict_interval(X[3000:]).T
    assert np.mean(y[3000:] < small.predict(X[3000:])) == approx(0.9, abs=0.03)
    assert np.mean((lower <= y[3000:]) & (y[3000:] <= upper)) == approx(0.9, abs=0.03)
