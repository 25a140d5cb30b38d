"""Using one point of a run's fronts: predicting a table, and exporting."""

import io
import os
import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from evoens.cli.settings import FileFormat
from evoens.cli.stored import open_model
from evoens.cli.terminal import say, tell
from evoens.data.tables import Chunk, Column, Schema, TableStream, write_csv
from evoens.inputs.encoder import Encoder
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

    stored = getattr(model, "table_schema_", None)
    schema = _schema_of(model._encoder, stored, hasattr(model, "feature_names_in_"))
    stream = TableStream(table, schema, needed, id_column=id_column, **file_format.read_options())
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


def _schema_of(encoder: Encoder, stored: dict[str, Any] | None, header: bool) -> Schema:
    """The training file's, with the model's labels. A model fitted from Python saw no file."""
    if stored:
        schema = Schema.from_dict(stored)
    else:
        plain = (
            Column(name, encoder.kinds.get(at, "text")) for at, name in enumerate(encoder.names)
        )
        columns = tuple(encoder.writing.columns.get(*pair) for pair in enumerate(plain))
        schema = Schema(columns, header=header, decimal=encoder.writing.decimal)
    labels = {encoder.names[index]: tuple(encoder.labels(index)) for index in encoder.needed}
    columns = tuple(
        replace(column, categories=column.categories or labels.get(column.name, ()))
        for column in schema.columns
    )
    return replace(schema, columns=columns)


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
