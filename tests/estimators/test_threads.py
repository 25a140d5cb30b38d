"""How many threads a fit starts, and how many BLAS gets in each."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pandas as pd
import pytest
from threadpoolctl import ThreadpoolController

from evoens import NCLClassifier
from evoens.members.networks.training import Trainer
from evoens.stages import load_kernels
from tests.support.models import classifier, people

X, Y, _ = people(60)


@pytest.mark.filterwarnings("error")
def test_a_multiprocessing_worker_keeps_its_threads(monkeypatch):
    sizes, start = [], ThreadPoolExecutor.__init__

    def counting(pool, n_threads, *arguments):
        sizes.append(n_threads)
        start(pool, n_threads, *arguments)

    monkeypatch.setitem(multiprocessing.current_process()._config, "daemon", True)
    monkeypatch.setattr(ThreadPoolExecutor, "__init__", counting)
    classifier(n_jobs=3).fit(X, Y).predict(pd.concat([X] * 10))
    NCLClassifier(n_members=2, penalty=0, n_jobs=3).fit(X, Y)
    assert len(sizes) >= 3 and set(sizes) == {3}


@pytest.mark.parametrize("model", [classifier(n_jobs=2), NCLClassifier(penalty=0, n_jobs=2)])
def test_a_limit_that_holds_per_thread_reaches_every_training_thread(model, monkeypatch):
    """scikit-learn's OpenMP stands in for MKL and for a BLAS built on OpenMP."""
    openmp = ThreadpoolController().select(user_api="openmp")
    seen = set()
    run = Trainer.run

    def threads():
        return max(pool["num_threads"] for pool in openmp.info())

    def watching(*arguments):
        seen.add(threads())
        run(*arguments)

    load_kernels()
    monkeypatch.setattr("evoens.threads._blas", lambda: openmp)
    with openmp.limit(limits=3), patch.object(Trainer, "run", watching):
        model.fit(X, Y)
        assert (seen, threads()) == ({1}, 3)
