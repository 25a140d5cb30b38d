"""A run's results as tables. Search scores and held-out scores never share a heading."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evoens.cli.stored import open_model, stored_settings
from evoens.cli.terminal import interval_text, print_table, say
from evoens.storage.run_folder import SETTINGS, RunFolder

_LEFT_TO_THE_FILES = ["operator", "generation"]


def show_run(path: Path) -> None:
    model, folder, holdout = open_model(path), RunFolder(path), None
    if not hasattr(model, "tradeoffs_"):
        raise ValueError(f"{path} holds a single model, with no fronts to show.")
    if (path / SETTINGS).exists():
        record, holdout = folder.read_record(), folder.read_holdout()
        settings = stored_settings(folder, record)
        state = "finished" if record.finished else "not finished"
        say(f"Table {settings.data}, {record.n_rows:,} rows; seed {settings.seed}; {state}.")
    print_results(model, holdout)
    if model.pick_ is None:
        say("No ensemble meets the constraints, so none is picked.", "bold")


def print_results(model: Any, holdout: dict[str, Any] | None, most_rows: int | None = None) -> None:
    source = "the training rows" if model.cv is None else "out-of-fold predictions"
    say()
    say(f"Reached generation {model.n_generations_}; error is {model.metric_}.")
    say(f"The fronts' scores come from {source} and guided the search: they are no test scores.")
    if model.constraints_:
        say(f"Constraints, judged by those scores: {', '.join(model.constraints_)}.")
    for title, front in {"networks": model.front_, "ensembles": model.tradeoffs_}.items():
        shown = _thinned(front.sort_values("error", kind="stable"), most_rows, model.pick_)
        cut = f" ({len(shown)} of {len(front)}; `evoens show` prints all)"
        say()
        say(f"Front of {title}{cut * (len(shown) < len(front))}", "bold")
        shown = shown.drop(columns=_LEFT_TO_THE_FILES, errors="ignore")
        if holdout:
            metric = holdout["metrics"][0]
            values = [holdout["points"][str(id)][metric]["value"] for id in shown.index]
            shown[f"held-out {metric}"] = np.array(values, float)
        print_table(shown, model.pick_)
    say()
    if holdout:
        _print_holdout(holdout)
    else:
        say("This run has no held-out scores.")


def _print_holdout(holdout: dict[str, Any]) -> None:
    pick, trivial = holdout["pick"], "class shares" if "accuracy" in holdout["metrics"] else "mean"
    rows = {} if pick is None else {f"pick ({pick})": holdout["points"][str(pick)]}
    for name, part in holdout.get("subsets", {}).items() if rows else ():
        rows[f"  {name} ({part['n_rows']:,} rows)"] = part["points"][str(pick)]
    rows[f"trivial baseline ({trivial})"] = holdout["baseline"]
    level = f"{holdout['confidence']:.0%}"
    say(f"Scores on {holdout['n_rows']:,} held-out rows, with {level} intervals", "bold")
    print_table(pd.DataFrame(rows).T.map(lambda score: interval_text(**score)))


def _thinned(front: pd.DataFrame, most: int | None, pick: int | None) -> pd.DataFrame:
    """Evenly spaced rows, with both ends and the pick."""
    kept = front.index == pick
    kept[
        np.linspace(0, len(front) - 1, min(most or len(front), len(front))).round().astype(int)
    ] = 1
    return front[kept]
