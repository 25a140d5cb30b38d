import random
import runpy
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from deap import tools
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score

from evoens import EvoEnsembleClassifier, EvoEnsembleRegressor, load
from evoens.data.synthetic import banana, sinc
from evoens.objectives.pareto import pareto_ranks
from evoens.selection import CNNE, DIVACE, MRNCL, SCHEMES, SPEA2, DeapSelection, DIVACEHybrid
from evoens.selection.divace import differential_step
from evoens.selection.mrncl import niche_counts
from tests.support.commands import ROOT

NAMES = ["divace", "divace-hybrid", "cnne", "mrncl", "mncl", "spea2"]
PLUG_INS = ROOT / "operators"
QUICK = dict(population_size=6, n_generations=3, cv=2, n_jobs=1)
TEXTBOOK = dict(cv=None, combiner="mean")
X, y = banana(120)


def fitted(algorithm, **settings):
    return EvoEnsembleClassifier(algorithm, **QUICK | settings).fit(X, y)


class Watched:
    """Passes calls on to a scheme, and keeps (generation, answer) of each."""

    def __init__(self, scheme, **settings):
        self.scheme, self.proposals, self.survivals = scheme, [], []
        self.objectives, self.start = scheme.objectives, scheme.start
        self.model = fitted(self, **settings)

    def propose(self, generation):
        self.proposals.append((generation, self.scheme.propose(generation)))
        return self.proposals[-1][1]

    def survive(self, generation):
        self.survivals.append((generation, list(self.scheme.survive(generation))))
        return self.survivals[-1][1]


def population(F, violation=None, seed=0):
    return SimpleNamespace(
        F=np.array(F, float),
        tiers=np.zeros(len(F), int),
        scores=SimpleNamespace(violation=np.zeros(len(F)) if violation is None else violation),
        rng=np.random.default_rng(seed),
    )


@pytest.mark.parametrize("name", NAMES)
def test_a_saved_run_goes_on_like_an_unbroken_one(name, tmp_path):
    fitted(SCHEMES[name]() if name != "spea2" else name, n_generations=1).save(tmp_path / "run")
    resumed = load(tmp_path / "run").set_params(warm_start=True, n_generations=3).fit(X, y)
    unbroken = fitted(name)
    assert resumed.trace_.equals(unbroken.trace_)
    assert np.array_equal(resumed.predict_proba(X), unbroken.predict_proba(X))
    assert unbroken.score(*banana(1000, 1)) > 0.8


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("form", [{}, TEXTBOOK])
def test_schemes_learn_a_curve(name, form):
    model = EvoEnsembleRegressor(name, **QUICK | form | dict(n_generations=2)).fit(*sinc(120))
    assert model.score(*sinc(500, 1)) > 0.6


@pytest.mark.parametrize("name", NAMES)
def test_schemes_follow_users_objectives_and_constraints(name):
    def positives(candidate):
        return np.mean(candidate.y_pred == 1)

    model = fitted(name, objectives=("error", positives), constraints=["positives <= 0.42"])
    assert model.tradeoffs_.loc[model.pick_, "positives"] <= 0.42
    assert model.objectives_ == ("error", "positives")


@pytest.mark.parametrize("name", NAMES)
def test_schemes_run_without_networks_in_a_population_of_two(name):
    model = fitted(name, members=LogisticRegression(), population_size=2)
    assert set(model.trace_["family"]) == {"LogisticRegression"}
    assert model.trace_.groupby("generation").size().max() == 2


def test_divace_discards_the_dominated_but_keeps_three():
    run = Watched(DIVACE(breeding_rate=0), members="mlp", **TEXTBOOK)
    for generation, chosen in run.survivals:
        front = set(np.flatnonzero(pareto_ranks(generation.F) == 0))
        assert len(chosen) == np.clip(len(front), 3, 6)
        assert front <= set(chosen) or set(chosen) <= front
    children = [child for _, children in run.proposals for child in children]
    assert {(child.operator, len(set(child.parents))) for child in children} == {
        ("differential", 3)
    }


def test_the_differential_step_follows_the_difference_of_two_parents():
    first = fitted("divace", members="mlp", n_generations=0)._population[0].twins[0]
    weights, rng = first.flatten(), np.random.default_rng(0)
    gap = 0.5 * (np.arange(len(weights)) % 2)
    second, third = first.unflatten(weights + 1 + gap), first.unflatten(weights + 1)
    step = differential_step(first, second, third, rng, 2.0, 0.5, 0.0).flatten() - weights
    assert not step[gap == 0].any()
    assert np.mean(step[gap > 0] != 0) == pytest.approx(0.5, abs=0.1)
    assert np.std(step[step != 0]) == pytest.approx(2.0 * 0.5, rel=0.2)


def test_divace_takes_pairwise_failure_crediting():
    model = fitted("divace", objectives=("error", "pairwise_failure_crediting"), n_generations=1)
    assert model.maximized_ == ("pairwise_failure_crediting",)
    assert model.trace_["pairwise_failure_crediting"].between(0, 1).all()


def test_the_hybrid_varies_three_levels_and_keeps_every_type():
    members = ("rbf", "mlp", LogisticRegression())
    run = Watched(
        DIVACEHybrid(breeding_rate=0), members=members, population_size=9, n_generations=12
    )
    children = [child for _, children in run.proposals for child in children]
    assert {"learner_type", "training_set", "differential"} <= {c.operator for c in children}
    samples = [child.genes.bootstrap for child in children if child.operator == "training_set"]
    assert len(set(samples) - {None}) == len(samples)
    assert (run.model.trace_.groupby("generation")["family"].nunique() == 3).all()


def test_cnne_grows_units_then_freezes_then_adds_networks():
    scheme = CNNE(first_units=1, growth=1, tolerance=0.03, patience=2)
    run = Watched(scheme, population_size=4, n_generations=100)
    assert [m.genes.widths for m in run.survivals[0][0].members] == [(1,), (1,)]
    assert run.proposals[-1][1] == []  # it ended by itself
    assert len(run.model.population_) == 4
    frozen, operators = set(), set()
    for generation, children in run.proposals:
        by_id = {member.id: member for member in generation.members}
        assert frozen <= set(by_id)
        growing = {child.parents[0] for child in children if child.parents}
        assert not growing & frozen
        frozen |= set(by_id) - growing
        for child in children:
            operators.add(child.operator)
            assert child.penalty == scheme.penalty
            assert {peer.id for peer in child.peers} == set(by_id) - set(child.parents)
            if child.operator == "add_network":
                assert frozen == set(by_id)
            else:
                added = child.genes.widths[0] - by_id[child.parents[0]].genes.widths[0]
                assert added == (child.operator == "add_unit")
    assert operators == {"train_on", "add_unit", "add_network"}


def test_cnnes_penalty_spreads_the_members():
    def spread(penalty):
        run = Watched(CNNE(first_units=2, penalty=penalty), n_generations=1, **TEXTBOOK)
        first, second, *children = run.survivals[-1][0].peers.predictions
        return np.mean((children[0] - second) ** 2 + (children[1] - first) ** 2)

    assert spread(1.0) > 1.15 * spread(0.0)


def test_fitness_sharing_prefers_the_lonely_within_a_front():
    F = np.array([[0, 1], [0.06, 0.92], [1, 0], [0.07, 0.93]])
    assert niche_counts(F, pareto_ranks(F), 0.2) == pytest.approx([1.75, 1.75, 1, 1])
    fitness = MRNCL().fitness(population(F))
    assert (fitness[2], fitness[3]) == (4, 1)
    assert MRNCL().fitness(population(F, np.array([0, 0, 1, 0])))[2] == 1


def test_an_mrncl_child_takes_only_its_own_parents_place():
    scheme = MRNCL(units=(5, 15))
    run = Watched(scheme, population_size=10, **TEXTBOOK)
    assert all(5 <= m.genes.widths[0] <= 15 for m in run.survivals[0][0].members)
    assert set(run.model.trace_["family"]) == {"rbf"}
    for generation, chosen in run.survivals[1:]:
        fitness, members = scheme.fitness(generation), generation.members
        line = np.array([m.id if at < 10 else m.parents[0] for at, m in enumerate(members)])
        assert sorted(line[chosen]) == sorted(line[:10])
        assert all(fitness[at] == fitness[line == line[at]].max() for at in chosen)
    assert any(max(chosen) >= 10 for _, chosen in run.survivals[1:])


def test_mncl_is_mrncl_without_regularization():
    mncl = fitted("mncl", n_generations=1)
    assert mncl.trace_.equals(
        fitted("mrncl", objectives=("error", "correlation"), n_generations=1).trace_
    )
    assert "regularization" not in mncl.objectives_


@given(st.integers(0, 999), st.integers(2, 11))
def test_spea2_keeps_the_lowest_raw_fitness(seed, count):
    F = np.random.default_rng(seed).random((12, 3))
    F = (F - F.min(axis=0)) / np.ptp(F, axis=0)
    chosen = set(SPEA2().choose(population(F), count))
    # By the paper: a point's raw fitness sums the strengths of those that dominate it.
    beats = (F[:, None] <= F).all(axis=2) & (F[:, None] < F).any(axis=2)
    raw = beats.sum(axis=1) @ beats
    assert len(chosen) == count and raw[list(chosen)].max() <= np.sort(raw)[count - 1]
    front = set(np.flatnonzero(pareto_ranks(F) == 0))
    assert front <= chosen or chosen <= front


@pytest.mark.parametrize(
    "selector",
    [
        tools.selNSGA2,
        tools.selRandom,
        partial(tools.selTournament, tournsize=3),
        partial(tools.selNSGA3, ref_points=tools.uniform_reference_points(2, 4)),
    ],
)
def test_any_deap_selector_is_seeded_and_leaves_the_global_generators_alone(selector):
    F, violation = np.random.default_rng(0).random((30, 2)), np.arange(30) % 2

    def choose(seed):
        return DeapSelection(selector).choose(population(F, violation, seed), 10)

    before = random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]
    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(choose, range(40)))
    assert together == list(map(choose, range(40)))
    assert all(len(set(chosen)) == 10 and not violation[chosen].any() for chosen in together)
    assert before == (
        random.getstate(),
        np.random.get_state()[1].tolist(),
        np.random.get_state()[2],
    )


@pytest.mark.parametrize(
    ("scheme", "settings"),
    [
        (DIVACE, {"crossover_rate": 2}),
        (DIVACEHybrid, {"resampling_rate": 0.9}),
        (CNNE, {"penalty": 1.5}),
        (CNNE, {"first_units": "8"}),
        (MRNCL, {"units": 10}),
        (MRNCL, {"sharing_radius": 0}),
    ],
)
def test_bad_settings_are_named(scheme, settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        scheme(**settings)


def plug_in(file, name):
    assert len((PLUG_INS / file).read_text().splitlines()) < 40
    return runpy.run_path(str(PLUG_INS / file))[name]


def test_the_worked_objective_is_one_minus_the_lowest_recall():
    objective = plug_in("objective.py", "worst_class_error")
    model = fitted("nsga2", objectives=("error", objective), n_generations=0, cv=None)
    recalls = recall_score(y, model.predict(X), average=None)
    assert model.tradeoffs_.loc[model.pick_, "worst_class_error"] == pytest.approx(1 - min(recalls))


def test_the_worked_mutation_breeds_every_child():
    mutation = plug_in("mutation.py", "shrink_and_perturb")
    model = fitted("nsga2", members="mlp", mutations=[mutation], crossovers=[], n_generations=1)
    assert model.history_["made_shrink_and_perturb"].iloc[-1] == 2
    parent = model._population[0].twins[0]
    child = mutation(parent, np.random.default_rng(0))
    assert child.regularization == pytest.approx(parent.regularization / 4, rel=0.25)


def test_the_worked_scheme_keeps_the_ensemble_and_the_young():
    run = Watched(plug_in("scheme.py", "Ageing")(), n_generations=2)
    for generation, chosen in run.survivals[1:]:
        gone = np.setdiff1d(np.arange(len(generation.members)), chosen)
        idle = [generation.members[at].id for at in chosen if not generation.weights[at]]
        assert len(gone) == generation.n_children
        assert not idle or not generation.weights[gone].any()
        assert all(generation.members[at].id < key for at in gone for key in idle)
