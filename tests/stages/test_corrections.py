from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from pytest import approx
from scipy.optimize import approx_fprime, minimize
from scipy.spatial.distance import cdist
from sklearn.linear_model import LinearRegression
from sklearn.metrics import log_loss, root_mean_squared_error

from evoens import load, report
from evoens.ensemble.linear import LinearFit
from evoens.inputs.dataset import Fold
from evoens.kernels.shepard import leave_one_out
from evoens.selection import RandomSearch
from evoens.stages.corrections.correction import CorrectionGenes
from evoens.stages.corrections.fitting import _centres, fit_correction
from evoens.stages.corrections.stage import CORRECTION
from evoens.stages.corrections.weighing import choose_corrections
from evoens.targets import of_codes
from evoens.targets.base import Truth
from tests.support.models import (
    assert_same_run,
    classifier,
    encoded_fold,
    network,
    regressor,
    villages,
)

CLASSES = st.sampled_from([0, 2, 3])


def correction_on(fold, axes="columns", power=2, steps=0, n_centres=30, least_rows=1):
    fold.data.least_rows = least_rows
    donor = network("mlp", (6,), fold)
    genes = CorrectionGenes(axes, 5, power, 0.7, steps, n_centres, 64, 0.5)
    return fit_correction(genes, donor, [donor], fold, {}, np.random.default_rng(0), lambda: None)


def closeness(points, centres, power):
    return (1 + cdist(points.T, centres.T, "sqeuclidean")) ** -power


@given(CLASSES, st.sampled_from(["columns", "hidden"]), st.integers(2, 4), st.integers(1, 700))
def test_outputs_are_shepards_weighted_mean(n_classes, axes, power, n_centres):
    fitted = correction_on(encoded_fold(n_classes, 700), axes, power, 3, n_centres)
    fold = encoded_fold(0, seed=1)
    X = fold.data.X
    points = fitted.lens.inputs.values(X) @ fitted.lens.matrix[:-1] + fitted.lens.matrix[-1]
    near = np.maximum(closeness(points.T, fitted.centres, power), 1e-6**power)
    masses = np.abs(fitted.residuals) if n_classes else fitted.weights[None]
    expected = fitted.residuals @ near.T / (masses @ near.T + fitted.floor)
    assert fitted.outputs(X, fold.test) == approx(expected, abs=1e-4)
    assert np.array_equal(fitted.outputs(X, fold.test[7:8]), fitted.outputs(X, fold.test)[:, 7:8])


@given(CLASSES, st.integers(2, 4), st.floats(0.1, 1.5))
def test_the_slopes_agree_with_finite_differences(n_classes, power, strength):
    fitted = replace(correction_on(encoded_fold(n_classes), power=power), floor=0.1**power)
    left_out, residuals = np.arange(0, 30, 2), fitted.residuals.astype(float)
    masses = fitted.votes[len(residuals) :]

    def sums(logs):
        centres = fitted.centres * np.exp(logs[:-1, None])
        near = closeness(centres, centres, power) * (1 - np.eye(30))
        outputs = residuals @ near / (masses @ near + fitted.floor * np.exp(logs[-1]))
        return np.array([outputs * residuals, outputs**2 * masses])[..., left_out].sum((1, 2))

    slopes = np.zeros(5)
    assert leave_one_out(slopes, left_out, strength, fitted.basis) == approx(sums(0 * slopes), 1e-3)
    expected = approx_fprime(np.zeros(5), lambda logs: sums(logs) @ [1, -strength / 2], 1e-6)
    assert slopes == approx(expected, abs=1e-3 * np.abs(expected).max())


@pytest.mark.parametrize("axes", ["columns", "hidden"])
def test_a_twin_reads_no_target_of_its_test_fold(axes):
    data = encoded_fold(0).data
    train, test = np.arange(30, dtype=np.int32), np.arange(30, 45, dtype=np.int32)
    other = replace(data, y=np.r_[data.y[:30], -data.y[30:]])
    first, second = (
        correction_on(Fold(each, train, test), axes, steps=5) for each in (data, other)
    )
    assert np.array_equal(first.outputs(data.X, test), second.outputs(data.X, test))


def test_the_sampled_centres_of_classes_carry_the_same_vote_on_average():
    rng = np.random.default_rng(0)
    residuals = np.where(np.arange(200) < 20, 0.9, -0.1)[None].astype(np.float32)
    votes = [_centres(residuals, 30, True, rng)[1] for _ in range(3000)]
    assert np.mean([vote.sum() for vote in votes]) == approx(0, abs=0.5)
    assert np.mean([np.abs(vote).sum() for vote in votes]) == approx(36, rel=0.02)


def test_arrays_that_do_not_fit_are_refused():
    fitted = correction_on(encoded_fold(0))
    for name in ("centres", "residuals", "weights"):
        with pytest.raises(ValueError, match="do not fit"):
            replace(fitted, **{name: getattr(fitted, name)[..., :-1]})
    with pytest.raises(ValueError, match="does not fit"):
        replace(fitted.lens, matrix=fitted.lens.matrix[:-1])
    with pytest.raises(ValueError, match="reads more than"):
        fitted.outputs(np.zeros((1, 2), np.float32), np.zeros(1, np.int32))


def outputs_and_truth(n_classes, weights, seed, n_rows=500):
    rng = np.random.default_rng(seed)
    stack = rng.standard_normal((len(weights), n_classes if n_classes > 2 else 1, n_rows), "f")
    outputs = np.tensordot(weights, stack, 1)
    y = (outputs[0] + rng.normal(size=n_rows)).astype(np.float32)
    if n_classes:
        y = rng.multinomial(1, of_codes(n_classes).predictions(outputs)).argmax(axis=1)
    shares = rng.uniform(0.5, 1.5, n_rows).astype(np.float32)
    return stack, Truth(y, shares / shares.sum(), of_codes(n_classes))


@given(CLASSES, st.integers(0, 99))
def test_the_linear_fit_agrees_with_scikit_learn_and_scipy(n_classes, seed):
    stack, truth = outputs_and_truth(n_classes, [1.5, -0.5, 0.4], seed)
    start = np.array([1.0, 0, 0])
    found = LinearFit(stack, truth, start, 1e-3).solve(start)[0]

    def loss(weights):
        chances = of_codes(n_classes).predictions(np.tensordot(weights, stack, 1))
        return -truth.weight @ np.log(chances[np.arange(500), truth.y])

    if n_classes:
        expected = minimize(loss, start, bounds=[(0, None)] * 3).x
    else:
        regression = LinearRegression(positive=True, fit_intercept=False)
        expected = regression.fit(stack[:, 0].T, truth.y, truth.weight).coef_
    assert found == approx(expected, abs=0.08) and found[1] == 0


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_only_corrections_that_help_are_kept_the_best_first(n_classes):
    stack, truth = outputs_and_truth(n_classes, [1, 0.4, -0.5, 0, 0.8, 0.15], 0, n_rows=4000)
    chosen, weights = choose_corrections(stack[0], stack[1:], truth)
    assert chosen == [3, 0] and weights == approx([1, 0.8, 0.4], abs=0.15)
    assert choose_corrections(stack[0], [stack[2], 0 * stack[2]], truth)[0] == []


@cache
def corrected(n_classes):
    return (classifier if n_classes else regressor)(n_generations=2).fit(*villages(4000, n_classes))


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_corrections_lower_the_loss_on_new_rows(n_classes):
    model, (X, y) = corrected(n_classes), villages(1000, n_classes, seed=1)
    plain = model.select(where="n_corrections <= 0")

    def loss(fitted):
        if n_classes:
            return log_loss(y, fitted.predict_proba(X))
        return root_mean_squared_error(y, fitted.predict(X))

    assert loss(model) < 0.9 * loss(plain)
    assert model.history_["made_correction"].tolist() == [0, 2, 1]
    assert CORRECTION not in set(model.trace_["family"])
    pick = model.tradeoffs_.loc[model.pick_]
    assert pick["n_parameters"] > model.members_of()["n_parameters"].sum()
    assert pick["error"] <= model.history_["ensemble_error"].iloc[-1] * 1.01


def test_the_operator_plot_counts_the_corrections_that_were_kept():
    model = corrected(2)
    texts = [text.get_text() for text in report.plot_operators(model, ax=Figure().subplots()).texts]
    n_kept = model.history_["survived_correction"].sum()
    assert n_kept and f"correction: {n_kept} of 3" in texts


def test_a_corrected_run_resumes_exactly_from_a_file_on_any_number_of_threads(tmp_path):
    X, y = villages(4000, 3)
    classifier(n_generations=2).fit(X, y).save(tmp_path / "model")
    resumed = load(tmp_path / "model")
    assert resumed.ensemble_.corrections
    resumed.set_params(warm_start=True, n_generations=3, n_jobs=2).fit(X, y)
    assert_same_run(resumed, classifier(n_generations=3).fit(X, y), X)


class Plain(RandomSearch):
    corrects = False


@pytest.mark.parametrize(
    "settings",
    [
        dict(members="mlp"),
        dict(algorithm=Plain()),
        dict(combiner="stacking"),
        dict(cv=None),
        dict(cv=[(np.arange(150), np.arange(100, 200))]),
    ],
)
def test_these_settings_breed_no_corrections(settings):
    model = regressor(**settings).fit(*villages(200))
    assert "made_correction" not in model.history_
    assert not model.explored_["n_corrections"].any()


@pytest.mark.parametrize(
    "settings",
    [dict(objectives=("error", "n_features")), dict(algorithm="random"), dict(algorithm="mrncl")],
    ids=str,
)
def test_any_scheme_and_objectives_get_corrections(settings):
    assert regressor(**settings).fit(*villages()).ensemble_.corrections


def test_a_correction_counts_towards_the_constraints():
    model = regressor(constraints="n_parameters <= 900").fit(*villages())
    assert model.history_["survived_correction"].any() and not model.ensemble_.corrections


def test_light_rows_count_little():
    X, y = villages(8000)
    wrong = np.arange(8000) % 2 == 0
    model = regressor().fit(X, y + 5 * wrong, sample_weight=np.where(wrong, 1e-6, 1))
    X_new, y_new = villages(500, seed=1)
    assert model.ensemble_.corrections
    assert abs(np.mean(model.predict(X_new) - y_new)) < 0.1
