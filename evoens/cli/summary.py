"""A run's results in the terminal. Search scores and held-out scores never share a heading."""

from pathlib import Path
from typing import Any

import pandas as pd

from evoens.cli.stored import open_model, stored_settings, why_no_scores
from evoens.cli.terminal import interval_text, print_table, say
from evoens.report.findings import Holdout, baseline_name, choice_notes, findings, shortlist
from evoens.report.measures import own_names
from evoens.report.points import lean_point
from evoens.storage.run_folder import SETTINGS, RunFolder

_LEFT_TO_THE_FILES = ["operator", "generation", "lean"]
_COLOURS = {"good": "green", "doubtful": "yellow", "bad": "bold red"}


def show_run(path: Path) -> None:
    model, folder, holdout = open_model(path), RunFolder(path), None
    no_scores = "A model file holds no held-out scores."
    if not hasattr(model, "tradeoffs_"):
        raise ValueError(f"{path} holds a single model, with no fronts to show.")
    if (path / SETTINGS).exists():
        record, holdout = folder.read_record(), folder.read_holdout()
        settings = stored_settings(folder, record)
        no_scores = why_no_scores(folder, record)
        state = "finished" if record.finished else "not finished"
        say(f"Table {settings.data}, {record.n_rows:,} rows; seed {settings.seed}; {state}.")
    print_result(model, holdout, no_scores)
    marks = {lean_point(model): "<- lean", model.pick_: "<- pick"}
    for title, front in {"networks": model.front_, "ensembles": model.tradeoffs_}.items():
        shown = front.sort_values("error", kind="stable")
        shown = shown.drop(columns=_LEFT_TO_THE_FILES, errors="ignore")
        say()
        say(f"Front of {title}, after generation {model.n_generations_}", "bold")
        print_table(_with_held_out(shown, model, holdout, intervals=False), marks)
    if holdout:
        say()
        _print_holdout(holdout)


def print_result(model: Any, holdout: Holdout | None, no_scores: str) -> None:
    """The answer, and the few points worth choosing."""
    say()
    for topic, text, level in findings(model, holdout, no_scores):
        say(f"{topic + ':':<12}{text}", _COLOURS.get(level))
    roles, points = shortlist(model), model.tradeoffs_
    scored = holdout["metrics"] if holdout else ()
    names = ["n_parameters", "error", "expected_error"]
    names += [name for name in own_names(model) if name not in scored]
    shown = points.loc[list(roles)].filter(names)
    if "expected_error" in shown and shown["expected_error"].equals(shown["error"]):
        del shown["expected_error"]
    shown.insert(0, "choice", list(roles.values()))
    say()
    say("Points worth choosing" if model.pick_ is not None else "What comes closest", "bold")
    print_table(_with_held_out(shown, model, holdout, intervals=True))
    say()
    for note in choice_notes(model):
        say(note)
    source = "the training rows" if model.cv is None else "out-of-fold predictions"
    say(f"error is {model.metric_} on {source}. Such scores guided the search: no test scores.")
    if holdout:
        say(f"Brackets hold {holdout['confidence']:.0%} intervals.")


def _with_held_out(
    points: pd.DataFrame, model: Any, holdout: Holdout | None, intervals: bool
) -> pd.DataFrame:
    """Adds the metric and the run's own objectives."""
    if not holdout:
        return points
    first, *others = holdout["metrics"]
    columns = {}
    for name in [first, *(name for name in others if name in own_names(model))]:
        scores = (holdout["points"][str(id)][name] for id in points.index)
        columns[f"held-out {name}"] = [
            interval_text(**each) if intervals and name == first else interval_text(each["value"])
            for each in scores
        ]
    return points.assign(**columns)


def _print_holdout(holdout: Holdout) -> None:
    pick = holdout["pick"]
    rows = {} if pick is None else {f"pick ({pick})": holdout["points"][str(pick)]}
    for name, part in holdout.get("subsets", {}).items() if rows else ():
        rows[f"  {name} ({part['n_rows']:,} rows)"] = part["points"][str(pick)]
    rows[f"trivial baseline ({baseline_name(holdout)})"] = holdout["baseline"]
    level = f"{holdout['confidence']:.0%}"
    say(f"Scores on {holdout['n_rows']:,} held-out rows, with {level} intervals", "bold")
    table = pd.DataFrame(rows).T[holdout["metrics"]]
    print_table(table.map(lambda score: interval_text(**score), na_action="ignore"))
