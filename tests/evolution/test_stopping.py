"""Time limits on a fake clock, callbacks, Ctrl-C, warm starts and long runs."""

import gc
import signal
import sys
import threading

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import fbeta_score, make_scorer

from evoens import BaggingClassifier, load
from evoens.evolution.budget import Clock
from evoens.evolution.monitor import Monitor
from evoens.members.networks.network import Network
from tests.support.models import assert_same_run, classifier, people

X, Y, _ = people(60)


class SecondPerChild(Monitor):
    def __init__(self, interrupt_at=None):
        self.now, self.interrupt_at = 0.0, interrupt_at

    def on_progress(self, generation, done, total):
        self.now += 1
        if self.now == self.interrupt_at:
            raise KeyboardInterrupt


@pytest.fixture
def clock(monkeypatch):
    fake = SecondPerChild()
    monkeypatch.setattr(Clock, "elapsed", property(lambda _: fake.now))
    return fake


def test_a_time_limit_is_used_and_kept(clock):
    model = classifier(time_limit=40, n_generations="auto").fit(X, Y, monitor=clock)
    assert 36 <= clock.now <= 44 and model.score(X, Y) > 0.8


def test_generations_end_a_run_before_its_time_limit(clock):
    timed = classifier(time_limit=1000, n_generations=2).fit(X, Y, monitor=clock)
    assert_same_run(timed, classifier(n_generations=2).fit(X, Y), X)


def test_the_time_limit_covers_the_front_of_ensembles(clock):
    def slow(c):
        clock.now += 10 * (c.position is None and clock.now > 0)
        return 0.0

    model = classifier(objectives=["error", slow], time_limit=25, n_generations=0)
    model.fit(X, Y, monitor=clock)
    assert clock.now < 100 and len(model.explored_) <= 4


def test_a_limit_too_short_for_a_generation_gives_a_model_and_says_so(monkeypatch):
    monkeypatch.setattr(Clock, "elapsed", 99.0)
    with pytest.warns(ConvergenceWarning, match="too short for one generation"):
        model = classifier(time_limit=1, population_size=200).fit(X, Y)
    assert len(model.population_) < 200 and model.score(X, Y) > 0.6


def test_a_callback_sees_each_generation_and_can_stop_the_run():
    rows = []
    model = classifier(n_generations=9, callback=lambda row: rows.append(row) or len(rows) == 3)
    assert_same_run(model.fit(X, Y), classifier(n_generations=2).fit(X, Y), X)
    assert [row["ensemble_error"] for row in rows] == model.history_["ensemble_error"].tolist()


@pytest.mark.parametrize("algorithm", ["nsga2", "moead"])
def test_warm_start_gives_the_unbroken_run_also_after_load(algorithm, tmp_path):
    unbroken = classifier(algorithm=algorithm, n_generations=4).fit(X, Y)
    model = classifier(algorithm=algorithm, n_generations=2, callback=lambda row: False).fit(X, Y)
    model.save(tmp_path / "m")
    for each in (model, load(tmp_path / "m")):
        assert_same_run(each.set_params(warm_start=True, n_generations=4).fit(X, Y), unbroken, X)


def test_warm_start_says_what_changed_or_is_missing(tmp_path):
    objectives = ["error", lambda c: c.n_parameters]
    model = classifier(warm_start=True, objectives=objectives).fit(X, Y)
    model.save(tmp_path / "m")
    with pytest.raises(ValueError, match="target values differ"):
        model.fit(X, Y[::-1])
    with pytest.raises(ValueError, match="input columns differ"):
        model.fit(X.assign(age=-X["age"]), Y)
    with pytest.raises(ValueError, match="population_size was 4, now 5"):
        model.set_params(population_size=5).fit(X, Y)
    loaded = load(tmp_path / "m").set_params(n_generations=2)
    with pytest.raises(ValueError, match=r"set_params\(objectives="):
        loaded.fit(X, Y)
    assert loaded.set_params(objectives=objectives).fit(X, Y).n_generations_ == 2


@pytest.mark.parametrize("child", [3, 5, 6, 7])
def test_ctrl_c_leaves_the_best_model_so_far_and_a_run_that_can_go_on(child):
    model = classifier(n_generations=4, n_jobs=2, warm_start=True)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, Y, monitor=SecondPerChild(interrupt_at=child))
    assert model.score(X, Y) > 0.7
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("evoens")]
    assert_same_run(model.fit(X, Y), clone(model).fit(X, Y), X)


def test_ctrl_c_before_any_network_leaves_the_estimator_unfitted():
    model = classifier()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, Y, monitor=SecondPerChild(interrupt_at=1))
    with pytest.raises(NotFittedError):
        model.predict(X)


def leave(*_, **__):
    sys.exit(0)


class Leaving(DummyClassifier):
    fit = leave


@pytest.mark.parametrize(
    "model",
    [
        classifier(callback=leave),
        classifier(metric=leave),
        classifier(mutations=[leave], crossovers=[]),
        classifier(members=Leaving()),
        BaggingClassifier(Leaving()),
    ],
)
def test_code_that_exits_is_an_error(model):
    with pytest.raises(ValueError, match=r"leave \(.*\) called sys.exit\(0\)"):
        model.fit(X, Y)


def test_a_signal_handler_may_exit():
    before = signal.signal(signal.SIGTERM, leave)
    try:
        with pytest.raises(SystemExit):
            classifier(callback=lambda _: signal.raise_signal(signal.SIGTERM)).fit(X, Y)
    finally:
        signal.signal(signal.SIGTERM, before)


@pytest.mark.parametrize("family", ["mlp", "rbf"])
def test_networks_that_diverge_are_dropped_and_counted(family):
    def explode(network, rng):
        return network.with_genes(learning_rate=1e30, weight_decay=1.0)

    model = classifier(members=family, mutations=[explode], crossovers=[], n_generations=2)
    later = model.fit(X, Y).history_[1:]
    assert later["n_diverged"].sum() == later["made_explode"].sum() > 0
    assert set(model.population_["generation"]) == {0}
    assert np.isfinite(model.predict_proba(X)).all()


def test_memory_levels_off_over_500_generations():
    def shrink(network, rng):
        return network.with_genes(epochs=1.0, widths=(2,))

    def count(row):
        if row["generation"] in (100, 500):
            gc.collect()
            alive.append(sum(issubclass(type(each), Network) for each in gc.get_objects()))

    alive = []
    settings = dict(members="mlp", population_size=2, cv=None, mutations=[shrink], crossovers=[])
    classifier(n_generations=500, callback=count, **settings).fit(X, Y)
    assert alive[1] <= alive[0] + 20  # the archive may still fill up


def test_warm_start_refuses_a_scorer_with_other_arguments():
    model = classifier(n_generations=0, metric=make_scorer(fbeta_score, beta=2)).fit(
        X, 1 * (Y == "yes")
    )
    model.set_params(warm_start=True, n_generations=1, metric=make_scorer(fbeta_score, beta=0.5))
    with pytest.raises(ValueError, match=r"arguments was .*beta, 2.*now .*beta, 0\.5"):
        model.fit(X, 1 * (Y == "yes"))
