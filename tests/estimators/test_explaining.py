"""Importances and contributions, against closed forms and exact Shapley values."""

import io
from functools import cache
from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from tests.support.commands import succeeds
from tests.support.deployment import reloaded
from tests.support.models import classifier, regressor

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(1500, 4)), columns=["pay", "debt", "age", "noise"])
X["town"], X["same"] = RNG.choice(["Ayr", "Bath", "Cork"], len(X)), 1.0
Y = 3 * X["pay"] + X["debt"] * (1 + X["age"] * (X["town"] == "Ayr")) + RNG.normal(0, 0.2, len(X))
ROWS = X[:6].set_axis(list("abcdef"))


@cache
def fitted(n_classes=0, **settings):
    y = np.digitize(Y, np.linspace(-3, 3, n_classes + 1)[1:-1]) if n_classes else Y
    return (classifier if n_classes else regressor)(**settings).fit(X, y)


def exact_shapley(shapley, row):
    count = len(shapley.encoder.needed)

    @cache
    def worth(known):
        mixed = np.where(np.isin(shapley._group, known), row, shapley.background)
        shapley.encoder.derive(mixed)
        return shapley.values(mixed)[-1].mean()

    return [
        sum(
            (worth(tuple(sorted((*known, own)))) - worth(known)) / comb(count - 1, size) / count
            for size in range(count)
            for known in combinations(set(range(count)) - {own}, size)
        )
        for own in range(count)
    ]


@pytest.mark.parametrize("n_classes", [0, 2])
def test_contributions_agree_with_exact_shapley_values(n_classes):
    model = fitted(n_classes)
    shapley = model._shapley()
    exact = np.array([exact_shapley(shapley, row) for row in model._encode(ROWS, shapley.encoder)])
    found = model.explain(ROWS).to_numpy()[:, shapley.encoder.needed]
    assert found == approx(exact, abs=0.03 * np.abs(exact).max())


def test_a_linear_effect_is_credited_in_the_targets_units():
    contributions = fitted().explain(X[:200])
    assert np.polyfit(X["pay"][:200], contributions["pay"], 1)[0] == approx(3, rel=0.05)
    assert contributions["base_value"].to_numpy() == approx(Y.mean(), abs=0.4)
    assert contributions["noise"].abs().mean() < 0.05 and not contributions["same"].any()


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_a_row_sums_to_its_prediction_at_every_point(n_classes, tmp_path):
    model = reloaded(fitted(n_classes), tmp_path)
    for id in [*model.tradeoffs_.index, *model.front_.index]:
        point = reloaded(model.select(id), tmp_path) if id == model.pick_ else model.select(id)
        contributions = point.explain(ROWS)
        assert list(contributions) == [*X, "base_value"] and contributions.index.equals(ROWS.index)
        if n_classes:
            chances = point.predict_proba(ROWS)
            expected = chances[:, 1] if n_classes == 2 else chances.max(axis=1)
            assert 1 / (1 + np.exp(-contributions.sum(axis=1).to_numpy())) == approx(
                expected, abs=1e-3
            )
        else:
            assert contributions.sum(axis=1).to_numpy() == approx(point.predict(ROWS), abs=1e-3)
        assert point.feature_importances_.argmax() == 0


def test_the_other_class_has_the_opposite_reasons():
    first, second = (fitted(2).explain(ROWS, label).to_numpy() for label in (0, 1))
    assert first == approx(-second, abs=1e-4)
    with pytest.raises(ValueError, match="class"):
        fitted(2).explain(ROWS, "maybe")


def test_importances_follow_the_rise_in_loss_on_new_rows():
    rises = np.array([2 * 9, 2 * 4 / 3, 2 / 3, 0, 4 / 9, 0])  # of the true function's squared error
    assert fitted().feature_importances_ == approx(rises / rises.sum(), abs=0.06)


def test_memorised_noise_has_no_importance():
    y = X["pay"] + np.random.default_rng(1).normal(0, 2, len(X))
    assert regressor().fit(X, y).feature_importances_[0] > 0.9


def test_a_reweighted_model_has_importances_too():
    model = fitted().with_weights(np.ones(len(fitted().population_)))
    assert model.feature_importances_[0] > 0.6 and model.feature_importances_.sum() == approx(1)


def test_the_command_line_gives_reasons_and_intervals(tmp_path):
    fitted().save(path := tmp_path / "model.evoens")
    ROWS.to_csv(table := tmp_path / "new.csv", index=False)
    printed = succeeds("predict", path, table, "--reasons", 2, "--interval", 0.8).out
    result, effects = pd.read_csv(io.StringIO(printed)), fitted().explain(ROWS)[list(X)]
    assert result["reason_1"].tolist() == effects.abs().idxmax(axis=1).tolist()
    assert result["effect_2"].abs().to_numpy() == approx(np.sort(effects.abs())[:, -2], abs=1e-3)
    bounds = fitted().predict_interval(ROWS, 0.8)
    assert result[["lower", "upper"]].to_numpy() == approx(bounds, abs=1e-3)
