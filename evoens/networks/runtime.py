"""What must be in place while networks train: compiled kernels, and BLAS held to one thread."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock, Thread
from typing import Any

import numpy as np
from joblib import effective_n_jobs, parallel_config
from numba.core.event import Listener, install_listener
from threadpoolctl import OpenBLASController, ThreadpoolController

from evoens.networks.correcting import fit_correction
from evoens.networks.correction import CORRECTION
from evoens.networks.dataset import Dataset, Fold
from evoens.networks.genes import Genes
from evoens.networks.training import train


class _CompileNotice(Listener):
    shown = False

    def on_start(self, event: Any) -> None:
        if not _CompileNotice.shown and event.data["dispatcher"].__module__.startswith("evoens"):
            _CompileNotice.shown = True
            print("evoens: compiling kernels, once per install (some 15 s)", file=sys.stderr)

    def on_end(self, event: Any) -> None:
        pass


@cache
def load_kernels() -> None:
    """Train a toy network, so that compiling is announced and happens before any clock starts."""
    X = np.arange(8, dtype=np.float32)[:, None]
    data = Dataset(X, X[:, 0].copy(), 0, np.ones(8, np.float32), np.zeros(1, int))
    fold = Fold.whole(data)
    with install_listener("numba:compile", _CompileNotice()):
        network = train(Genes("rbf", (2,), epochs=1, focus=1), fold, np.random.default_rng(0))
        settings = dict(axes="columns", n_axes=1, power=2, steps=1)
        genes, rng = Genes(CORRECTION, settings=settings), np.random.default_rng(0)
        correction = fit_correction(genes, fold, rng, network, [network], lambda: None)
        correction.outputs(X, fold.test)


def thread_count(n_jobs: int | None) -> int:
    """joblib's default counts processes, and a multiprocessing worker may start none."""
    with parallel_config(backend="threading"):
        return effective_n_jobs(n_jobs)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class _SingleThreadedBlas:
    """BLAS threads would fight ours and make results depend on their number.

    Under MKL and OpenMP a limit holds for one thread, so every thread that trains enters this.
    Elsewhere it is process-wide, so those who overlap share it and the last one to end lifts it.
    """

    def __init__(self) -> None:
        self._lock, self._users, self._shared = Lock(), 0, ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                _process_wide(lambda: self._shared.enter_context(_blas().limit(limits=1)))
            self._users += 1
        try:
            with _blas().limit(limits=1):
                yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    _process_wide(self._shared.close)


def _process_wide(change_limit: Callable[[], object]) -> None:
    """In a thread of its own, so that what holds for one thread only ends with it."""
    # threadpoolctl ignores all threads but the first that set a limit, unless that is cleared.
    OpenBLASController.clear_controlling_thread(force=True)
    thread = Thread(target=change_limit)
    thread.start()
    thread.join()


single_threaded_blas = _SingleThreadedBlas()
