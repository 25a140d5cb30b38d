"""What follows from a saved model: held-out scores, pictures and report.html."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from evoens.cli.rows import Rows
from evoens.cli.stored import stored_settings, unchanged_data
from evoens.cli.terminal import say
from evoens.storage.run_folder import REPORT, RunFolder


def score_held_out(folder: RunFolder, model: Any, train: Rows, test: Rows) -> dict[str, Any] | None:
    from evoens.report import evaluate  # matplotlib is slow to import, and a stop needs none

    if not test:
        return None
    scores = evaluate(model, test.X, test.y, train.y, test.sample_weight)
    if (identity := test.identity) is not None and train.identity is not None:
        known = identity.isin(train.identity).to_numpy()
        parts = {f"new {identity.name}": ~known, f"known {identity.name}": known}
        scores["subsets"] = {
            name: evaluate(model, rows.X, rows.y, train.y, rows.sample_weight)
            for name, mask in parts.items()
            if len(rows := test.where(mask)) > 1
        }
    folder.write_holdout(scores)
    return scores


def draw(folder: RunFolder, model: Any, rows: Rows | None) -> None:
    """Without rows, the pictures that need them stay as they are."""
    from evoens.report import write_figures, write_report

    write_figures(model, folder.path, *((rows.X, rows.y) if rows else ()))
    write_report(model, folder.path / REPORT, folder.read_holdout(), folder.path)


def redraw(path: Path, table: str | None) -> None:
    folder, rows = RunFolder(path), None
    folder.read_record()  # a wrong path gets no lock file
    with folder.locked():
        model, record = folder.read_model(), folder.read_record()
        if table:
            settings = replace(stored_settings(folder, record), data=table)
            train, test = unchanged_data(settings, record).split(settings.holdout, settings.seed)
            score_held_out(folder, model, train, test)
            rows = test or train
        folder.write_tables(model)
        draw(folder, model, rows)
    say(f"Wrote {path / REPORT} and the pictures beside it.")
