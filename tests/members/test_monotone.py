"""Monotonic constraints hold by construction, also against the data and far outside it."""

import numpy as np
import pandas as pd
import pytest

from tests.support.deployment import assert_deploys
from tests.support.models import classifier, regressor

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(1200, 3)), columns=["debt", "pay", "age"])
X["town"] = RNG.choice(["Ayr", "Bath"], len(X))
RISK = X["debt"] + 1.5 * np.sin(3 * X["debt"]) - X["pay"] * X["age"] - X["pay"] + X["age"] ** 2
DIRECTIONS = {"debt": 1, "pay": -1}
GRID = np.r_[-1e6, -30, np.linspace(-4, 4, 60), 30, 1e6]


@pytest.mark.parametrize(
    ("make", "y", "settings"),
    [
        (classifier, RISK > 1, {}),
        (regressor, RISK, {}),
        (regressor, np.exp(RISK / 4), {"loss": "gamma", "members": ["mlp", "trees"]}),
    ],
)
def test_every_point_of_both_fronts_is_monotone(make, y, settings, tmp_path):
    model = make(monotonic_cst=DIRECTIONS, n_generations=3, **settings).fit(X, y)
    assert model.score(X, y) > 0.3
    rows = X[:12].assign(age=3 * X["age"])
    for id in [*model.tradeoffs_.index, *model.front_.index]:
        point = model.select(id)
        for name, sign in DIRECTIONS.items():
            swept = rows.loc[rows.index.repeat(len(GRID))].assign(**{name: np.tile(GRID, 12)})
            values = (
                point.predict_proba(swept)[:, 1] if make is classifier else point.predict(swept)
            )
            assert (sign * np.diff(values.reshape(12, -1)) >= -1e-5 * np.abs(values).max()).all()
    if not settings:
        assert_deploys(model, X[:100], tmp_path)


@pytest.mark.parametrize(
    ("directions", "y", "message"),
    [
        ({"dept": 1}, RISK > 1, "debt"),
        ({"town": 1}, RISK > 1, "town"),
        ({"debt": 2}, RISK > 1, "1"),
        (DIRECTIONS, np.digitize(RISK, [0, 2]), "two classes"),
    ],
)
def test_what_cannot_be_monotone_is_refused(directions, y, message):
    with pytest.raises(ValueError, match=message):
        classifier(monotonic_cst=directions).fit(X, y)
