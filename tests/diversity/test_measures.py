from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.metrics import cohen_kappa_score, confusion_matrix, matthews_corrcoef

from evoens.diversity import (
    MEASURES,
    ambiguity_decomposition,
    bias_variance_covariance,
    diversity_by_member,
    ensemble_diversity,
    kappa_error_pairs,
    member_diversity,
    pairwise_diversity,
    zero_one_decomposition,
)
from evoens.diversity.formulas import PAIRWISE

every_measure = pytest.mark.parametrize("measure", MEASURES)
seeds = st.integers(0, 10_000)


def noisy_labels(seed=0, members=5, rows=80, classes=3):
    rng = np.random.default_rng(seed)
    y = rng.integers(classes, size=rows)
    guesses = rng.integers(classes, size=(members, rows))
    return np.where(rng.random(guesses.shape) < 0.5, y, guesses), y


def test_pair_matrices_match_counting_and_scikit_learn():
    labels, y = noisy_labels()
    weights = np.random.default_rng(1).random(len(y))
    found = {name: pairwise_diversity(labels, y, name, sample_weight=weights) for name in PAIRWISE}
    for i, j in combinations(range(5), 2):
        first, second = labels[i] != y, labels[j] != y
        a, b, c, d = confusion_matrix(first, second, sample_weight=weights, normalize="all").flat
        expected = {
            "q_statistic": (a * d - b * c) / (a * d + b * c),
            "kappa": cohen_kappa_score(labels[i], labels[j], sample_weight=weights),
            "correlation_coefficient": matthews_corrcoef(first, second, sample_weight=weights),
            "disagreement": np.average(first != second, weights=weights),
            "double_fault": np.average(first & second, weights=weights),
            "pairwise_failure_crediting": weights[first != second].sum()
            / (weights[first].sum() + weights[second].sum()),
        }
        for name, matrix in found.items():
            assert [matrix[i, j], matrix[j, i]] == pytest.approx([expected[name]] * 2), name


@pytest.mark.parametrize(
    ("measure", "expected"),
    [
        ("entropy", 3 / 5),
        ("kohavi_wolpert", 2 / 15),
        ("difficulty", 26 / 225),
        ("interrater_agreement", 11 / 56),
        ("generalized_diversity", 3 / 7),
        ("coincident_failure", 5 / 8),
    ],
)
def test_set_measures_on_a_worked_example(measure, expected):
    # The five rows have 0, 1, 1, 2 and 3 failures.
    labels = [[0, 1, 0, 1, 1], [0, 0, 1, 1, 1], [0, 0, 0, 0, 1]]
    assert ensemble_diversity(labels, [0] * 5, measure) == pytest.approx(expected)


@given(seeds, st.integers(2, 8))
def test_known_relations_between_measures(seed, members):
    labels, y = noisy_labels(seed, members)
    value = {name: measure.function(labels, y) for name, measure in MEASURES.items()}
    error = np.mean(labels != y)
    assert value["kohavi_wolpert"] == pytest.approx(
        (members - 1) / (2 * members) * value["disagreement"]
    )
    assert value["generalized_diversity"] == pytest.approx(1 - value["double_fault"] / error)
    assert value["interrater_agreement"] == pytest.approx(
        1 - value["disagreement"] / (2 * error * (1 - error))
    )


@every_measure
def test_registered_direction_prefers_independent_members_to_clones(measure):
    labels, y = noisy_labels(rows=400)
    function, higher = MEASURES[measure]
    sign, clones = (1 if higher else -1), labels[[0, 0, 0, 0]]
    assert sign * function(labels, y) > sign * function(clones, y)
    assert function(labels[:1], y) == pytest.approx(function(clones, y))
    stranger, clone = (member_diversity(labels[i], clones, y, measure) for i in (1, 0))
    assert sign * stranger > sign * clone


@every_measure
def test_one_pass_equals_member_by_member(measure):
    labels, y = noisy_labels()
    found = diversity_by_member(labels, y, measure)
    for index, own in enumerate(labels):
        peers = np.delete(labels, index, axis=0)
        if measure in PAIRWISE:
            expected = np.mean([ensemble_diversity([own, peer], y, measure) for peer in peers])
        else:
            expected = ensemble_diversity(labels, y, measure) - MEASURES[measure][0](peers, y)
        assert found[index] == pytest.approx(expected)
        assert member_diversity(own, peers, y, measure) == pytest.approx(expected)


@every_measure
def test_every_form_of_labels_gives_the_same_value(measure):
    labels, y = noisy_labels()
    names = np.array(["ant", "bee", "cat"])
    mixed = np.array(["ant", 2, 2.5], dtype=object)
    probabilities = np.eye(3, dtype=np.float32)[labels] * 0.7 + 0.1
    values = [
        ensemble_diversity(pd.DataFrame(names[labels]), pd.Categorical(names[y]), measure),
        ensemble_diversity(mixed[labels], mixed[y], measure),
        ensemble_diversity(labels + 0.0, y, measure, task="classification"),
        ensemble_diversity(probabilities, y, measure),
        ensemble_diversity(probabilities, names[y], measure),
    ]
    assert values == pytest.approx([ensemble_diversity(labels, y, measure)] * 5)


@every_measure
@pytest.mark.parametrize("noise", [0, 0.3])
def test_row_weights_act_as_repeats(measure, noise):
    labels, y = noisy_labels()
    rng = np.random.default_rng(0)
    if noise:
        labels = labels + rng.normal(0, noise, labels.shape)
    counts = rng.integers(4, size=len(y))
    assert ensemble_diversity(labels, y, measure, sample_weight=counts) == pytest.approx(
        ensemble_diversity(labels.repeat(counts, axis=1), y.repeat(counts), measure)
    )


def test_a_regression_member_fails_beyond_the_tolerance():
    values, y = [[0.1, 0.2, 3.0, 4.0], [0.3, 5.0, 0.4, 6.0]], np.full(4, 0.01)
    assert ensemble_diversity(values, y, "double_fault") == pytest.approx(0.25)
    assert ensemble_diversity(values, y, "double_fault", tolerance=0.25) == pytest.approx(0.5)


def test_undefined_ratios_take_their_documented_values():
    y = np.arange(7) % 2
    labels = [y, y, 1 - y, np.zeros(7, int)]
    for name in ("q_statistic", "correlation_coefficient"):
        matrix = pairwise_diversity(labels, y, name, sample_weight=np.arange(1, 8) / 3)
        assert matrix[0].tolist() == [1, 1, 0, 0]
    assert pairwise_diversity(labels, y, "kappa")[3, 3] == 1
    perfect = {name: ensemble_diversity([y, y, y], y, name) for name in MEASURES}
    ones = {"q_statistic", "kappa", "correlation_coefficient", "interrater_agreement"}
    assert perfect == pytest.approx({name: float(name in ones) for name in MEASURES})


@given(arrays(int, st.tuples(st.integers(1, 4), st.integers(1, 5)), elements=st.integers(0, 2)))
def test_tiny_pools_stay_finite_and_in_range(labels):
    y = np.zeros(labels.shape[1], int)
    for name in MEASURES:
        assert abs(ensemble_diversity(labels, y, name)) <= 1 + 1e-9
        assert np.isfinite(diversity_by_member(labels, y, name)).all()
        assert np.isfinite(member_diversity(labels[0], [], y, name))


def test_kappa_error_pairs():
    labels, y = noisy_labels()
    table = kappa_error_pairs(labels, y)
    assert len(table) == 10
    for first, second, kappa, error in table.itertuples(index=False):
        assert kappa == pytest.approx(cohen_kappa_score(labels[first], labels[second]))
        assert error == pytest.approx(np.mean(labels[[first, second]] != y))


@pytest.mark.parametrize(
    ("predictions", "y", "options", "message"),
    [
        ([[0, 1, 1]], [0, 1], {}, r"got \(1, 3\) and \(2,\)"),
        ([[0, np.nan]], [0, 1], {}, "missing"),
        ([[0.5, np.inf]], [0.5, 1], {}, "infinite"),
        ([[0, 1]], ["no", "yes"], {}, "share no label"),
        ([[0.0, 1.0, 2.0]], [0, 1, 2], {}, "labels or regression values"),
        ([[0.2, 0.9]], [0, 1], {}, "a column for each class"),
        ([[0.0, 0.9]], [0, 1], {"task": "classification"}, "hold fractions"),
        ([[[-2.0, 3.0]]], [0], {}, "must be probabilities"),
        ([[[0.2, 0.8]]], [5], {}, "column numbers"),
        ([[[0.2, 0.8]]], [1], {"task": "regression"}, "do not fit"),
        ([[0, 1]], [0, 1], {"task": "ranking"}, "task must be"),
        ([[0, 1]], [0, 1], {"sample_weight": [2, -1]}, "sample_weight"),
        ([[0, 1]], [0, 1], {"tolerance": 1}, "applies to regression"),
        ([[0, 1]], [0, 1], {"measure": "q"}, "Choose from q_statistic"),
        ([[0, 1]], [0, 1], {"measure": "entropy"}, "not pairwise"),
    ],
)
def test_bad_input_is_named(predictions, y, options, message):
    with pytest.raises(ValueError, match=message):
        pairwise_diversity(predictions, y, **{"measure": "kappa", **options})


@given(seeds, st.integers(1, 6), st.sampled_from([1, 2, 4]))
def test_squared_error_identities(seed, members, outputs):
    rng = np.random.default_rng(seed)
    trials = rng.random((4, members, 20, outputs))
    y = rng.integers(outputs, size=20) if outputs > 1 else rng.normal(size=20)
    targets = np.eye(outputs)[y] if outputs > 1 else y[:, None]
    rows, shares = rng.random(20), rng.random(members)

    split = ambiguity_decomposition(trials[0], y, member_weights=shares, sample_weight=rows)
    misses = np.square(np.average(trials[0], axis=0, weights=shares) - targets).sum(axis=1)
    assert split.error == pytest.approx(np.average(misses, weights=rows))
    assert split.error == pytest.approx(split.member_error - split.ambiguity)

    error, bias, variance, covariance = bias_variance_covariance(trials, y, sample_weight=rows)
    assert error == pytest.approx(bias + variance / members + (1 - 1 / members) * covariance)
    assert variance == pytest.approx(np.average(trials.var(0).mean(0).sum(1), weights=rows))


@given(seeds, st.integers(1, 6), st.booleans())
def test_zero_one_identity_holds_with_ties(seed, members, weighted):
    labels, y = noisy_labels(seed, members, classes=2)
    votes = np.random.default_rng(seed).integers(1, 4, members) if weighted else np.ones(members)
    error, member_error, good, bad = zero_one_decomposition(labels, y, member_weights=votes)
    lead = votes @ (2 * labels - 1) * (2 * y - 1)
    assert error == pytest.approx(np.mean(lead < 0) + np.mean(lead == 0) / 2)
    assert error == pytest.approx(member_error - good + bad)


def test_decompositions_refuse_what_they_do_not_cover():
    labels, y = noisy_labels()
    with pytest.raises(ValueError, match="two classes, not 3"):
        zero_one_decomposition(labels, y)
    with pytest.raises(ValueError, match="two trials"):
        bias_variance_covariance(labels, y)
