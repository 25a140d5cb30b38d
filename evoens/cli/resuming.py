"""Going on with a stored run, once it is certain that nothing has changed."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from evoens.cli.fitting import anchored, evolve, record_of
from evoens.cli.settings import Settings
from evoens.cli.stored import stored_settings, unchanged_data, with_named_plugins
from evoens.cli.terminal import say, tell
from evoens.storage.run_folder import MODEL, RunFolder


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
        settings = with_named_plugins(stored_settings(folder, record), record, plugins)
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
