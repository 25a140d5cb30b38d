"""The six operators, alone and in chains."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from evoens.members.family import Shape
from evoens.members.networks.family import MLPS, RBFS
from evoens.members.networks.training import train
from evoens.operators.breeder import Breeder
from evoens.operators.crossover import exchange_basis, exchange_topology
from evoens.operators.mutation import add_connection, add_unit, delete_connection, delete_unit
from evoens.operators.steering import Steering
from tests.support.models import encoded_fold, individual, network

FOLD = encoded_fold(3)
X, ROWS = FOLD.data.X, FOLD.test
STEERING = Steering(np.arange(4), np.ones(4), np.zeros(3))
BREEDER = Breeder({"mlp": MLPS, "rbf": RBFS}, Shape(45, 4, 3), STEERING)
OPERATORS = BREEDER.mutations | BREEDER.crossovers
SHAPES = st.tuples(st.just("mlp"), st.lists(st.integers(1, 9), min_size=1, max_size=3).map(tuple))
SHAPES |= st.tuples(st.just("rbf"), st.tuples(st.integers(1, 9)))


def rng(seed=0):
    return np.random.default_rng(seed)


def finished(child, epochs):
    return train(child.with_genes(epochs=epochs).genes, FOLD, rng(), child)


def columns_of(matrix):
    return {tuple(column) for column in matrix.T.tolist()}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("family", "widths"), [("mlp", (6, 5)), ("rbf", (6,))])
def test_added_units_start_without_effect(family, widths, seed):
    parent = network(family, widths, FOLD)
    genes = add_unit(parent, rng(seed)).genes
    child = type(parent).initialise(genes, FOLD, rng()).inheriting(parent)
    assert child.n_parameters > parent.n_parameters
    assert_allclose(child.outputs(X, ROWS), parent.outputs(X, ROWS), atol=1e-5)


@pytest.mark.parametrize("family", ["mlp", "rbf"])
def test_deleting_silent_units_changes_nothing(family):
    parent = network(family, (10,), FOLD)
    flat = parent.flatten()
    flat[-11 * 3 :].reshape(11, 3)[[0, 2, 3, 5, 6, 8, 9]] = 0
    parent = parent.unflatten(flat)
    child = delete_unit(parent, rng())
    assert child.genes.widths[0] == child.layers[0].shape[1] < 10
    assert_allclose(child.outputs(X, ROWS), parent.outputs(X, ROWS), atol=1e-5)
    assert delete_unit(network(family, (1,), FOLD), rng()) is None


def test_deleted_connections_are_the_weakest_and_stay_cut():
    parent = network("mlp", (8,), FOLD)
    child = delete_connection(parent, rng())
    cut = ~child.masks[0]
    strength = np.abs(parent.layers[0][:-1]) * np.exp(parent.log_gains)[:, None]
    assert strength[cut[:-1]].max() <= strength[~cut[:-1]].min() and not cut[-1].any()
    trained = finished(child, 5)
    assert not trained.layers[0][cut].any()
    assert trained.n_parameters == parent.n_parameters - cut.sum()


def test_added_connections_start_at_zero_and_then_learn():
    full = network("mlp", (8,), FOLD)
    assert add_connection(full, rng()) is None
    parent = delete_connection(full, rng())
    child = add_connection(parent, rng())
    added = child.masks[0] & ~parent.masks[0]
    assert child.n_parameters - parent.n_parameters == added.sum() > 0
    assert_array_equal(child.outputs(X, ROWS), parent.outputs(X, ROWS))
    assert finished(child, 5).layers[0][added].all()


def test_exchanged_basis_functions_come_from_both_parents():
    first, second = (network("rbf", (10,), FOLD, seed) for seed in range(2))
    centres = columns_of(exchange_basis(first, second, rng()).layers[0])
    mine, theirs = columns_of(first.layers[0]), columns_of(second.layers[0])
    assert centres <= mine | theirs and centres & mine and centres & theirs
    assert exchange_basis(first, network("mlp", (3,), FOLD), rng()) is None


@pytest.mark.parametrize(
    ("operator", "family", "widths"),
    [(exchange_basis, "rbf", (1,)), (exchange_topology, "mlp", (1, 1))],
)
def test_a_child_of_one_unit_parents_is_their_weighted_mean(operator, family, widths):
    parents = [network(family, widths, FOLD, seed, focus=seed) for seed in range(2)]
    first, second = (parent.outputs(X, ROWS) for parent in parents)
    child = operator(*parents, rng()).outputs(X, ROWS)
    share = np.sum((child - first) * (second - first)) / np.sum(np.square(second - first))
    assert 0.05 < share < 0.95
    assert_allclose(child, first + share * (second - first), atol=1e-4)


def test_topology_of_another_depth_is_handed_over():
    first, second = network("mlp", (6,), FOLD), network("mlp", (4, 3, 2), FOLD)
    child = finished(exchange_topology(first, second, rng()), 0)
    assert [layer.shape[1] for layer in child.layers] == [6, 3, 2, 3]
    assert_array_equal(child.layers[0], first.layers[0])


@given(SHAPES, SHAPES, st.lists(st.sampled_from(sorted(OPERATORS)), min_size=4, max_size=12))
def test_chains_keep_networks_valid_and_parents_unchanged(shape, mate_shape, names):
    current, mate = network(*shape, FOLD), network(*mate_shape, FOLD, 1, n_cuts=1, excluded=(0,))
    for seed, name in enumerate(names):
        parents = (current, mate) if name in BREEDER.crossovers else (current,)
        before = [(parent.flatten(), parent.n_parameters, parent.genes) for parent in parents]
        if child := OPERATORS[name].change(*parents, rng(seed)):
            child.check_shapes()
            current, mate = finished(child, 1), current
            assert np.isfinite(current.outputs(X, ROWS)).all()
            assert tuple(current.wiring.sizes[1:-1]) == current.genes.widths
        for parent, (weights, size, genes) in zip(parents, before, strict=True):
            assert_array_equal(parent.flatten(), weights)
            assert (parent.n_parameters, parent.genes) == (size, genes)


def test_twins_cross_with_the_same_fold_and_the_same_random_numbers():
    parents, calls = tuple(individual(id, "mlp", (3,), FOLD) for id in range(2)), []

    def spy(first, second, rng):
        calls.append((first, second, rng.random()))
        return first

    assert BREEDER.apply("spy", spy, parents, rng()).parents == (0, 1)
    assert [call[:2] for call in calls] == list(zip(*(p.twins for p in parents), strict=True))
    assert calls[0][2] == calls[1][2]


@pytest.mark.parametrize(
    "operator",
    [
        lambda net, rng: 1 / 0,
        lambda net, rng: "a network",
        lambda net, rng: type(net)(net.genes, net.inputs, net.log_gains[1:], net.layers),
    ],
)
def test_a_broken_operator_is_named(operator):
    with pytest.raises(ValueError, match="Operator 'mine' failed"):
        BREEDER.apply("mine", operator, (individual(0, "mlp", (3,), FOLD),), rng())
