"""What commands take out of a run folder: its model, its settings and its unchanged table."""

from pathlib import Path
from typing import Any

from evoens.cli.rows import Data
from evoens.cli.settings import Settings, checked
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
    data = Data.load(settings, list(record.columns) if record.former_rows else None)
    before, now = record.columns, data.digests()
    if data.table.n_rows != record.n_rows:
        change = f"it had {record.n_rows:,} rows and now has {data.table.n_rows:,}"
    elif changed := [name for name in before | now if before.get(name) != now.get(name)]:
        change = f"it differs in the column {listing(changed)}"
    elif list(before) != list(now):
        change = "its columns are in another order"
    else:
        return data
    raise ValueError(f"The table {settings.data} has changed since the run began: {change}.")
