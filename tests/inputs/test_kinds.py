"""Each kind of column carries its signal, from a frame, through a file and into ONNX."""

import io
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.preprocessing import OneHotEncoder

from evoens import load
from evoens.inputs.crossfitting import fit_crosses
from evoens.inputs.dataset import Dataset
from evoens.storage.onnx_export import export_onnx
from evoens.targets.values import SquaredError
from tests.support.commands import succeeds
from tests.support.deployment import assert_deploys, reloaded
from tests.support.models import assert_same_run, regressor

LEVELS = np.random.default_rng(0).normal(size=600)
GOOD, BAD = ["great", "lovely", "superb"], ["awful", "late", "rude"]
FILLERS = [f"word{letter}{other}" for letter in "abcdef" for other in "abcdef"]


def many_categories(rng, n):
    shop = rng.integers(600, size=2 * n)
    return {"shop": [f"s{each}" for each in shop]}, LEVELS[shop]


def postcodes(rng, n):
    place = rng.integers(300, size=n)
    return {"postcode": 10_000 + 37 * place}, LEVELS[place]


def crossed_categories(rng, n):
    first, second = rng.integers(20, size=(2, n))
    columns = {"a": [f"a{each}" for each in first], "b": [f"b{each}" for each in second]}
    return columns, LEVELS[20 * first + second]


def many_crosses(rng, n):
    """Each pair of five columns has its own effects, which is more than there are slots for."""
    codes = rng.integers(13, size=(5, 2 * n))
    pairs = enumerate(combinations(codes, 2))
    signal = sum(LEVELS[13 * first + second + 40 * turn] for turn, (first, second) in pairs)
    return {
        name: [f"{name}{c}" for c in own] for name, own in zip("abcde", codes, strict=True)
    }, signal


def close_numbers(rng, n):
    """Only a small difference of large numbers matters."""
    income = np.exp(rng.normal(8, 1.5, n)).round(2)
    costs = (income + (gap := rng.normal(size=n))).round(2)
    return {"income": income, "costs": costs}, np.tanh(2 * gap)


def dates(rng, n):
    ordered = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(1500, size=n), "D")
    wait = rng.integers(10, size=n)
    columns = {"ordered": ordered, "shipped": ordered + pd.to_timedelta(wait, "D")}
    return columns, wait / 3 + (ordered.day_of_week > 4)


def units(rng, n):
    mileage = rng.uniform(10, 30, n).round(1)
    return {"mileage": [f"{each} kmpl" for each in mileage]}, mileage / 6


def free_text(rng, n):
    happy = rng.random(n) < 0.5
    words = [[*rng.choice(FILLERS, 6), rng.choice(GOOD if each else BAD)] for each in happy]
    return {"review": [" ".join(rng.permutation(each)) for each in words]}, 2.0 * happy


def table(kind, seed):
    rng = np.random.default_rng(seed)
    columns, signal = kind(rng, 3000)
    X = pd.DataFrame(columns).assign(noise=rng.normal(size=len(signal)).round(3))
    return X, (np.asarray(signal) + rng.normal(0, 0.1, len(X))).round(3)


@pytest.mark.parametrize(
    "kind", [many_categories, postcodes, crossed_categories, close_numbers, dates, units, free_text]
)
def test_the_signal_is_found_and_deploys(kind, tmp_path):
    model, (X, y) = regressor(n_generations=3, cv=4).fit(*table(kind, 0)), table(kind, 1)
    assert r2_score(y, model.predict(X)) > 0.8
    if kind is free_text:
        with pytest.raises(ValueError, match="review"):
            export_onnx(model, tmp_path / "model.onnx")
        assert np.array_equal(reloaded(model, tmp_path).predict(X), model.predict(X))
    else:
        small, rows = model.select(where="n_parameters <= 3000"), X[:300]
        assert r2_score(y, small.predict(X)) > 0.7
        if kind is units:  # ONNX takes the number alone
            rows = rows.assign(mileage=rows["mileage"].str.removesuffix(" kmpl").astype(float))
        for point in (model, small):
            assert_deploys(point, rows, tmp_path)
    model.save(tmp_path / "whole.evoens")
    X[:200].to_csv(tmp_path / "new.csv", index=False)
    printed = succeeds("predict", tmp_path / "whole.evoens", tmp_path / "new.csv").out
    assert pd.read_csv(io.StringIO(printed))["prediction"].to_numpy() == approx(
        model.predict(X[:200]), abs=1e-4
    )


def test_a_formula_reads_in_the_users_own_names_and_needs_its_operator():
    X, y = table(close_numbers, 0)
    inputs = regressor().fit(X, y).inputs_of()
    assert any("income" in each and "costs" in each for each in inputs)
    plain = regressor(mutations=["training_genes"]).fit(X, y)
    assert set(plain.inputs_of()) <= set(X) and plain.score(*table(close_numbers, 1)) < 0.6


@pytest.mark.parametrize("kind", [close_numbers, postcodes, many_crosses])
def test_a_run_with_constructed_inputs_resumes_exactly(kind, tmp_path):
    X, y = table(kind, 0)
    regressor().fit(X, y).save(tmp_path / "model")
    resumed = load(tmp_path / "model").set_params(warm_start=True, n_generations=4, n_jobs=2)
    assert resumed._state.constructions
    assert_same_run(resumed.fit(X, y), regressor(n_generations=4).fit(X, y), X[:100])


def test_categories_without_signal_flatter_no_score():
    X, _ = table(many_categories, 0)
    y = np.random.default_rng(1).normal(size=len(X))
    assert regressor(n_generations=2).fit(X, y).tradeoffs_["error"].min() > 0.985 * y.std()


def test_many_crosses_join_in_one_score_that_deploys(tmp_path):
    model, (X, y) = regressor().fit(*table(many_crosses, 0)), table(many_crosses, 1)
    assert "score by crosses of a, b, c, d, e" in model.inputs_of()
    assert model.score(X, y) > 0.85
    assert_deploys(model, X[:300], tmp_path)


def coded_rows(n_rows):
    X, y = table(many_crosses, 0)
    X, y = X[:n_rows], y[:n_rows]
    encoder = regressor(n_generations=0).fit(X, y)._state.encoder
    data = Dataset(
        encoder.transform(X),
        y.astype(np.float32),
        SquaredError(),
        np.ones(n_rows, np.float32),
        encoder.source,
        lots=np.arange(n_rows),
    )
    codes = [at for at in np.flatnonzero(encoder.hidden).tolist() if encoder.source[at] < 3]
    return data, [(codes[0],), tuple(codes[:2]), tuple(codes[1:])]


def test_the_score_over_crosses_is_a_ridge_regression_on_keys_of_five_rows_or_more():
    data, crosses = coded_rows(1500)
    fitted = fit_crosses(crosses, data, {0: np.arange(1000)})
    keys = np.array([[str(row) for row in data.X[:, each]] for each in map(list, crosses)]).T
    hot = OneHotEncoder(handle_unknown="ignore").fit(keys[:1000]).transform(keys).toarray()
    hot = hot[:, (common := hot[:1000].sum(axis=0) >= 5)] / 3**0.5
    assert not common.all() and sum(len(each.keys) for each in fitted.block.parts) == common.sum()
    oracle = Ridge(0.3, fit_intercept=False).fit(hot[:1000], data.y[:1000] - data.y[:1000].mean())
    written = np.c_[data.X, np.zeros(1500, np.float32)]
    fitted.block.write(written, data.X.shape[1], None)
    assert np.corrcoef(written[:, -1], oracle.predict(hot))[0, 1] > 0.9999
    assert written[1000:, -1] == approx(fitted.values[1000:, 0], abs=1e-5)


def test_no_row_s_score_over_crosses_follows_its_own_target():
    data, crosses = coded_rows(1500)
    before = fit_crosses(crosses, data, {0: np.arange(1000)}).values[:, 0]
    data.goals[:1000:7] = np.roll(data.goals[:1000:7], 1)  # within one inner fold
    data.goals[1000:] = 9
    after = fit_crosses(crosses, data, {0: np.arange(1000)}).values[:, 0]
    assert np.corrcoef(before[:1000:7], after[:1000:7])[0, 1] == approx(1, abs=1e-6)
    assert np.corrcoef(before[1:1000:7], after[1:1000:7])[0, 1] < 0.99
