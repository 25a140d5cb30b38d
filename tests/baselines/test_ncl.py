"""Negative correlation in its three forms, against the algebra."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime

from evoens import NCLRegressor, RNCLRegressor, SemiNCLRegressor
from evoens.baselines.rncl import effective_parameters, updated_alphas, weight_jacobian
from evoens.baselines.semi_ncl import Quadratic
from evoens.data.synthetic import sinc
from evoens.inputs.dataset import Dataset, Fold
from evoens.kernels.descent import Examples, _loss_slope
from evoens.members.networks.genes import Genes
from evoens.members.networks.mlp import MLP
from evoens.members.networks.rbf import RBF
from evoens.targets import of_codes

seeds = st.integers(0, 2**31)


def summed_loss(f, y, penalty):
    return ((f - y) ** 2 / 2 - penalty * (f - f.mean()) ** 2 / 2).sum()


def regression_rows(rng, n_rows, n_labelled):
    X, y = rng.standard_normal((n_rows, 2), np.float32), rng.standard_normal(n_rows, np.float32)
    return Dataset(X, y, of_codes(0), np.float32(np.arange(n_rows) < n_labelled), np.arange(2))


@given(seeds, st.floats(0, 1))
def test_the_trainers_slope_is_the_gradient_of_the_summed_loss(seed, penalty):
    f, one = np.random.default_rng(seed).normal(size=4), np.ones((1, 1), np.float32)
    examples = Examples(one, one, 0, one[0], one[0] * np.float32(penalty), one[:0], 0)
    slope, own, team = one.copy(), one * np.float32(f[0]), one * np.float32(f.mean())
    _loss_slope.py_func(slope, own, team, np.zeros(1, np.int32), examples)
    expected = approx_fprime(f, summed_loss, 1e-7, 1.0, penalty)[0]
    assert slope.item() == pytest.approx(expected, abs=1e-5)


def test_one_is_the_ensembles_loss_and_the_bound():
    f = np.array([-1.0, 0.5, 2.0])
    assert summed_loss(f, 0.2, 1) == pytest.approx(3 * (f.mean() - 0.2) ** 2 / 2)
    assert summed_loss(1e6 * (f - f.mean()), 0.2, 1.01) < -1e9  # though 1.01 < M / (M - 1)
    for penalty in (1.01, -0.1, np.nan):
        with pytest.raises(ValueError, match="0 to 1"):
            NCLRegressor(penalty=penalty).fit(*sinc(20))


def test_the_penalty_spreads_members_and_zero_leaves_them_independent():
    X, y = sinc(200)
    each = [NCLRegressor(4, penalty=p).fit(X, y).member_predictions(X) for p in (0, 1)]
    assert each[1].var(axis=0).mean() > 3 * each[0].var(axis=0).mean()
    fewer = NCLRegressor(2, penalty=0, n_jobs=1).fit(X, y)
    np.testing.assert_array_equal(fewer.member_predictions(X), each[0][:2])


def test_the_jacobian_matches_finite_differences():
    rng = np.random.default_rng(0)
    data, rows = regression_rows(rng, 9, 9), np.arange(9, dtype=np.int32)
    network = MLP.initialise(Genes(widths=(3, 2)), Fold.whole(data), rng)
    start, directions = network.flatten(), rng.normal(size=(1, 9))
    moves = 0.01 * np.eye(len(start))[2:]  # the first two are the input gains
    above, below = (
        np.array([network.unflatten(start + sign * m).outputs(data.X, rows)[0] for m in moves])
        for sign in (1, -1)
    )
    found = weight_jacobian(network, data.X, rows, directions)
    np.testing.assert_allclose(found, (above - below) / 0.02 * directions, atol=2e-3)


@given(seeds, st.integers(2, 12))
def test_effective_parameters_in_both_forms(seed, n_rows):
    rng = np.random.default_rng(seed)
    jacobian, alphas = rng.normal(size=(2, 3, n_rows)), rng.uniform(0.1, 5, 2)
    J, A = jacobian.reshape(6, -1), np.diag(alphas.repeat(3))
    expected = 3 - alphas * np.linalg.inv(J @ J.T + A).diagonal().reshape(2, 3).sum(axis=1)
    np.testing.assert_allclose(effective_parameters(jacobian, alphas), expected)


def test_the_alpha_update_maximises_the_evidence_of_a_linear_model():
    rng = np.random.default_rng(0)
    J = rng.normal(size=(8, 40))
    y, alphas = (rng.normal(size=8) * np.repeat([2, 0.5], 4)) @ J + rng.normal(size=40), np.ones(2)
    for _ in range(100):
        w = np.linalg.solve(J @ J.T + np.diag(alphas.repeat(4)), J @ y)
        gammas = effective_parameters(J.reshape(2, 4, 40), alphas)
        norms = np.square(w).reshape(2, 4).sum(axis=1)
        alphas = updated_alphas(gammas, norms, np.square(w @ J - y).sum(), 40)

    def log_evidence(log_alphas):  # at the best noise level
        C = np.eye(40) + J.T / np.exp(log_alphas).repeat(4) @ J
        return -20 * np.log(y @ np.linalg.solve(C, y)) - np.linalg.slogdet(C)[1] / 2

    assert np.abs(approx_fprime(np.log(alphas), log_evidence, 1e-6)).max() < 1e-4


def test_rncl_regularises_noisy_targets_more():
    fits = [RNCLRegressor(3).fit(*sinc(150, noise=noise)) for noise in (0.02, 0.5)]
    assert fits[1].alphas_.min() > fits[0].alphas_.max()


@pytest.fixture
def semi():
    """The problem, each member's basis on all rows, and the summed loss as the paper writes it."""
    rng = np.random.default_rng(0)
    data, rows = regression_rows(rng, 40, 8), np.arange(40, dtype=np.int32)
    members = [RBF.initialise(Genes("rbf", (4,)), Fold.whole(data), rng) for _ in range(3)]
    bases = np.ones((3, 5, 40))
    for basis, member in zip(bases, members, strict=True):
        centres, precisions, _ = member.layers
        scaled = (data.X[rows, :, None] - centres) * np.exp(member.log_gains[:, None] + precisions)
        basis[:4] = np.exp(-np.square(scaled).sum(axis=1)).T

    def loss(weights, penalty):
        f = np.einsum("mk,mkr->mr", weights.reshape(3, 5), bases)
        misfit = np.square(f - data.y)[:, :8].sum() + 0.05 * np.square(weights).sum()
        return misfit / 8 - penalty * np.square(f - f.mean(axis=0)).sum() / 40

    return Quadratic.of(members, data, np.full(40, 8 / 40), 0.05), bases, loss


def test_both_solvers_minimise_the_summed_loss(semi):
    problem, _, loss = semi
    penalty = 0.8 * problem.bound()
    for weights in (problem.solve(penalty), problem.sweep(penalty)):
        assert np.abs(approx_fprime(weights.ravel(), loss, 1e-7, penalty)).max() < 1e-4


def test_the_bound_is_exact_and_the_diagonal_one_is_too_generous(semi):
    problem, bases, loss = semi
    bound = problem.bound()
    flattest = np.linalg.eigh(problem.fit - 1.02 * bound * problem.ambiguity)[1][:, 0]
    assert loss(1e6 * flattest, 1.02 * bound) < 0 < loss(1e6 * flattest, 0.98 * bound)
    labelled, everywhere = np.square(bases[..., :8]).mean(-1), np.square(bases).mean(-1)
    assert bound < ((labelled + 0.05 / 8) / everywhere).min() * (3 / 2) ** 2


@pytest.mark.parametrize("solver", ["inverse", "distributed", "gradient"])
def test_semi_ncl_fits_sinc_and_names_its_bound(solver):
    (X, y), (unlabelled, truth) = sinc(60), sinc(300, 1, noise=0)
    model = SemiNCLRegressor(4, hidden_units=10, solver=solver).fit(X, y, X_unlabeled=unlabelled)
    assert model.score(unlabelled, truth) > 0.9
    bound = model.penalty_bound_
    with pytest.raises(ValueError, match=f"bound {bound:.4g}"):
        model.set_params(penalty=1.01 * bound).fit(X, y, X_unlabeled=unlabelled)
