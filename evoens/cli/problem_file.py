"""Problem files: the settings of an experiment, in TOML."""

import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Any

from evoens.cli.fitting import NoPickError, anchored, default_folder, start_run
from evoens.cli.settings import Settings, checked
from evoens.cli.terminal import say
from evoens.storage.run_folder import RunFolder


def read_problem(path: Path) -> list[Settings]:
    """The settings for each seed. Paths in the file start from its own folder."""
    if not path.is_file():
        raise FileNotFoundError(f"There is no problem file {path}.")
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if "seed" in values and "seeds" in values:
            raise ValueError("Give seed or seeds, not both.")
        seeds = values.pop("seeds", [values.get("seed", 0)])
        if not isinstance(seeds, list) or not seeds:
            raise ValueError("seeds is a list, such as [0, 1, 2].")
        if isinstance(values.get("data"), int):
            values["data"] = f"openml:{values['data']}"
        runs = [checked(Settings, values | {"seed": seed}, also=("seeds",)) for seed in seeds]
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
    return list({run.seed: anchored(run, path.parent) for run in runs}.values())


def run_problem(
    path: Path, changes: dict[str, Any], out: Path | None, overwrite: bool, scheduler: str | None
) -> None:
    """Several seeds get a folder each."""
    runs, out = read_problem(path), out or default_folder(path.name)
    changed = (replace(settings, **changes) for settings in runs)
    folders = {out / f"seed-{each.seed}" if len(runs) > 1 else out: each for each in changed}
    for folder, settings in folders.items():
        RunFolder(folder).check_free(overwrite, Path(settings.data))
    unmet = []
    for folder, settings in folders.items():
        if len(folders) > 1:
            say()
            say(f"Seed {settings.seed}", "bold")
        try:
            start_run(settings, folder, overwrite, scheduler)
        except NoPickError as error:  # another seed may do better
            unmet.append(f"{folder}: {error}")
    if unmet:
        raise NoPickError("\n".join(unmet))
