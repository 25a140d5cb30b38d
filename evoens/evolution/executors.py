"""Runs tasks on this machine's cores."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import Protocol

from evoens.evolution.tasks import Result, Stopped, Task, Workbench, train_twin
from evoens.threads import single_threaded_blas


class Executor(Protocol):
    def run(self, tasks: Sequence[Task], should_stop: Callable[[], bool]) -> Iterator[Result]:
        """Results in the tasks' order. Soon after `should_stop()` holds, it raises Stopped."""

    def close(self) -> None:
        """Give up what is under way and leave nothing running."""


class ThreadExecutor:
    """The kernels release the GIL, so threads use all cores and share the data."""

    def __init__(self, workbench: Workbench, n_threads: int) -> None:
        self._workbench, self._closed = workbench, Event()
        self._pool = ThreadPoolExecutor(n_threads, "evoens")

    def run(self, tasks: Sequence[Task], should_stop: Callable[[], bool]) -> Iterator[Result]:
        def check() -> None:
            if self._closed.is_set() or should_stop():
                raise Stopped

        @single_threaded_blas()
        def train(task: Task) -> Result:
            return train_twin(self._workbench, task, check)

        return self._pool.map(train, tasks)

    def close(self) -> None:
        self._closed.set()
        self._pool.shutdown(cancel_futures=True)
