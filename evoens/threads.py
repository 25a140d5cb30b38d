"""How many threads a fit has, and BLAS held to one while it runs."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock, Thread

from joblib import effective_n_jobs, parallel_config
from threadpoolctl import OpenBLASController, ThreadpoolController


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
