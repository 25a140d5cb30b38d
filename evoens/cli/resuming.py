"""Going on with a stored run, once it is certain that nothing has changed."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

from evoens.cli.fitting import anchored, evolve, record_of
from evoens.cli.plugins import plugin_digest, split_spec, with_files
from evoens.cli.settings import Settings
from evoens.cli.stored import stored_settings, unchanged_data
from evoens.cli.terminal import say, tell
from evoens.storage.run_folder import MODEL, Record, RunFolder


def resume_run(
    path: Path, changes: dict[str, Any], plugins: list[str], scheduler: str | None
) -> None:
    folder = RunFolder(path)
    folder.read_record()  # a wrong path gets no lock file
    with folder.locked():
        if folder.follow_replacement():
            tell(
                f"Going on with the run that is to replace the one in {path}. "
                f"To keep the earlier one instead, delete {folder.replacement}."
            )
        record = folder.read_record()
        budget = {"generations": None, "time_limit": None}
        extended = bool(changes.keys() & budget)
        if record.finished and not extended and (path / MODEL).exists():
            say(f"{path} is finished. --generations N or --time-limit SECONDS extends it.")
            return
        settings = _with_named_plugins(stored_settings(folder, record), record, plugins)
        # A new budget replaces the old one, whose other half would end the run at once.
        settings = replace(settings, **(budget | changes if extended else changes))
        settings = anchored(settings, Path.cwd())
        checkpoint = folder.read_checkpoint()
        if checkpoint and extended:
            _refuse_spent_budget(settings, checkpoint.history[-1])
        data = unchanged_data(settings, record)
        for name, now in record_of(settings, data).versions.items():
            if (before := record.versions.get(name)) != now:
                tell(f"Warning: {name} was {before} and is {now}, which may change the result.")
        where = f"after generation {checkpoint.generation}" if checkpoint else "from its start"
        say(f"Resuming {path} {where}.")
        evolve(settings, data, folder, scheduler, checkpoint)


def _refuse_spent_budget(settings: Settings, last: dict[str, Any]) -> None:
    if settings.generations is not None and settings.generations < last["generation"]:
        raise ValueError(
            f"The run is at generation {last['generation']} already; --generations counts them all."
        )
    if settings.time_limit is not None and settings.time_limit <= last["seconds"]:
        raise ValueError(
            f"The run has used {last['seconds']:.1f} s already; --time-limit counts all its time."
        )


def _with_named_plugins(settings: Settings, record: Record, named: list[str]) -> Settings:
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
