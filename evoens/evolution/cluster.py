"""Runs the same tasks on a Dask cluster. Needs the extra evoens[dask]."""

import asyncio
import pickle
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from os import cpu_count
from secrets import token_hex
from typing import Any

from evoens.evolution.tasks import Result, Stopped, Task, Workbench, train_twin
from evoens.exits import refusing_exit
from evoens.threads import single_threaded_blas

try:
    import cloudpickle
    from distributed import Client, Future, KilledWorker, Reschedule, Security, comm, get_worker
    from distributed.diagnostics.plugin import SchedulerPlugin, WorkerPlugin
except ImportError:
    Client = None  # type: ignore[assignment,misc]
    SchedulerPlugin = WorkerPlugin = object  # type: ignore[assignment,misc]

CONNECT_SECONDS = 3.0
_POLL_SECONDS = 0.1


@contextmanager
def connect(address: str, timeout: float = CONNECT_SECONDS) -> Iterator[Client]:
    """A Client of the running scheduler at `address`, such as "tcp://127.0.0.1:8786"."""
    if Client is None:
        raise ValueError("Training on a cluster needs Dask: pip install 'evoens[dask]'.")
    if not address:  # Dask would start a cluster of its own, and open ports
        raise ValueError("The scheduler's address is empty. Give one such as tcp://host:8786.")
    try:
        with ThreadPoolExecutor(1) as thread:  # a notebook's own thread already runs a loop
            thread.submit(asyncio.run, asyncio.wait_for(_greet(address), timeout)).result()
    except ValueError as error:
        raise ValueError(f"{address!r} is not a scheduler's address: {error}") from error
    except OSError as error:
        message = f"No Dask scheduler answered at {address} within {timeout:g} s."
        raise ConnectionError(message) from error
    with Client(address, set_as_default=False) as client:
        yield client


async def _greet(address: str) -> None:
    """Client itself would wait for ever on a port that accepts and stays silent."""
    channel = await comm.connect(address, **Security().get_connection_args("client"))
    await channel.close()


class _Resident(WorkerPlugin):
    """The scheduler hands a plugin to each worker once, also to those that join later."""

    def __init__(self, workbench: Workbench) -> None:
        self.workbench, self.evicted = workbench, False

    def teardown(self, worker: Any) -> None:
        self.evicted = True

    def check(self) -> None:
        if self.evicted:
            raise Stopped


class _Janitor(SchedulerPlugin):
    """Withdraws the data of a fit whose process was killed, or whose client was closed."""

    def __init__(self, name: str, owner: str) -> None:
        self.name, self.owner = name, owner

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self.owner:
            scheduler.remove_plugin(self.name)
            scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, self.name)


def packed(value: Task | Result) -> bytes:
    """As bytes, so that Dask neither walks through nor hashes the arrays."""
    return cloudpickle.dumps(value)


def _train_on_worker(name: str, task: bytes) -> bytes:
    resident = get_worker().plugins.get(name)
    if isinstance(resident, _Resident):
        with single_threaded_blas(), refusing_exit(), suppress(Stopped):
            return packed(train_twin(resident.workbench, pickle.loads(task), resident.check))
    raise Reschedule  # the worker is shutting down, or the fit is over and the task is forgotten


async def _fetch(future: Future) -> bytes:
    try:
        return await future
    finally:
        future.release()


class ClusterExecutor:
    """Dask reruns the tasks of a worker that dies; they are pure, so the model stays the same."""

    def __init__(self, workbench: Workbench, client: Client | str) -> None:
        self._name = f"evoens-{token_hex(8)}"
        self._pending: deque[tuple[Future, Any]] = deque()
        with ExitStack() as cleanup:
            if isinstance(client, str):
                client = cleanup.enter_context(connect(client))
            if Client is None or not isinstance(client, Client):
                raise TypeError(f"client is a dask.distributed Client or an address, not {client}.")
            self._client = client
            self._require_connection()
            if not client.nthreads():
                warnings.warn("The cluster has no workers yet. Waiting for one.", stacklevel=2)
            with ThreadPoolExecutor(cpu_count()) as pool:  # or every worker would repeat them
                list(pool.map(single_threaded_blas()(lambda fold: fold.survey), workbench.folds))
            cleanup.callback(self._withdraw)
            client.register_plugin(_Janitor(self._name, client.id))
            client.register_plugin(_Resident(workbench), self._name)
            self._cleanup = cleanup.pop_all()

    def run(self, tasks: Sequence[Task], should_stop: Callable[[], bool]) -> Iterator[Result]:
        loop = self._client.loop.asyncio_loop  # type: ignore[union-attr]
        for place, task in enumerate(tasks):
            self._require_connection()
            if should_stop():
                raise Stopped
            future = self._client.submit(
                _train_on_worker, self._name, packed(task), pure=False, priority=-place
            )
            # Fetched in the background, so that waiting on a dead worker cannot delay a stop.
            fetch = asyncio.run_coroutine_threadsafe(_fetch(future), loop)
            self._pending.append((future, fetch))
        while self._pending:
            while not wait([self._pending[0][1]], _POLL_SECONDS).done:
                self._require_connection()
                if should_stop():
                    raise Stopped
            try:
                result = self._pending.popleft()[1].result()
            except (CancelledError, OSError) as error:
                raise ConnectionError(f"The Dask cluster dropped the work: {error}") from error
            except KilledWorker as error:
                raise ConnectionError(
                    f"{error.allowed_failures + 1} Dask workers died while training one member, "
                    f"the last at {error.last_worker.address}. Their logs may tell why: often it "
                    "is a lack of memory."
                ) from error
            yield pickle.loads(result)

    def close(self) -> None:
        self._cleanup.close()

    def _require_connection(self) -> None:
        if self._client.status != "running":
            raise ConnectionError("The Dask client is not connected to its scheduler.")

    def _withdraw(self) -> None:
        for future, fetch in self._pending:
            fetch.cancel()
            future.release()
        if self._client.status == "running":
            with suppress(OSError, ValueError):  # a scheduler that is gone holds nothing
                self._client.unregister_scheduler_plugin(self._name)
                self._client.unregister_worker_plugin(self._name)
