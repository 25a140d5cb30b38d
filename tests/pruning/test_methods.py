import random
import sys
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import log_ndtr, softmax
from scipy.stats import entropy, truncnorm
from sklearn.datasets import load_digits, make_classification
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier

from evoens.diversity import kappa_error_pairs
from evoens.diversity.pool import make_pool
from evoens.pruning import METHODS, pruning_weights
from evoens.pruning.genetic import evolve_weights
from evoens.pruning.propagation import Posterior, ProbitLikelihood
from evoens.pruning.ranking import boosting_distributions
from evoens.pruning.semidefinite import overlap_costs

CASES = [(m, k) for m in METHODS for k in (1, 2, 3) if k > 1 or METHODS[m].regression]
seeds = st.integers(0, 10_000)


def members_of(outputs, noise=(1.0,) * 10, rows=200, seed=0):
    """Members that see the true scores through noise of their own; one output is regression."""
    rng = np.random.default_rng(seed)
    truth = 2 * rng.normal(size=(rows, outputs))
    scores = np.array([truth + scale * rng.normal(size=truth.shape) for scale in noise])
    if outputs == 1:
        return scores.astype(np.float32), truth[:, 0]
    return softmax(scores, axis=2).astype(np.float32), truth.argmax(axis=1)


def loss(predictions, y, weights):
    combined = np.tensordot(weights, predictions, 1) / np.sum(weights)
    if combined.shape[1] == 1:
        return np.mean((combined[:, 0] - y) ** 2)
    return np.mean(combined.argmax(axis=1) != y)


def kept(*arguments, **options):
    return np.flatnonzero(pruning_weights(*arguments, **options)).tolist()


@pytest.mark.parametrize(("method", "outputs"), CASES)
def test_every_method_beats_the_mean_member_on_new_rows(method, outputs):
    size = None if METHODS[method].size == "free" else 5
    weights = pruning_weights(*members_of(outputs), method, n_members=size, random_state=0)
    fresh = members_of(outputs, rows=2000, seed=1)
    assert loss(*fresh, weights) < 0.85 * np.mean([loss(*fresh, one) for one in np.eye(10)])
    assert method == "least_squares" or weights.sum() == pytest.approx(1)
    assert method in ("optimal", "least_squares", "ard") or weights.min() >= 0
    if size:
        assert np.count_nonzero(weights) in ([5] if METHODS[method].size == "exact" else range(6))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("method", "outputs"), CASES)
def test_degenerate_pools_give_usable_weights(method, outputs):
    predictions, y = members_of(outputs, rows=30)
    perfect = y[:, None] if outputs == 1 else np.eye(outputs)[y]
    constant = np.full_like(perfect, 1 / outputs)
    for pool in (
        predictions[:1],
        predictions[[0, 0, 0]],
        [perfect, perfect],
        [constant, constant],
        [predictions[0], perfect, constant],
    ):
        weights = pruning_weights(pool, y, method, random_state=0)
        assert np.isfinite(weights).all() and weights.any()
    if method not in ("kl", "kappa", "convex_hull"):
        assert weights[1] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("method", METHODS)
def test_text_labels_and_weightless_rows_change_nothing(method):
    predictions, y = members_of(2)
    labels, names = predictions.argmax(axis=2), np.array(["no", "yes"])
    expected = pruning_weights(np.eye(2)[labels[:, :150]], y[:150], method, random_state=0)
    rows = 7.0 * (np.arange(200) < 150)
    found = pruning_weights(names[labels], names[y], method, sample_weight=rows, random_state=0)
    assert found == pytest.approx(expected, abs=1e-6)


@given(seeds, st.sampled_from([1, 2, 4]))
def test_greedy_and_backfitting_against_exhaustive_steps(seed, outputs):
    predictions, y = members_of(outputs, noise=(3.0,) * 7, rows=60, seed=seed)
    votes = np.random.default_rng(seed).uniform(0.5, 2, 7)

    def score(subset):
        return loss(predictions, y, votes * np.isin(np.arange(7), subset))

    def best_addition(subset):
        return min(score([*subset, other]) for other in range(7) if other not in subset)

    three, four = (
        kept(predictions, y, "greedy", n_members=n, member_weights=votes) for n in (3, 4)
    )
    assert set(three) < set(four)
    assert score(four) == pytest.approx(best_addition(three))
    fitted = kept(predictions, y, "backfitting", n_members=4, member_weights=votes)
    assert score(fitted) == pytest.approx(min(map(best_addition, combinations(fitted, 3))))


def test_selection_keeps_the_present_weights_in_proportion():
    weights = pruning_weights(
        *members_of(2, noise=(1, 1, 1)), "greedy", n_members=2, member_weights=[3, 0, 1]
    )
    assert weights == pytest.approx([0.75, 0, 0.25])


def test_kl_uses_the_distributions_that_adaboost_trained_on():
    class Recorder(DecisionTreeClassifier):
        def fit(self, X, y, sample_weight):
            self.seen_ = sample_weight.copy()
            return super().fit(X, y, sample_weight)

    X, y = make_classification(n_classes=3, n_informative=4, random_state=0)
    trees = AdaBoostClassifier(Recorder(max_depth=2), n_estimators=8, random_state=0).fit(X, y)
    labels, seen = [tree.predict(X) for tree in trees], np.array([tree.seen_ for tree in trees])
    assert np.exp(boosting_distributions(make_pool(labels, y))) == pytest.approx(seen)
    assert kept(labels, y, "kl", n_members=2) == [0, entropy(seen[0], seen, axis=1).argmax()]


@given(seeds)
def test_kappa_rules_against_the_diagram(seed):
    predictions, y = members_of(3, noise=np.linspace(1, 3, 8), seed=seed)
    table = kappa_error_pairs(predictions, y)
    pairs = table[["first", "second"]].to_numpy()
    assert kept(predictions, y, "kappa", n_members=2) == pairs[table.kappa.argmin()].tolist()
    # A hull vertex is the best pair for some positive trade between kappa and error.
    slopes = np.geomspace(1e-5, 1e5, 30_000)[:, None]
    winners = (table.kappa.to_numpy() + slopes * table.error.to_numpy()).argmin(axis=1)
    assert kept(predictions, y, "convex_hull") == np.unique(pairs[winners]).tolist()


@pytest.mark.parametrize("origin", [0, 1e6])
def test_closed_forms(origin):
    predictions, y = members_of(1, rows=3000)
    values, y = predictions[:, :, 0].astype(float) + origin, y + origin
    inverse = np.linalg.inv((values - y) @ (values - y).T)
    assert pruning_weights(values, y, "optimal") == pytest.approx(inverse.sum(1) / inverse.sum())
    assert pruning_weights(values, y, "least_squares") == pytest.approx(
        np.linalg.lstsq(values.T, y)[0]
    )


def test_ga_nears_the_quadratic_programme_and_leaves_global_state_alone():
    products = make_pool(*members_of(1, noise=np.linspace(1, 4, 10))).error_products
    optimum = minimize(
        lambda w: w @ products @ w,
        np.full(10, 0.1),
        bounds=[(0, 1)] * 10,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
    )
    state = random.getstate()
    weights = evolve_weights(products, np.random.RandomState(0))
    assert random.getstate() == state
    assert weights @ products @ weights == pytest.approx(optimum.fun, rel=0.01)
    random.random()
    assert (evolve_weights(products, np.random.RandomState(0)) == weights).all()


@pytest.mark.parametrize("seed", range(3))
def test_sdp_finds_the_best_small_subset(seed):
    predictions, y = members_of(3, noise=np.linspace(1, 2, 12), seed=seed)
    costs = overlap_costs(make_pool(predictions, y))
    first, second = predictions[:2].argmax(axis=2) != y
    assert costs[0, :2] == pytest.approx(
        [first.mean(), (first[second].mean() + second[first].mean()) / 2]
    )
    best = min(combinations(range(12), 4), key=lambda subset: costs[np.ix_(subset, subset)].sum())
    assert kept(predictions, y, "sdp", n_members=4, random_state=0) == list(best)


def test_sdp_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "cvxpy", None)
    with pytest.raises(ImportError, match=r"evoens\[sdp\]"):
        pruning_weights(*members_of(2), "sdp")


@pytest.mark.parametrize("positive", [True, False])
def test_ep_posterior_matches_mcmc(positive):
    rng = np.random.default_rng(0)
    # The last member is worse than chance, so the cut at zero matters.
    margins = np.where(rng.random((3, 40)) < [[0.85], [0.7], [0.3]], 1.0, -1.0)
    alpha = np.array([0.5, 1.0, 2.0])
    posterior = Posterior(ProbitLikelihood(margins, np.ones(40)), alpha, positive)
    posterior.propagate()

    def log_density(w):
        density = log_ndtr(w @ margins).sum(axis=1) - w**2 @ alpha / 2
        return np.where(positive & (w < 0).any(axis=1), -np.inf, density)

    chains, draws = np.full((200, 3), 0.5), []
    for _ in range(1000):  # Metropolis
        proposal = chains + 0.2 * rng.normal(size=chains.shape)
        accept = np.log(rng.random(200)) < log_density(proposal) - log_density(chains)
        chains = np.where(accept[:, None], proposal, chains)
        draws.append(chains)
    sample = np.concatenate(draws[200:])
    assert (np.abs(posterior.mean - sample.mean(axis=0)) < 0.05 * sample.std(axis=0)).all()
    assert np.sqrt(posterior.covariance.diagonal()) == pytest.approx(sample.std(axis=0), rel=0.05)


@pytest.mark.parametrize("centre", [-3.0, 0.0, 2.0])
def test_one_cut_is_matched_exactly(centre):
    posterior = Posterior(None, np.ones(1), positive=True)
    posterior.solve(np.array([[3.0]]), np.array([4 * centre]))
    exact = truncnorm(-2 * centre, np.inf, loc=centre, scale=0.5)
    assert [posterior.mean[0], posterior.covariance[0, 0]] == pytest.approx(
        [exact.mean(), exact.var()], rel=0.01
    )


def test_ard_recovers_a_negative_weight_that_ep_refuses():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(12, 500))
    y = np.array([0.9, 0.6, -0.5]) @ values[:3] + 0.05 * rng.normal(size=500)
    ard = pruning_weights(values, y, "ard")
    assert ard == pytest.approx([0.9, 0.6, -0.5] + [0] * 9, abs=0.01)
    assert np.count_nonzero(ard) <= 7
    assert kept(values, y, "ep") == [0, 1]


@pytest.mark.parametrize("outputs", [1, 2, 4])
def test_ep_drops_noise_and_copies(outputs):
    predictions, y = members_of(outputs, noise=(1, 1, 1), rows=400)
    unrelated, _ = members_of(outputs, noise=(5,) * 20, rows=400, seed=1)
    weights = pruning_weights(np.concatenate([predictions] * 3 + [unrelated]), y, "ep")
    assert np.count_nonzero(weights[:9].reshape(3, 3), axis=0).tolist() == [1, 1, 1]
    assert weights[9:].sum() < 0.1


@pytest.mark.parametrize(("max_probits", "slack"), [(10_000, 0), (3000, 0.03)])
def test_ep_combines_stumps_that_each_tell_few_classes_apart(max_probits, slack, monkeypatch):
    monkeypatch.setattr("evoens.pruning.bayesian.MAX_PROBITS", max_probits)
    X, y = load_digits(return_X_y=True)
    boosted = AdaBoostClassifier(random_state=0).fit(X[::3], y[::3])
    labels = np.array([stump.predict(X) for stump in boosted])
    weights = pruning_weights(labels[:, 1::3], y[1::3], "ep")
    unpruned = 1 - boosted.score(X[2::3], y[2::3])
    assert loss(np.eye(10)[labels[:, 2::3]], y[2::3], weights) < unpruned + slack


@pytest.mark.parametrize("method", ["ep", "ard", "optimal", "backfitting"])
@pytest.mark.parametrize(("scale", "origin"), [(1e-9, 0), (1e9, 0), (1, 1e6)])
def test_regression_weights_ignore_the_units(method, scale, origin):
    predictions, y = members_of(1, noise=np.linspace(1, 4, 10))
    moved = pruning_weights(predictions.astype(float) * scale + origin, y * scale + origin, method)
    assert moved == pytest.approx(pruning_weights(predictions, y, method), abs=1e-5)


@pytest.mark.parametrize(
    ("method", "size", "message"),
    [
        ("best", None, "Choose from kl"),
        ("kappa", None, "classifiers only"),
        ("greedy", 11, "from 1 to 10"),
        ("greedy", 0.5, "whole number"),
        ("optimal", 3, "leave n_members out"),
    ],
)
def test_bad_requests_are_named(method, size, message):
    with pytest.raises(ValueError, match=message):
        pruning_weights(*members_of(1), method, n_members=size)
