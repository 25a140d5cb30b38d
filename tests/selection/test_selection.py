"""Ranks, crowding and NSGA-II against deap; MOEA/D and greedy weights by their properties."""

from types import SimpleNamespace

import numpy as np
import pytest
from deap import base, tools
from deap.tools.emo import assignCrowdingDist
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import nnls

from evoens.ensemble.greedy import greedy_weights
from evoens.objectives.pareto import crowding_distances, knee, pareto_ranks
from evoens.objectives.scorer import Scores
from evoens.selection import MOEAD, NSGA2, Generation
from evoens.selection.guard import Guarded, Textbook
from evoens.selection.moead import subproblems
from evoens.targets import of_codes
from evoens.targets.base import Truth

POINTS = st.builds(
    lambda n, k, seed: np.random.default_rng(seed).normal(size=(n, k)),
    *(st.integers(4, 40), st.integers(2, 6), st.integers(0, 999)),
)


def for_deap(F):
    fitness = type("Fitness", (base.Fitness,), {"weights": (-1.0,) * F.shape[1]})
    return [SimpleNamespace(at=at, fitness=fitness(tuple(row))) for at, row in enumerate(F)]


def generation(F, size, *, weights=None, violation=None, tags=(), state=None):
    n = len(F)
    tags = [-1] * (n - len(tags)) + list(tags)
    return Generation(
        number=int(bool(state)),
        size=size,
        members=[SimpleNamespace(id=id, tag=tag) for id, tag in enumerate(tags)],
        n_parents=tags.count(-1),
        objectives=tuple("abcdef"[: F.shape[1]]),
        F=F,
        scores=Scores(("error",), F[:, :1], np.zeros(n) if violation is None else violation),
        weights=np.zeros(n) if weights is None else weights,
        guard=Textbook() if weights is None else Guarded(),
        **dict.fromkeys(["peers", "truth", "breeder"]),
        rng=np.random.default_rng(0),
        state={} if state is None else state,
    )


@given(POINTS, st.booleans())
def test_ranks_match_deap(F, with_ties):
    F = F.round() if with_ties else F
    ranks = pareto_ranks(F)
    for rank, front in enumerate(tools.sortNondominated(for_deap(F), len(F))):
        assert {each.at for each in front} == set(np.flatnonzero(ranks == rank))


@given(POINTS)
def test_crowding_matches_deap(F):
    distances = crowding_distances(F, pareto_ranks(F))
    for front in tools.sortNondominated(for_deap(F), len(F)):
        assignCrowdingDist(front)
        expected = [each.fitness.crowding_dist for each in front]
        assert_allclose(distances[[each.at for each in front]], expected)


@given(POINTS)
def test_textbook_survival_matches_deap_up_to_ties(F):
    ranks = pareto_ranks(F)
    standing = list(zip(ranks, crowding_distances(F, ranks), strict=True))
    ours = NSGA2().survive(generation(F, len(F) // 2))
    theirs = tools.selNSGA2(for_deap(F), len(F) // 2)
    assert sorted(standing[at] for at in ours) == sorted(standing[each.at] for each in theirs)


def test_points_that_break_constraints_rank_last_the_closest_first():
    F = np.array([[0.0, 0], [1, 1], [2, 2], [3, 3]])
    assert pareto_ranks(F, np.array([0.5, 0.1, 0, 0])).tolist() == [3, 2, 0, 1]


def test_the_guard_keeps_the_ensemble_and_drops_a_weak_extreme():
    F = np.array([[0.1, 5], [0.2, 6], [0.3, 4], [9.0, 0]])
    assert set(NSGA2().survive(generation(F, 2))) == {0, 3}
    assert set(NSGA2().survive(generation(F, 2, weights=np.array([0.5, 0.5, 0, 0])))) == {0, 1}


def test_knee():
    assert knee(np.array([[0, 100], [1, 10], [5, 5], [10, 0.0]])) == 1


@given(st.integers(2, 40), st.integers(2, 6))
def test_subproblems_are_distinct_and_neighbours_are_nearest(size, n_objectives):
    weights, neighbours = subproblems(size, n_objectives, 2)
    assert len(np.unique(weights, axis=0)) == size
    assert_allclose(weights.sum(axis=1), 1, atol=0.01)
    assert_array_equal(neighbours[:, 0], np.arange(size))
    distances = np.linalg.norm(weights[:, None] - weights, axis=2)
    assert_allclose(distances[np.arange(size), neighbours[:, 1]], np.sort(distances)[:, 1])


@given(POINTS)
def test_moead_never_worsens_a_subproblem_and_replaces_only_nearby(F):
    size = (len(F) + 1) // 2
    tags = list(range(len(F) - size))
    view = generation(F, size, tags=tags, state={"holders": list(range(size))})
    survivors, holders = MOEAD(n_neighbours=2).survive(view), view.state["holders"]
    assert sorted(survivors) == sorted(holders) and len(set(holders)) == size
    weights, neighbours = subproblems(size, F.shape[1], 2)
    cost = ((F - F.min(axis=0)) / np.ptp(F, axis=0) * weights[:, None]).max(axis=2)
    for place, holder in enumerate(holders):
        assert cost[place, holder] <= cost[place, place]
        assert holder == place or place in neighbours[tags[holder - size]]


def test_moead_takes_a_dominating_child_unless_it_breaks_a_constraint():
    F = np.array([[1.0, 4], [2, 3], [3, 2], [4, 1], [0, 0]]) - 10
    for violation, taken in [(0.0, True), (0.1, False)]:
        state, broken = {"holders": [0, 1, 2, 3]}, np.r_[np.zeros(4), violation]
        view = generation(F, 4, tags=[2], state=state, violation=broken)
        assert (4 in MOEAD().survive(view)) == taken


def test_greedy_weights_come_close_to_the_best_convex_mix():
    rng = np.random.default_rng(0)
    y = rng.standard_normal(500, np.float32)
    members = [(y + rng.normal(0, s, 500)).astype(np.float32)[None] for s in (0.5, 0.7, 1, 30)]
    weights = greedy_weights(members, Truth(y, np.full(500, 1 / 500, np.float32), of_codes(0)))
    A = np.vstack(members).T
    best = nnls(np.vstack([A, [1e4] * 4]), np.r_[y, 1e4])[0]
    assert weights.sum() == pytest.approx(1) and weights[3] == 0
    assert np.mean((A @ weights - y) ** 2) < 1.02 * np.mean((A @ best - y) ** 2)


def test_greedy_weights_follow_the_row_weights():
    members = [np.array([[0, 9]], np.float32), np.array([[9, 0]], np.float32)]
    truth = Truth(np.zeros(2, np.float32), np.array([0, 1], np.float32), of_codes(0))
    assert greedy_weights(members, truth).tolist() == [0, 1]
