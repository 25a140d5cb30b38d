"""What commands take out of a run folder: its model, its settings and its unchanged table."""

import shlex
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from evoens.cli.plugins import plugin_digest, split_spec, with_files
from evoens.cli.rows import Data
from evoens.cli.settings import Settings, checked
from evoens.data.tables.durations import CLOCK
from evoens.data.tables.names import listing
from evoens.storage.model_file import load
from evoens.storage.run_folder import SETTINGS, Record, RunFolder


def open_model(path: Path) -> Any:
    if not path.exists():
        raise FileNotFoundError(f"There is no run folder or model file {path}.")
    return RunFolder(path).read_model() if path.is_dir() else load(path)


def stored_settings(folder: RunFolder, record: Record) -> Settings:
    try:
        return checked(Settings, record.settings)
    except ValueError as error:
        raise ValueError(f"{folder.path / SETTINGS} is damaged. {error}") from error


def unchanged_data(settings: Settings, record: Record) -> Data:
    """The estimator checks its training rows too, but never sees the held-out ones."""
    if Path(settings.data).is_absolute() and not Path(settings.data).exists():
        raise FileNotFoundError(f"There is no file {settings.data}. --table says where it is now.")
    former = list(record.columns) if record.former_rows else None
    data, before = Data.load(settings, former), record.columns
    # Earlier versions took durations and some dates for labels.
    timed = (c.name for c in data.table.schema.columns if c.kind == "date" or c.unit == CLOCK)
    now = data.digests()
    if labels := [name for name in timed if before.get(name) != now.get(name)]:
        with suppress(ValueError):  # then they have simply changed
            relabelled = replace(settings, categories=[*(settings.categories or ()), *labels])
            now = (data := Data.load(relabelled, former)).digests()
    if data.table.n_rows != record.n_rows:
        change = f"it had {record.n_rows:,} rows and now has {data.table.n_rows:,}"
    elif changed := [name for name in before | now if before.get(name) != now.get(name)]:
        change = f"it differs in the column {listing(changed)}"
    elif list(before) != list(now):
        change = "its columns are in another order"
    else:
        return data
    raise ValueError(f"The table {settings.data} has changed since the run began: {change}.")


def why_no_scores(folder: RunFolder, record: Record) -> str:
    if (count := record.n_held_out) == 0 or not stored_settings(folder, record).holdout:
        return "No rows were held out, so this run has no held-out scores."
    return (
        f"{f'{count:,} rows' if count else 'Rows'} were held out, but are not scored yet: "
        "`evoens report RUN --table TABLE` scores them."
    )


def with_named_plugins(settings: Settings, record: Record, named: list[str]) -> Settings:
    """Only files that the user names now are run. They are recognised by their contents."""
    files = [(split_spec(spec) or (spec,))[0] for spec in named]
    by_digest = {plugin_digest(file): file for file in files}

    def named_again(stored: str) -> str:
        if found := by_digest.get(record.plugins.get(stored, "")):
            return found
        if Path(stored).name in {Path(file).name for file in files}:
            raise ValueError(f"Cannot go on: the plug-in file {Path(stored).name} has changed.")
        raise ValueError(
            "The run used a plug-in file, and evoens runs no code that a run folder names. "
            f"If you trust the file, name it again: --plugin {shlex.quote(stored)}"
        )

    settings = with_files(settings, named_again)
    for digest, file in by_digest.items():
        if digest not in record.plugins.values():
            raise ValueError(f"Cannot go on with the plug-in file {file}: the run did not use it.")
    return settings
