"""The folder that a run lives in. Every file in it is replaced whole or not at all."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from evoens.data.tables import write_csv
from evoens.evolution.state import State
from evoens.files import replacing
from evoens.storage.model_file import load, load_object, save_object

FORMAT_VERSION = 1
SETTINGS, CHECKPOINT, MODEL = "settings.json", "checkpoint.evoens", "model.evoens"
HOLDOUT, REPORT = "holdout.json", "report.html"
TABLES = {"front.csv": "front_", "tradeoffs.csv": "tradeoffs_", "history.csv": "history_"}
PICTURES = ("front.png", "history.png", "network.png", "members.png", "fit.png")
# The settings come first: a folder that is half cleared must not pass for a run.
OWN_FILES = (SETTINGS, CHECKPOINT, MODEL, HOLDOUT, *TABLES, REPORT, *PICTURES)


@dataclass(frozen=True)
class Record:
    """What settings.json says of a run."""

    settings: dict[str, Any]
    versions: dict[str, str]
    n_rows: int
    columns: dict[str, str]  # a digest of each column in use
    plugins: dict[str, str] = field(default_factory=dict)  # a digest of each plug-in file
    finished: bool = False


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


class RunFolder:
    """Anyone may read. Write only inside `locked()`."""

    def __init__(self, path: str | PathLike[str], names: tuple[str, ...] = OWN_FILES) -> None:
        self.path, self._names = Path(path), names

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps out a second writer. The system lifts the lock when its holder dies."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout:
            raise BlockingIOError(f"Another evoens process is writing to {self.path}.") from None
        with held:
            for name in self._names:  # drafts that a killed writer left
                for draft in self.path.glob(f".{name}.*.tmp"):
                    draft.unlink()
            yield

    def own_files(self) -> list[Path]:
        return [self.path / name for name in self._names if (self.path / name).exists()]

    def check_free(self, overwrite: bool, table: Path) -> None:
        """Refuse to replace anything unasked, and ever to replace the `table` being read."""
        if table.exists() and any(map(table.samefile, self.own_files())):
            raise FileExistsError(f"Writing to {self.path} would replace {table}. Change --out.")
        if self.path.exists() and not self.path.is_dir():
            raise NotADirectoryError(f"{self.path} is a file. A run needs a folder.")
        if not overwrite and (found := self.own_files()):
            holds = "a run" if found[0].name == SETTINGS else found[0].name
            raise FileExistsError(
                f"{self.path} already holds {holds}. Choose another --out, or add --overwrite."
            )

    def clear(self) -> None:
        for path in self.own_files():
            path.unlink()

    def write_record(self, record: Record) -> None:
        self._write_json(SETTINGS, {"format_version": FORMAT_VERSION, **asdict(record)})

    def read_record(self) -> Record:
        if not (self.path / SETTINGS).is_file():
            raise FileNotFoundError(f"{self.path} is not a run folder: it has no {SETTINGS}.")
        values = self._read_json(SETTINGS)
        if (version := values.pop("format_version", None)) != FORMAT_VERSION:
            raise ValueError(
                f"{self.path} has format version {version}, but this evoens reads version "
                f"{FORMAT_VERSION}. Upgrade evoens to open a newer run."
            )
        try:
            return Record(**values)
        except TypeError as error:
            raise ValueError(f"{self.path / SETTINGS} is damaged ({error}).") from error

    def write_checkpoint(self, state: State) -> None:
        save_object(state, self.path / CHECKPOINT)

    def read_checkpoint(self) -> State | None:
        path = self.path / CHECKPOINT
        if not path.exists():
            return None
        if not isinstance(state := load_object(path), State):
            raise ValueError(f"{path} holds no checkpoint.")
        return state

    def write_model(self, model: Any) -> None:
        """Also writes its tables, and removes the scores and pictures of an earlier model."""
        model.save(self.path / MODEL)
        for name in (HOLDOUT, REPORT, *PICTURES):
            (self.path / name).unlink(missing_ok=True)
        self.write_tables(model)

    def write_tables(self, model: Any) -> None:
        for name, attribute in TABLES.items():
            table = getattr(model, attribute)
            write_csv(table, self.path / name, index=table.index.name is not None)

    def read_model(self) -> Any:
        if not (self.path / MODEL).exists():
            self.read_record()
            raise FileNotFoundError(
                f"{self.path} has no model yet. If its run is no longer going, "
                f"`evoens resume {self.path}` finishes it."
            )
        return load(self.path / MODEL)

    def write_holdout(self, scores: dict[str, Any]) -> None:
        self._write_json(HOLDOUT, {"model": file_digest(self.path / MODEL), "scores": scores})

    def read_holdout(self) -> dict[str, Any] | None:
        """The held-out scores, if they are those of the model that is in the folder now."""
        if not (self.path / HOLDOUT).exists():
            return None
        stored = self._read_json(HOLDOUT)
        is_current = stored.get("model") == file_digest(self.path / MODEL)
        return stored.get("scores") if is_current else None

    def _write_json(self, name: str, values: dict[str, Any]) -> None:
        with replacing(self.path / name) as stream:
            stream.write(json.dumps(values, indent=1).encode() + b"\n")

    def _read_json(self, name: str) -> dict[str, Any]:
        try:
            return dict(json.loads((self.path / name).read_bytes()))
        except (ValueError, TypeError) as error:
            raise ValueError(f"{self.path / name} is damaged ({error}).") from error
