"""The one path that fit, run and resume take: from settings to a filled run folder."""

import platform
import re
import shlex
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path

from evoens import __version__
from evoens.cli.estimator import cluster, make_estimator
from evoens.cli.plugins import plugin_digest, plugin_files, with_files
from evoens.cli.reporting import draw, score_held_out
from evoens.cli.rows import Data
from evoens.cli.settings import Settings
from evoens.cli.stored import why_no_scores
from evoens.cli.summary import print_result
from evoens.cli.terminal import say, tell
from evoens.cli.watching import Checkpoints, RunMonitor
from evoens.data.identities import IdentityWarning
from evoens.evolution.state import State
from evoens.exits import SignalExit, refusing_exit
from evoens.storage.run_folder import Record, RunFolder

_LIBRARIES = ("numpy", "scipy", "numba", "pandas", "scikit-learn", "pymoo", "deap")
_LEAST_SECONDS_LEFT = 0.5


class NoPickError(ValueError):
    """The run is saved, but none of its ensembles meets the constraints."""


def default_folder(source: str, suffix: str = "") -> Path:
    name = re.sub(r"[^\w-]+", "-", Path(source).name.split(".")[0])
    return Path("runs", "out", (name or "run") + suffix)


def anchored(settings: Settings, base: Path) -> Settings:
    """The settings with absolute paths, so that a run resumes from any folder."""
    table = base / settings.data
    settings = replace(settings, data=str(table.resolve())) if table.is_file() else settings
    return with_files(settings, lambda file: (base / file).resolve())


def record_of(settings: Settings, data: Data) -> Record:
    versions = {"evoens": __version__, "python": platform.python_version()}
    return Record(
        settings=asdict(settings),
        versions=versions | {name: version(name) for name in _LIBRARIES},
        n_rows=data.table.n_rows,
        columns=data.digests(),
        plugins={file: plugin_digest(file) for file in plugin_files(settings)},
        former_rows=data.former,
    )


def start_run(settings: Settings, out: Path, overwrite: bool, scheduler: str | None) -> None:
    settings, folder = anchored(settings, Path.cwd()), RunFolder(out)
    folder.check_free(overwrite, Path(settings.data))

    def claim(stack: ExitStack) -> None:
        stack.enter_context(folder.claimed(overwrite, Path(settings.data)))

    evolve(settings, Data.load(settings), folder, scheduler, claim=claim)


@refusing_exit()
def evolve(
    settings: Settings,
    data: Data,
    folder: RunFolder,
    scheduler: str | None,
    checkpoint: State | None = None,
    claim: Callable[[ExitStack], None] = lambda stack: None,
) -> None:
    """Search, save and report. `claim` takes the folder, once the input has proved good."""
    data.describe()
    train, test = data.split(settings.holdout, settings.seed)
    held = f"{len(test):,} are held out (--holdout 0 trains on all)" if test else "none is held out"
    say(f"Training on {len(train):,} rows; {held}.")
    record = replace(record_of(settings, data), n_held_out=len(test))

    with ExitStack() as stack:

        def begin() -> None:
            monitor.signals.install(stack)
            claim(stack)
            stack.callback(checkpoints.flush)  # whatever ends the run
            folder.write_record(record)

        checkpoints = Checkpoints(folder.write_checkpoint)
        monitor = RunMonitor(checkpoint, checkpoints, begin)
        with cluster(scheduler) as client, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "No ensemble meets")  # said last, as an error
            warnings.filterwarnings("ignore", category=IdentityWarning)  # said with the table
            model = make_estimator(settings, data.classify, client)
            if settings.time_limit and checkpoint:
                left = settings.time_limit - checkpoint.history[-1]["seconds"]
                model.time_limit = max(left, _LEAST_SECONDS_LEFT)
            model.table_schema_ = data.table.schema.without_labels().to_dict()
            try:
                train.fit(model, monitor=monitor)
            except ConnectionError as error:
                if not hasattr(model, "pick_"):
                    raise
                folder.write_model(model)
                raise ConnectionError(
                    f"{error}\nThe best model so far is saved, and `evoens resume` goes on."
                ) from error
            finally:
                if not monitor.bar.disable:
                    monitor.bar.stop()
        folder.write_model(model)
        checkpoints.flush()
        monitor.signals.at_once = monitor.signals.received is None

        run, no_scores = shlex.quote(str(folder.path)), why_no_scores(folder, record)
        if number := monitor.signals.received:
            print_result(model, None, no_scores)
            plugins = "".join(f" --plugin {shlex.quote(file)}" for file in record.plugins)
            tell(
                f"Stopped early. The best model so far is saved in {run}.\n"
                f"  To go on:                   evoens resume {run}{plugins}\n"
                f"  To score and draw it as is: evoens report {run} "
                f"--table {shlex.quote(settings.data)}{plugins}"
            )
            raise SignalExit(128 + number)
        if holdout := score_held_out(model, train, test) if test else None:
            folder.write_holdout(holdout)
        print_result(model, holdout, no_scores)
        draw(folder, model, record := replace(record, finished=True), (train, test))
        folder.write_record(record)
    say()
    say(f"Saved in {run}. Open report.html there, or list every point: evoens show {run}")
    if model.pick_ is None:
        raise NoPickError(
            f"No ensemble meets the constraints ({', '.join(model.constraints_)}) while doing "
            "better than a constant, so none was picked. The run is kept: search longer with "
            "`evoens resume --generations N`, or use a point that breaks them with --pick ID."
        )
    say(f"To use the pick: evoens predict {run} TABLE    (for another point, add --pick ID)")
