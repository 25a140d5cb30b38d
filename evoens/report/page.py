"""report.html: one offline page. Python gathers the data, and the scripts in templates draw it."""

import json
import shlex
from importlib.resources import files
from os import PathLike
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
import pandas as pd
from plotly.offline import get_plotlyjs

from evoens import __version__
from evoens.files import replacing
from evoens.report import findings, style
from evoens.report.curves import curve_title, curves, tracked
from evoens.report.points import FRONTS, Points, axis_title, score_source

_SCRIPTS = ("common", "chart", "tables", "report")
_MOST_BARS = 8


def write_report(
    model: Any,
    path: str | PathLike[str],
    holdout: dict[str, Any] | None = None,
    run: str | PathLike[str] | None = None,
    *,
    target: str | None = None,
    table: str | None = None,
    notice: str = "",
    no_scores: str = "This report was given no held-out scores.",
) -> None:
    """`holdout` comes from `evaluate`. `run` is the folder that the page's commands name.

    The title names the `target` and the `table`, and a `notice` stands below it as a warning.
    `no_scores` says why there is no `holdout`.
    """
    templates = files("evoens.report") / "templates"

    def read(name: str) -> str:
        return (templates / name).read_text("utf-8")

    folder = "RUN" if run is None else str(Path(run).absolute())
    about = {
        "title": _title(model, target, table),
        "notice": notice,
        "findings": [each._asdict() for each in findings.findings(model, holdout, no_scores)],
        "run": {"shell": shlex.quote(folder), "python": repr(folder)},
    }
    data = json.dumps(about | _page_data(model, holdout), separators=(",", ":"))
    text = Template(read("report.html")).substitute(
        css=read("report.css"),
        script="\n".join(read(f"{name}.js") for name in _SCRIPTS),
        plotly=get_plotlyjs(),
        data=data.replace("<", "\\u003c"),  # so that no name can close the script element
    )
    with replacing(path) as stream:
        stream.write(text.encode())


def _title(model: Any, target: str | None, table: str | None) -> str:
    target = target or getattr(model, "table_schema_", {}).get("target")
    count = len(getattr(model, "classes_", ()))
    kind = f"one of {count:,} classes" if count else "a number"
    what = f"“{target}” ({kind})" if target else kind
    return f"Predicting {what} from {table or f'{model.n_features_in_:,} columns'}"


def _page_data(model: Any, holdout: dict[str, Any] | None) -> dict[str, Any]:
    fronts = {name: Points.of(model, name) for name in FRONTS}
    kept = [*model.tradeoffs_.index, *model.front_.index, *fronts["networks"].others.index]
    scores = [name for points in fronts.values() for name in points.scores]
    shares, algorithm = findings.importances(model), model.algorithm
    return {
        "version": __version__,
        "algorithm": algorithm if isinstance(algorithm, str) else type(algorithm).__name__,
        "source": score_source(model),
        "pick": model.pick_,
        "shortlist": [[int(id), role] for id, role in findings.shortlist(model).items()],
        "notes": findings.choice_notes(model),
        "importances": list(shares.iloc[:_MOST_BARS].items()),
        "palette": style.PALETTE,
        "titles": [[name, axis_title(model, name)] for name in scores],
        "constraints": [vars(each) | {"text": str(each)} for each in fronts["networks"].conditions],
        "fronts": {name: _front(points) for name, points in fronts.items()},
        "parts": {str(id): _table(_parts(model, id)) for id in kept},
        "verdicts": {
            str(id): [each._asdict() for each in findings.constraint_findings(model, holdout, id)]
            for id in kept
        },
        "trace": _table(model.trace_),
        "generations": [int(each) for each in model.history_.get("generation", ())],
        "curves": [_chart(model, name) for name in tracked(model) if curves(model, name)],
        "holdout": holdout and holdout | {"trivial": findings.baseline_name(holdout)},
    }


def _front(points: Points) -> dict[str, Any]:
    has_ids = points.others.index.name == "id"
    return {
        "objectives": points.objectives,
        "scores": points.scores,
        "logs": [score for score in points.scores if style.wants_log(points.values(score))],
        "front": _table(points.front.reset_index(names="id")),
        "others": _table(points.others.reset_index(drop=not has_ids)),
    }


def _parts(model: Any, id: int) -> pd.DataFrame:
    """The members, and whatever else counts towards the point's size."""
    ensemble, members = model._point(id), model.members_of(id)
    others = [
        {"id": "correction", "n_twins": len(own), "n_parameters": sum(t.n_parameters for t in own)}
        for own in ensemble.corrections
    ]
    sizes = {
        "decision rule": ensemble.decision.n_parameters if ensemble.decision else 0,
        "input encoding": model._encoder.n_parameters(ensemble.columns),
    }
    others += [{"id": name, "n_parameters": size} for name, size in sizes.items() if size]
    return pd.DataFrame([*members.reset_index().to_dict("records"), *others])


def _chart(model: Any, name: str) -> dict[str, Any]:
    lines = curves(model, name)
    return {
        "name": name,
        "title": curve_title(model, name),
        "log": style.wants_log([line.values for line in lines]),
        "lines": [
            line._asdict() | {"values": [v if np.isfinite(v) else None for v in line.values]}
            for line in lines
        ],
    }


def _table(table: pd.DataFrame) -> dict[str, Any]:
    """Column names and rows, with null for what JSON has no number for."""
    defined = table.notna() & ~table.isin([np.inf, -np.inf])
    rows = table.astype(object).where(defined, None).to_numpy().tolist()
    return {"columns": list(table), "rows": rows}
