"""Using one point of a run's fronts: predicting a table, and exporting."""

import io
import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evoens.cli.settings import FileFormat
from evoens.cli.stored import open_model
from evoens.cli.terminal import say, tell
from evoens.data.tables import Chunk, Column, Schema, TableStream, write_csv
from evoens.inputs.encoder import Encoder
from evoens.storage.run_folder import RunFolder


@dataclass(frozen=True)
class Extras:
    """What to write beside each prediction."""

    proba: bool
    interval: float | None
    n_reasons: int


def predict_table(
    model: Any,
    run: Path,
    table: Path,
    file_format: FileFormat,
    out: Path | None,
    extras: Extras,
    id_column: str | None,
) -> None:
    if extras.proba and not hasattr(model, "predict_proba"):
        raise ValueError("--proba is for classification, and this model is for regression.")
    if extras.interval is not None and not hasattr(model, "predict_interval"):
        raise ValueError("--interval is for evolved regressors, and this model is not one.")
    if extras.n_reasons and not hasattr(model, "explain"):
        raise ValueError("--reasons is for evolved models, and this model is not one.")
    if out:
        _refuse_to_replace(out, run, table)
    names = list(model._encoder.names)
    # A model that reads no column still needs one to count the rows by.
    needed = list(getattr(model, "features_", names)) or names[:1]

    stored = getattr(model, "table_schema_", None)
    schema = _schema_of(model._encoder, stored, hasattr(model, "feature_names_in_"))
    stream = TableStream(table, schema, needed, id_column=id_column, **file_format.read_options())
    frames = (_predictions(model, chunk, extras) for chunk in stream)
    if out:
        tell(f"Wrote {write_csv(frames, out):,} predictions to {out}.")
    else:
        _to_stdout(frames)
    for note in stream.notes:
        tell(note)


def export_model(model: Any, run: Path, onnx: Path, interval: float | None) -> None:
    _refuse_to_replace(onnx, run)
    from evoens.storage.onnx_export import export_onnx

    export_onnx(model, onnx, interval)
    say(f"Wrote {onnx}.")


def chosen_point(
    run: Path, pick: str | None, where: list[str] | None, by: str | None, threshold: float | None
) -> Any:
    model = open_model(run)
    if not hasattr(model, "select"):
        if pick or where or by or threshold is not None:
            raise ValueError(f"{run} holds a single model, with no front to choose from.")
        return model
    if pick not in (None, "best", "knee", "lean") and not str(pick).isdecimal():
        raise ValueError(f"--pick takes an id from `evoens show`, knee or lean, not {pick!r}.")
    return model.select(
        int(pick) if pick and pick.isdecimal() else pick,
        where=where or None,
        by=by,
        threshold=threshold,
    )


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


def _predictions(model: Any, chunk: Chunk, extras: Extras) -> pd.DataFrame:
    rows, columns = chunk.frame, {}
    if extras.proba:
        probabilities = model.predict_proba(rows)
        columns = {
            f"probability_{c}": own for c, own in zip(model.classes_, probabilities.T, strict=True)
        }
    plain = extras.proba and not getattr(getattr(model, "ensemble_", None), "decision", None)
    predictions = model._target.decode(probabilities) if plain else model.predict(rows)
    if extras.interval is not None:
        columns["lower"], columns["upper"] = model.predict_interval(rows, extras.interval).T
    if extras.n_reasons:
        columns |= _reasons(model, rows, predictions, extras.n_reasons)
    result = pd.DataFrame({"prediction": predictions} | columns)
    if chunk.ids is not None:
        if chunk.ids.name in result:
            raise ValueError(f"The id column cannot be called {chunk.ids.name!r}.")
        result.insert(0, chunk.ids.name, chunk.ids.to_numpy())
    return result


def _reasons(model: Any, rows: pd.DataFrame, predictions: np.ndarray, count: int) -> dict[str, Any]:
    """The columns that move each row most, either way, and by how much."""
    effects = np.zeros((len(rows), model.n_features_in_))
    many = len(getattr(model, "classes_", ())) > 2
    for label in np.unique(predictions) if many else [None]:
        own = predictions == label if many else slice(None)
        effects[own] = model.explain(rows[own], label).iloc[:, :-1]
    names, columns = np.array(model._encoder.names, object), {}
    strongest = np.argsort(-np.abs(effects), axis=1, kind="stable")[:, :count]
    for rank, places in enumerate(strongest.T, 1):
        own = effects[np.arange(len(rows)), places]
        columns[f"reason_{rank}"] = np.where(own != 0, names[places], "")
        columns[f"effect_{rank}"] = own
    return columns


def _to_stdout(frames: Iterable[pd.DataFrame]) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    try:
        write_csv(frames, sys.stdout)
        sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`: the reader has all it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
