"""A real scheduler and worker processes on loopback."""

import os
import pickle
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV

from evoens import load
from evoens.evolution import cluster
from evoens.evolution.monitor import Monitor
from evoens.members import to_families
from evoens.selection import NSGA2, Child
from tests.inputs.test_kinds import close_numbers, many_categories, table
from tests.support.commands import ROOT
from tests.support.models import assert_same_run, classifier, people, regressor

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")
X, Y, _ = people(60)
SETTINGS = dict(population_size=8, n_generations=2)


@contextmanager
def scheduler():
    """With no dashboard, and every port on loopback."""
    local = dict(host="127.0.0.1", dashboard_address="127.0.0.1:0")
    options = dict(scheduler_kwargs=dict(dashboard=False), protocol="tcp", silence_logs=50)
    with distributed.LocalCluster(n_workers=0, processes=False, **local, **options) as started:
        yield started.scheduler_address


@contextmanager
def worker(address, folder):
    command = [sys.executable, "-m", "dask", "worker", address, "--host", "127.0.0.1"]
    command += ["--nthreads", "1", "--no-nanny", "--no-dashboard"]
    command += ["--dashboard-address", "127.0.0.1:0", "--local-directory", str(folder)]
    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.DEVNULL) as run:
        try:
            yield run
        finally:
            run.kill()


@pytest.fixture(scope="module")
def local():
    return classifier(**SETTINGS).fit(X, Y)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with ExitStack() as stack:
        address, folder = stack.enter_context(scheduler()), tmp_path_factory.mktemp("workers")
        client = stack.enter_context(cluster.connect(address))
        client.add_worker = lambda: stack.enter_context(worker(address, folder))
        client.processes = [client.add_worker(), client.add_worker()]
        client.wait_for_workers(2, timeout=120)
        yield client


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def residents(client):
    """Per worker, the identity of each copy of the data that it holds."""
    return client.run(
        lambda dask_worker: [id(p) for name, p in dask_worker.plugins.items() if "evoens" in name]
    )


def assert_nothing_left(client):
    def on_scheduler(dask_scheduler):
        plugins = [*dask_scheduler.plugins, *dask_scheduler.worker_plugins]
        return [*dask_scheduler.tasks, *(name for name in plugins if "evoens" in name)]

    def on_worker(dask_worker):
        return len(dask_worker.data) + len(dask_worker.active_threads)

    eventually(lambda: not client.run_on_scheduler(on_scheduler))
    eventually(lambda: not any(client.run(on_worker).values()))
    eventually(lambda: not any(residents(client).values()))


def test_the_same_model_with_the_data_sent_once(client, local):
    seen = []
    model = classifier(**SETTINGS, client=client, callback=lambda _: seen.append(residents(client)))
    assert_same_run(model.fit(X, Y), local, X)
    assert seen[0] == seen[1] == seen[2] and [len(ids) for ids in seen[0].values()] == [1, 1]
    assert model.client is client
    assert_nothing_left(client)


def test_constructed_inputs_rules_and_losses_are_the_same_as_on_threads(client):
    X, y = table(close_numbers, 0)
    X, y = X[:700].assign(shop=table(many_categories, 0)[0]["shop"].str[:3]), y[:700]
    for make, target, settings in [
        (classifier, y > 0, dict(constraints="recall >= 0.9")),
        (regressor, np.exp(y), dict(loss="gamma", monotonic_cst={"noise": 1})),
    ]:
        model = make(client=client, **settings).fit(X, target)
        assert model._state.constructions
        assert_same_run(model, make(**settings).fit(X, target), X)
    assert_nothing_left(client)


def test_grid_search_pickle_and_save(client, local, tmp_path):
    search = GridSearchCV(classifier(**SETTINGS, client=client), {"inherit": [True]}, cv=2)
    model = search.fit(X, Y).best_estimator_
    assert model.client is client
    copy = pickle.loads(pickle.dumps(model))
    assert copy.client == client.scheduler.address
    assert_same_run(copy.fit(X, Y), local, X)
    model.save(tmp_path / "m")
    assert load(tmp_path / "m").client is None
    assert_same_run(load(tmp_path / "m"), local, X)


def test_blas_has_one_thread_while_a_worker_trains(client, monkeypatch):
    class Watchful(type(to_families("mlp", True)["mlp"])):
        def train(self, *arguments):
            from threadpoolctl import threadpool_info

            blas = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
            raise RuntimeError(f"threads: {max(pool['num_threads'] for pool in blas)}.")

    def widen():
        from threadpoolctl import threadpool_limits

        threadpool_limits(2)

    family = Watchful(**vars(to_families("mlp", True)["mlp"]))
    monkeypatch.setattr("evoens.estimators.evolved.to_families", lambda *_: {"mlp": family})
    client.run(widen)
    with pytest.raises(RuntimeError, match=r"threads: 1\."):
        classifier(client=client).fit(X, Y)
    assert_nothing_left(client)


def test_stopping_ends_the_tasks_under_way(client):
    class Endless(NSGA2):
        def propose(self, generation):
            parent = generation.members[0].twins[0]
            return [Child(parent.with_genes(family="mlp", widths=(256,) * 3, epochs=1e6).genes)] * 3

    class OnceBusy(Monitor):
        started = False

        def on_generation(self, state):
            self.started = True

        def should_stop(self):
            busy = self.started and client.run(lambda dask_worker: len(dask_worker.active_threads))
            return bool(busy) and any(busy.values())

    model = classifier(algorithm=Endless(), client=client).fit(X, Y, monitor=OnceBusy())
    assert model.n_generations_ == 0 and model.score(X, Y) > 0.7
    assert_nothing_left(client)


@pytest.mark.parametrize("ending", ["kill", "terminate"])
def test_the_same_model_when_a_worker_dies_mid_run(client, local, ending):
    """The first case leaves one worker. The second ends that one, and a new one takes over."""

    class Ender(Monitor):
        def on_progress(self, generation, done, total):
            if (generation, done) == (1, 1):
                process = client.processes.pop()
                getattr(process, ending)()
                process.wait()
                client.processes = client.processes or [client.add_worker()]

    before = set(client.nthreads())
    assert_same_run(classifier(**SETTINGS, client=client).fit(X, Y, monitor=Ender()), local, X)
    assert len(before - set(client.nthreads())) == 1
    assert_nothing_left(client)


def test_a_lost_connection_keeps_the_model_so_far(client, local):
    with cluster.connect(client.scheduler.address) as own:
        model = classifier(**SETTINGS, client=own, callback=lambda _: own.close())
        with pytest.raises(ConnectionError, match="not connected"):
            model.fit(X, Y)
    assert model.n_generations_ == 0 and model.score(X, Y) > 0.7
    assert_nothing_left(client)
    model.set_params(client=None, callback=None, warm_start=True)
    assert_same_run(model.fit(X, Y), local, X)


def test_a_member_that_exits_spares_its_worker(client):
    class Leaving(DummyClassifier):
        def fit(self, *_, **__):
            sys.exit(0)

    before = client.nthreads()
    with pytest.raises(ValueError, match=r"called sys.exit\(0\)"):
        classifier(members=Leaving(), client=client).fit(X, Y)
    assert client.nthreads() == before


def test_a_task_that_kills_its_workers_keeps_the_model_so_far(tmp_path):
    class Fatal(DummyClassifier):
        def fit(self, *_, **__):
            time.sleep(0.5)  # lets the results before it be fetched
            os._exit(1)

    with ExitStack() as stack:
        stack.enter_context(dask.config.set({"distributed.scheduler.allowed-failures": 0}))
        address = stack.enter_context(scheduler())
        stack.enter_context(worker(address, tmp_path))
        client = stack.enter_context(cluster.connect(address))
        client.wait_for_workers(1, timeout=120)
        model = classifier(members=["mlp", Fatal()], client=client)
        with pytest.raises(ConnectionError, match="workers died while training"):
            model.fit(X, Y)
    assert model.score(X, Y) > 0.6


@pytest.mark.parametrize("listening", [False, True])
def test_a_port_without_a_scheduler(listening):
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        if listening:
            own.listen()
        address = f"tcp://127.0.0.1:{own.getsockname()[1]}"
        with pytest.raises(ConnectionError, match=address), cluster.connect(address, 0.2):
            pass


def test_bad_clients_and_a_missing_extra(monkeypatch):
    for given, message in [("", "is empty"), ("tcp://127.0.0.1", "missing port"), (3, "Client or")]:
        with pytest.raises((ValueError, TypeError), match=message):
            classifier(client=given).fit(X, Y)
    monkeypatch.setattr(cluster, "Client", None)
    with pytest.raises(ValueError, match=r"evoens\[dask\]"), cluster.connect("tcp://127.0.0.1"):
        pass
