"""Two one-thread Dask workers against one, and what limits further scaling.

With --quick it starts no cluster.
"""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import cloudpickle
import numpy as np
from distributed import LocalCluster

from evoens import EvoEnsembleClassifier
from evoens.evolution.cluster import connect, packed
from evoens.evolution.executors import ThreadExecutor
from evoens.stages import load_kernels
from runs.benchmarks.common import Parser, load_split, show, timed


class Meter(ThreadExecutor):
    """Trains on one thread while the loop waits, so all the remaining time is serial."""

    def __init__(self, workbench, weigh):
        super().__init__(workbench, 1)
        self.weigh, self.n_folds = weigh, len(workbench.folds)
        self.data_bytes = len(cloudpickle.dumps(workbench)) if weigh else 0
        self.seconds, self.sizes = [], []  # per generation; per task

    def run(self, tasks, should_stop):
        start = perf_counter()
        results = list(super().run(tasks, should_stop))
        self.seconds.append(perf_counter() - start)
        if self.weigh:
            pairs = zip(tasks, results, strict=True)
            self.sizes += [len(packed(task)) + len(packed(done)) for task, done in pairs]
        return iter(results)


def metered_fit(X, y, weigh=False, **settings):
    """The seconds in all, and the last meter. Packing tasks counts as serial, as on a cluster."""
    meters = []

    class Metered(EvoEnsembleClassifier):
        def _executor(self, workbench):
            meters.append(Meter(workbench, weigh))
            if len(meters) > 1:  # constructed inputs have widened the data
                meters[-1].seconds, meters[-1].sizes = meters[0].seconds, meters[0].sizes
            return meters[-1]

    return timed(Metered(n_jobs=1, **settings).fit, X, y)[1], meters[-1]


@contextmanager
def local_cluster(n_workers):
    """The scheduler runs in this process; every port is on loopback."""
    local = dict(host="127.0.0.1", dashboard_address="127.0.0.1:0", protocol="tcp")
    quiet = dict(scheduler_kwargs=dict(dashboard=False), silence_logs=50)
    with (
        TemporaryDirectory() as folder,
        LocalCluster(n_workers=0, processes=False, **local, **quiet) as cluster,
        connect(cluster.scheduler_address) as client,
    ):
        command = [sys.executable, "-m", "dask", "worker", cluster.scheduler_address]
        command += ["--host", "127.0.0.1", "--nthreads", "1", "--no-nanny", "--no-dashboard"]
        command += ["--dashboard-address", "127.0.0.1:0", "--local-directory", folder]
        options = dict(cwd=Path(__file__).parents[2], stderr=subprocess.DEVNULL)
        workers = [subprocess.Popen(command, **options) for _ in range(n_workers)]
        try:
            client.wait_for_workers(n_workers, timeout=120)
            client.run(load_kernels)
            # Workers import what they need in their first fit, which is therefore not timed.
            EvoEnsembleClassifier(client=client, n_generations=0).fit([[0], [1]] * 5, [0, 1] * 5)
            yield client
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def compare_workers(name, X, y, settings):
    seconds, answers = {}, []
    for n_workers in (1, 2):
        with local_cluster(n_workers) as client:
            model = EvoEnsembleClassifier(client=client, **settings)
            seconds[n_workers] = timed(model.fit, X, y)[1]
        answers.append(model.predict_proba(X))
    same = np.array_equal(*answers)
    rows = [
        dict(workers=n, seconds=took, speed_up=seconds[1] / took, same_model=same)
        for n, took in seconds.items()
    ]
    show(rows, f"cluster_speed_{name}")


def estimate_scaling(name, X, y, settings):
    seconds, meter = metered_fit(X, y, weigh=True, **settings)
    serial = 1 - sum(meter.seconds) / seconds
    per_generation = len(meter.sizes) / len(meter.seconds)
    costs = dict(
        serial_share=serial,
        data_mb_per_worker=meter.data_bytes / 1e6,
        mb_per_child=np.mean(meter.sizes) * meter.n_folds / 1e6,
        tasks_per_generation=per_generation,
    )
    show([costs], f"cluster_costs_{name}")
    print("An upper estimate, by Amdahl's law with at most one worker per task:")
    rows = [
        dict(workers=n, speed_up=1 / (serial + (1 - serial) / min(n, per_generation)))
        for n in (2, 4, 8, 16, 32, 64)
    ]
    show(rows, f"cluster_scaling_{name}")


def selection_share(name, X, y, size):
    rows = []
    for algorithm in ("nsga2", "moead"):
        settings = dict(algorithm=algorithm, population_size=size, n_generations=1)
        seconds, meter = metered_fit(X, y, **settings)
        share = 1 - sum(meter.seconds) / seconds
        rows.append(settings | dict(rows=len(y), seconds=seconds, share_not_training=share))
    show(rows, f"cluster_selection_{name}")


def main():
    arguments = Parser(__doc__, ["adult"])
    arguments.add_argument("--rows", type=int, help="use only the first training rows")
    arguments.add_argument("--population", type=int, default=16)
    arguments.add_argument("--generations", type=int, default=4)
    arguments.add_argument("--large-population", type=int, default=1000, help="0 skips that part")
    arguments.add_argument("--large-rows", type=int, default=500)
    given = arguments.parse_args()
    settings = dict(population_size=given.population, n_generations=given.generations)
    load_kernels()
    for name in given.tables:
        parts = load_split(name)
        X, y = parts.X[: given.rows], parts.y[: given.rows]
        if not given.quick:
            compare_workers(name, X, y, settings)
        estimate_scaling(name, X, y, settings)
        if given.large_population:
            few = slice(given.large_rows)
            selection_share(name, X[few], y[few], given.large_population)


if __name__ == "__main__":
    main()
