"""Using one point of a run's fronts: predicting a table, and exporting."""

import io
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from evoens.cli.settings import FileFormat
from evoens.cli.stored import open_model
from evoens.cli.terminal import say, tell
from evoens.data.tables import Chunk, Column, Schema, TableStream, write_csv
from evoens.storage.run_folder import RunFolder


def predict_table(
    run: Path,
    table: Path,
    file_format: FileFormat,
    pick: str | None,
    where: list[str] | None,
    out: Path | None,
    proba: bool,
    id_column: str | None,
) -> None:
    model = _chosen(run, pick, where)
    if proba and not hasattr(model, "predict_proba"):
        raise ValueError("--proba is for classification, and this model is for regression.")
    if out:
        _refuse_to_replace(out, run, table)
    names = list(model._encoder.names)
    # A model that reads no column still needs one to count the rows by.
    needed = list(getattr(model, "features_", names)) or names[:1]

    def read(schema: Schema) -> TableStream:
        return TableStream(table, schema, needed, id_column=id_column, **file_format.read_options())

    stored = getattr(model, "table_schema_", None)
    stream = read(Schema.from_dict(stored) if stored else _schema_of(model, read))
    frames = (_predictions(model, chunk, proba) for chunk in stream)
    if out:
        tell(f"Wrote {write_csv(frames, out):,} predictions to {out}.")
    else:
        _to_stdout(frames)
    for note in stream.notes:
        tell(note)


def export_model(run: Path, onnx: Path, pick: str | None, where: list[str] | None) -> None:
    model = _chosen(run, pick, where)
    _refuse_to_replace(onnx, run)
    from evoens.storage.onnx_export import export_onnx

    export_onnx(model, onnx)
    say(f"Wrote {onnx}.")


def _chosen(run: Path, pick: str | None, where: list[str] | None) -> Any:
    model = open_model(run)
    if not hasattr(model, "select"):
        if pick or where:
            raise ValueError(f"{run} holds a single model, with no front to choose from.")
        return model
    if pick not in (None, "best", "knee") and not str(pick).isdecimal():
        raise ValueError(f"--pick takes an id from `evoens show`, or knee, not {pick!r}.")
    return model.select(int(pick) if pick and pick.isdecimal() else pick, where=where or None)


def _refuse_to_replace(out: Path, *inputs: Path) -> None:
    if out.is_dir():
        raise IsADirectoryError(f"{out} is a folder. Name a file to write.")
    for path in inputs:
        for kept in RunFolder(path).own_files() if path.is_dir() else [path]:
            if out.exists() and kept.exists() and out.samefile(kept):
                raise ValueError(f"Writing to {out} would destroy an input. Name another file.")


def _schema_of(model: Any, read: Callable[[Schema], TableStream]) -> Schema:
    """For a model that was fitted from Python, and so never saw a file.

    Its encoder counts truth values as numbers, so the file's first rows tell those apart.
    """
    encoder, header = model._encoder, hasattr(model, "feature_names_in_")
    as_text = Schema(tuple(Column(name, "text") for name in encoder.names), header=header)
    first, columns = next(iter(read(as_text))).frame, []
    for index, (name, kind) in enumerate(zip(encoder.names, encoder.kinds, strict=True)):
        cells = first[name] if kind == "number" and name in first else pd.Series()
        is_boolean = cells.astype(str).str.lower().isin(["true", "false"]).any()
        labels = tuple(level for level in encoder.levels.get(index, ()) if level is not None)
        # Of two labels the encoder keeps one, and the other must not be reported as new.
        columns.append(Column(name, "boolean" if is_boolean else kind, labels * (len(labels) > 1)))
    return Schema(tuple(columns), header=header)


def _predictions(model: Any, chunk: Chunk, proba: bool) -> pd.DataFrame:
    if proba:
        probabilities = model.predict_proba(chunk.frame)
        result = pd.DataFrame(probabilities, columns=[f"probability_{c}" for c in model.classes_])
        result.insert(0, "prediction", model._target.decode(probabilities))
    else:
        result = pd.DataFrame({"prediction": model.predict(chunk.frame)})
    if chunk.ids is not None:
        if chunk.ids.name in result:
            raise ValueError(f"The id column cannot be called {chunk.ids.name!r}.")
        result.insert(0, chunk.ids.name, chunk.ids.to_numpy())
    return result


def _to_stdout(frames: Iterable[pd.DataFrame]) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    try:
        write_csv(frames, sys.stdout)
        sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`: the reader has all it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
