"""The folder that a run lives in. Every file in it is replaced whole or not at all."""

from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any

from evoens.data.tables import write_csv
from evoens.evolution.state import State
from evoens.storage.model_file import load, load_object, save_object
from evoens.storage.output_folder import OutputFolder, file_digest, read_json, write_json

FORMAT_VERSION = 1
SETTINGS, CHECKPOINT, MODEL = "settings.json", "checkpoint.evoens", "model.evoens"
HOLDOUT, REPORT = "holdout.json", "report.html"
TABLES = {"front.csv": "front_", "tradeoffs.csv": "tradeoffs_", "history.csv": "history_"}
PICTURES = (
    *("front.png", "history.png", "network.png", "members.png", "fit.png"),
    *("importance.png", "effects.png"),
)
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
    former_rows: bool = True  # it began in evoens 0.2 or earlier, which chose its rows otherwise
    n_held_out: int | None = None  # evoens 0.2 did not record it


def _is_record(values: dict[str, Any]) -> bool:
    """Of any format version. Many other programs keep a settings.json."""
    return "format_version" in values and "evoens" in str(values.get("versions"))


class RunFolder(OutputFolder):
    kind, names = "run", OWN_FILES
    first, progress, result = editable = SETTINGS, CHECKPOINT, MODEL

    def _is_begun_by_evoens(self) -> bool:
        with suppress(ValueError):
            return _is_record(read_json(self.path / SETTINGS))
        return False

    def follow_replacement(self) -> bool:
        """Go on with a run that was cut short before it could replace this one, if there is one."""
        if (self.replacement / SETTINGS).exists():
            self.working = self.replacement
        return self.working != self.path

    def write_record(self, record: Record) -> None:
        write_json(self.working / SETTINGS, {"format_version": FORMAT_VERSION, **asdict(record)})
        self._seal()

    def read_record(self) -> Record:
        path = self.working / SETTINGS
        if not path.is_file():
            raise FileNotFoundError(f"{self.path} is not a run folder: it has no {SETTINGS}.")
        if not _is_record(values := read_json(path)):
            raise ValueError(f"{self.path} is not a run folder: its {SETTINGS} is not evoens's.")
        if (version := values.pop("format_version")) != FORMAT_VERSION:
            raise ValueError(
                f"{self.path} has format version {version}, but this evoens reads version "
                f"{FORMAT_VERSION}. Upgrade evoens to open a newer run."
            )
        try:
            return Record(**values)
        except TypeError as error:
            raise ValueError(f"{path} is damaged ({error}).") from error

    def write_checkpoint(self, state: State) -> None:
        save_object(state, self.working / CHECKPOINT)

    def read_checkpoint(self) -> State | None:
        path = self.working / CHECKPOINT
        if not path.exists():
            return None
        if not isinstance(state := load_object(path), State):
            raise ValueError(f"{path} holds no checkpoint.")
        return state

    def write_model(self, model: Any) -> None:
        """Also writes its tables, and removes the scores and pictures of an earlier model."""
        model.save(self.working / MODEL)
        self.publish()
        self._unseal()
        for name in (HOLDOUT, REPORT, *PICTURES):
            (self.path / name).unlink(missing_ok=True)
        self.write_tables(model)

    def write_tables(self, model: Any) -> None:
        self._unseal()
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
        self._unseal()
        write_json(self.path / HOLDOUT, {"model": file_digest(self.path / MODEL), "scores": scores})

    def read_holdout(self) -> dict[str, Any] | None:
        """The held-out scores, if they are those of the model that is in the folder now."""
        if not (self.path / HOLDOUT).exists():
            return None
        stored = read_json(self.path / HOLDOUT)
        is_current = stored.get("model") == file_digest(self.path / MODEL)
        return stored.get("scores") if is_current else None
