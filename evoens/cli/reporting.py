"""What follows from a saved model: held-out scores, pictures and report.html."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from sklearn.base import is_classifier

from evoens import report
from evoens.cli.estimator import make_estimator
from evoens.cli.rows import Rows
from evoens.cli.stored import stored_settings, unchanged_data, why_no_scores, with_named_plugins
from evoens.cli.terminal import say, tell
from evoens.storage.run_folder import REPORT, Record, RunFolder


@contextmanager
def _expecting_new_labels() -> Iterator[None]:
    """Rows of the training table are spelled as in training, whatever labels a few of them have."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s)Column .* holds only labels")
        yield


@_expecting_new_labels()
def score_held_out(model: Any, train: Rows, test: Rows) -> dict[str, Any]:
    def scores_of(rows: Rows) -> dict[str, Any]:
        more = rows.sample_weight, rows.context, rows.groups
        return report.evaluate(model, rows.X, rows.y, train.y, *more)

    scores = scores_of(test)
    if (identity := test.identity) is not None and train.identity is not None:
        known = identity.isin(train.identity).to_numpy()
        parts = {f"new {identity.name}": ~known, f"known {identity.name}": known}
        scores["subsets"] = {
            name: scores_of(rows)
            for name, mask in parts.items()
            if len(rows := test.where(mask)) > 1
        }
    return scores


@_expecting_new_labels()
def draw(folder: RunFolder, model: Any, record: Record, split: tuple[Rows, Rows] | None) -> None:
    """Without the training and held-out rows, the pictures that need rows stay as they are."""
    if split:
        rows, dots = split[1] or split[0], bool(split[1]) or model.keep_rows
        report.write_figures(model, folder.path, rows.X, rows.y, dots=dots)
    else:
        report.write_figures(model, folder.path)
    unfinished = (
        f"This run is unfinished: it stopped after generation {max(model.n_generations_, 0)}, and "
        "`evoens resume` goes on with it."
    )
    report.write_report(
        model,
        folder.path / REPORT,
        folder.read_holdout(),
        folder.path,
        table=f"{Path(stored_settings(folder, record).data).name}, {record.n_rows:,} rows",
        notice="" if record.finished else unfinished,
        no_scores=why_no_scores(folder, record),
    )


def redraw(path: Path, table: str | None, plugins: list[str]) -> None:
    folder, split = RunFolder(path), None
    folder.read_record()  # a wrong path gets no lock file
    with folder.locked():
        model, record = folder.read_model(), folder.read_record()
        if plugins and not table:
            raise ValueError("--plugin serves to score the held-out rows, which needs --table.")
        if table:
            settings = replace(stored_settings(folder, record), data=table)
            if plugins:  # the model file holds none of their code
                named = with_named_plugins(settings, record, plugins)
                fresh = make_estimator(named, is_classifier(model))
                model.algorithm, model.objectives = fresh.algorithm, fresh.objectives
                model.metric = fresh.metric
            split = unchanged_data(settings, record).split(settings.holdout, settings.seed)
            if split[1]:
                _rescore(
                    folder, score_held_out(model, *split), bool(record.plugins and not plugins)
                )
        folder.write_tables(model)
        draw(folder, model, record, split)
    say(f"Wrote {path / REPORT} and the pictures beside it.")


def _rescore(folder: RunFolder, scores: dict[str, Any], lacks_plugins: bool) -> None:
    """Scores that were made with the plug-ins are not traded for ones without."""
    earlier, missing = folder.read_holdout(), scores["unscored"].keys()
    if earlier and missing & set(earlier["metrics"]):
        return
    folder.write_holdout(scores)
    if missing and lacks_plugins:
        tell(f"Warning: to score {', '.join(missing)}, name the run's files with --plugin.")
