"""The kernels against NumPy in float64, finite differences and scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize_scalar
from scipy.special import expit, log_softmax, softmax
from sklearn.linear_model import LogisticRegression, Ridge

from evoens.kernels.descent import BETA1, BETA2, EPSILON
from evoens.kernels.passes import SMOOTH_REACH, exp32
from evoens.kernels.products import ROW_BLOCK, multiply, row_dots
from evoens.members.networks.ridge import fit_output_layer
from evoens.members.networks.training import Trainer
from evoens.targets import of_codes
from evoens.targets.base import Truth
from evoens.targets.classes import SMOOTHED_ROWS
from tests.support.models import encoded_fold, network

SHAPES = [("mlp", (5,)), ("mlp", (4, 3, 2)), ("rbf", (5,))]
SIZES = st.integers(1, 19)


def last_hidden(net, parameters, X):
    """The last hidden layer and the output weights, from the definitions."""
    ends = np.cumsum([len(net.log_gains), *(layer.size for layer in net.layers)])
    log_gains, *flat = np.split(parameters.astype(float), ends[:-1])
    layers = [part.reshape(old.shape) for part, old in zip(flat, net.layers, strict=True)]
    inputs, read = net.inputs, X.astype(float)[:, net.columns]
    ramps = (read[:, inputs.cut_source] - inputs.cut_centre) * inputs.cut_slope
    values = np.hstack([read, np.clip(ramps, -1, 1)])
    if net.radial:
        distances = (values[:, :, None] - layers[0]) * np.exp(log_gains[:, None] + layers[1])
        return np.exp(-np.square(distances).sum(axis=1)), layers[-1]
    values = values * np.exp(log_gains)
    for layer in layers[:-1]:
        sums = values @ layer[:-1] + layer[-1]
        step = np.clip((sums / SMOOTH_REACH + 1) / 2, 0, 1)
        values = sums * (3 * step**2 - 2 * step**3)
    return values, layers[-1]


def outputs(net, parameters, X):
    hidden, last = last_hidden(net, parameters, X)
    return hidden @ last[:-1] + last[-1]


def row_losses(logits, targets, n_classes):
    if not n_classes:
        return np.square(logits - targets)[:, 0] / 2
    if n_classes == 2:
        return (np.logaddexp(0, logits) - targets * logits)[:, 0]
    return -(targets * log_softmax(logits, axis=1)).sum(axis=1)


def finite_differences(loss, point, step=1e-6):
    shifts = np.eye(len(point)) * step
    return np.array([loss(point + each) - loss(point - each) for each in shifts]) / (2 * step)


def data_loss(net, data):
    def loss(parameters):
        logits = outputs(net, parameters, data.X)
        return np.mean(data.weight * row_losses(logits, data.goals, data.target.n_classes))

    return loss


def kernel_gradients(networks, examples, rows):
    """After one full batch at rate zero, Adam's first moment is a multiple of the gradient."""
    whole = [net.with_genes(batch_size=len(rows), l2=0.0) for net in networks]
    trainer = Trainer(whole, np.random.default_rng(0))
    trainer.run(examples, rows, np.zeros(1))
    return trainer.state.first_moment / (1 - BETA1)


def shaken(net, seed=0):
    """Away from the optimum, where gradients would be all but zero."""
    flat = net.flatten()
    return net.unflatten(flat + np.random.default_rng(seed).normal(0, 0.2, len(flat)))


@given(SIZES, SIZES, st.integers(1, 3))
def test_products_match_numpy_and_write_nothing_else(m, k, n_blocks):
    rng = np.random.default_rng(m * k)
    left = rng.standard_normal((m, k), np.float32)
    right = rng.standard_normal((k, n_blocks * ROW_BLOCK), np.float32)
    out = np.full((m + 1, right.shape[1]), 7, np.float32)
    multiply(out, left, right)
    assert_allclose(out[:m], left.astype(float) @ right, atol=1e-4)
    dots = np.full((m + 1, k + 1), 7, np.float32)
    row_dots(dots, out[:m], right)
    assert_allclose(dots[:m, :k], out[:m].astype(float) @ right.T, atol=1e-3)
    assert (out[m] == 7).all() and (dots[m] == 7).all() and (dots[:, k] == 7).all()


def test_exp_matches_numpy():
    points = np.linspace(-29, 29, 301, dtype=np.float32)
    assert_allclose([exp32(x) for x in points], np.exp(points.astype(float)), rtol=3e-6)


@pytest.mark.parametrize("n_classes", [0, 3])
@pytest.mark.parametrize(
    ("family", "widths"), [*SHAPES, ("mlp", (37, 1)), ("rbf", (1,)), ("rbf", (99,))]
)
def test_forward_pass_matches_the_definition_whatever_the_batch(family, widths, n_classes):
    fold = encoded_fold(n_classes, n_rows=131)
    net, X = shaken(network(family, widths, fold, excluded=(2,))), fold.data.X
    assert len(net.inputs.cut_source) and 2 not in net.columns
    found = net.outputs(X, fold.test)
    assert_allclose(found.T, outputs(net, net.flatten(), X), atol=2e-4)
    for size in (1, 2):
        parts = [net.outputs(X, fold.test[at : at + size]) for at in range(0, 131, size)]
        assert_array_equal(np.hstack(parts), found)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize(("family", "widths"), [*SHAPES, ("mlp", (33, 37))])
def test_gradients_match_finite_differences(family, widths, n_classes):
    fold = encoded_fold(n_classes)
    net = shaken(network(family, widths, fold))
    expected = finite_differences(data_loss(net, fold.data), net.flatten().astype(float))
    (found,) = kernel_gradients([net], net.genes.examples(fold.data), fold.train)
    assert_allclose(found, expected, rtol=2e-3, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("family", ["mlp", "rbf"])
@pytest.mark.parametrize("n_frozen", [0, 2])
def test_negative_correlation_gradients(family, n_classes, n_frozen):
    """Each member's loss, less λ times its loss against the team's fixed prediction."""
    fold, strength = encoded_fold(n_classes), 0.6
    data, team = fold.data, [shaken(network(family, (4,), fold), seed) for seed in range(2)]
    frozen = n_frozen * np.random.default_rng(0).standard_normal(data.goals.shape, np.float32)
    mean = sum((outputs(net, net.flatten(), data.X) for net in team), frozen) / (2 + n_frozen)
    consensus = {0: mean, 2: expit(mean), 3: softmax(mean, axis=1)}[n_classes]
    examples = (
        team[0]
        .genes.examples(data)
        ._replace(penalty=data.weight * np.float32(strength), others=frozen, n_others=n_frozen)
    )

    def loss(parameters):
        logits = outputs(team[0], parameters, data.X)
        penalty = np.mean(data.weight * row_losses(logits, consensus, n_classes))
        return data_loss(team[0], data)(parameters) - strength * penalty

    for net, found in zip(team, kernel_gradients(team, examples, fold.train), strict=True):
        expected = finite_differences(loss, net.flatten().astype(float))
        assert_allclose(found, expected, rtol=2e-3, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize("family", ["mlp", "rbf"])
def test_steps_match_a_plain_adamw(family):
    fold, rates = encoded_fold(3), np.array([0.01, 0.03, 0.02, 0.02, 0.01])
    net = shaken(network(family, (3,), fold, batch_size=45, weight_decay=0.3, l2=2.0))
    (pace, decay, l2), point = net.training_factors(), net.flatten().astype(float)
    first = second = 0
    for step, rate in enumerate(rates, 1):
        gradient = finite_differences(data_loss(net, fold.data), point) + l2 * point / 45
        first = BETA1 * first + (1 - BETA1) * gradient
        second = BETA2 * second + (1 - BETA2) * gradient**2
        move = first / (1 - BETA1**step) / (np.sqrt(second / (1 - BETA2**step)) + EPSILON)
        point = point - rate * pace * (move + decay * point)
    trainer = Trainer([net], np.random.default_rng(0))
    trainer.run(net.genes.examples(fold.data), fold.train, rates)
    assert_allclose(trainer.networks[0].flatten(), point, atol=3e-4)


def test_training_reads_only_its_own_rows_targets():
    folds = [encoded_fold(0, n_rows=90) for _ in range(2)]
    folds[1].data.goals[60:] = 1e3
    nets = [network("rbf", (6,), replace(f, train=f.train[:60]), focus=1.0) for f in folds]
    assert_array_equal(nets[0].flatten(), nets[1].flatten())


def test_output_layer_matches_ridge():
    fold = encoded_fold(0, n_rows=300)
    net, data = network("rbf", (19,), fold, ridge=0.3), fold.data
    hidden, _ = last_hidden(net, net.flatten(), data.X)
    ridge = Ridge(0.3).fit(hidden, data.y, data.weight)
    assert_allclose(net.layers[-1][:, 0], [*ridge.coef_, ridge.intercept_], atol=2e-3)


def test_newton_steps_reach_logistic_regression():
    fold = encoded_fold(2, n_rows=300)
    net, data = network("rbf", (7,), fold, ridge=0.5), fold.data
    for _ in range(10):
        net = fit_output_layer(net, net.genes.examples(data), fold, lambda: None)
    hidden, _ = last_hidden(net, net.flatten(), data.X)
    peer = LogisticRegression(alpha=0.5, tol=1e-9, max_iter=999).fit(hidden, data.y, data.weight)
    assert_allclose(net.layers[-1][:, 0], [*peer.coef_[0], *peer.intercept_], atol=5e-3)


@pytest.mark.parametrize("factor", [0.3, 3.0])
def test_temperature_is_near_the_optimum(factor):
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (3, 4000))
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=0)
    targets, logits = np.eye(3)[y], (logits * factor).astype(np.float32)
    best = minimize_scalar(lambda s: row_losses(logits.T * s, targets, 3).mean(), bounds=(0, 9)).x
    truth = Truth(y, np.full(4000, 1 / 4000, np.float32), of_codes(3))
    assert truth.best_scale(logits) == pytest.approx(best, rel=0.05)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_temperature_smooths_the_labels_where_no_row_is_wrong(n_classes):
    y = np.arange(30) % n_classes
    logits = (np.eye(n_classes)[y] * 9).astype(np.float32)
    targets = np.eye(n_classes)[y] * (1 - SMOOTHED_ROWS / 30) + SMOOTHED_ROWS / 30 / n_classes
    best = minimize_scalar(lambda s: row_losses(logits * s, targets, 3).mean(), bounds=(0, 9)).x
    outputs = logits.T if n_classes > 2 else logits.T[1:] - logits.T[:1]
    truth = Truth(y, np.full(30, 1 / 30, np.float32), of_codes(n_classes))
    assert truth.best_scale(outputs) == pytest.approx(best, rel=0.15)


def test_the_scale_of_values_is_the_least_squares_slope():
    outputs, noise = np.random.default_rng(0).standard_normal((2, 1, 4000), np.float32)
    y = (1.3 * outputs + noise)[0]
    slope = np.linalg.lstsq(outputs.T, y)[0][0]
    truth = Truth(y, np.full(4000, 1 / 4000, np.float32), of_codes(0))
    assert truth.best_scale(outputs) == pytest.approx(slope, rel=1e-3)
