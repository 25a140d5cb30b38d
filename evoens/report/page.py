"""report.html: one offline page. Python gathers the data, and templates/report.js draws it."""

import json
import shlex
from importlib.resources import files
from os import PathLike, fspath
from string import Template
from typing import Any

import numpy as np
import pandas as pd
from plotly.offline import get_plotlyjs

from evoens import __version__
from evoens.files import replacing
from evoens.report import style
from evoens.report.points import FRONTS, Points, axis_title, score_source


def write_report(
    model: Any,
    path: str | PathLike[str],
    holdout: dict[str, Any] | None = None,
    run: str | PathLike[str] = "RUN",
) -> None:
    """`holdout` comes from `evaluate`. `run` is the folder that the page's commands name."""
    templates = files("evoens.report") / "templates"
    page, css, script = (
        (templates / f"report.{ending}").read_text("utf-8") for ending in ("html", "css", "js")
    )
    data = json.dumps(_page_data(model, holdout, fspath(run)), separators=(",", ":"))
    data = data.replace("<", "\\u003c")  # so that no name can close the script element
    text = Template(page).substitute(css=css, script=script, plotly=get_plotlyjs(), data=data)
    with replacing(path) as stream:
        stream.write(text.encode())


def _page_data(model: Any, holdout: dict[str, Any] | None, run: str) -> dict[str, Any]:
    fronts = {name: Points.of(model, name) for name in FRONTS}
    ids = [*model.tradeoffs_.index, *model.population_.dropna(subset="error").index]
    scores = [name for points in fronts.values() for name in points.scores]
    return {
        "version": __version__,
        "run": {"name": run, "shell": shlex.quote(run), "python": repr(run)},
        "estimator": type(model).__name__,
        "algorithm": model.algorithm
        if isinstance(model.algorithm, str)
        else type(model.algorithm).__name__,
        "source": score_source(model),
        "pick": model.pick_,
        "palette": style.PALETTE,
        "titles": [[name, axis_title(model, name)] for name in scores],
        "constraints": [vars(each) | {"text": str(each)} for each in fronts["networks"].conditions],
        "fronts": {
            name: {
                "objectives": points.objectives,
                "scores": points.scores,
                "logs": [score for score in points.scores if style.wants_log(points.values(score))],
                "front": _table(points.front.reset_index(names="id")),
                "others": _table(points.others.reset_index(names="id", drop=name == "ensembles")),
            }
            for name, points in fronts.items()
        },
        "members": {str(id): _table(model.members_of(id).reset_index()) for id in ids},
        "trace": _table(model.trace_),
        "history": _table(model.history_),
        "holdout": holdout,
    }


def _table(table: pd.DataFrame) -> dict[str, Any]:
    """Column names and rows, with null for what JSON has no number for."""
    defined = table.notna() & ~table.isin([np.inf, -np.inf])
    rows = table.astype(object).where(defined, None).to_numpy().tolist()
    return {"columns": list(table), "rows": rows}
