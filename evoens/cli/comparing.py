"""Several algorithms on the same splits of one table."""

import warnings
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import accuracy_score, r2_score, root_mean_squared_error
from sklearn.utils.validation import has_fit_parameter

from evoens.baselines import BASELINES
from evoens.cli.estimator import cluster, make_estimator
from evoens.cli.fitting import default_folder
from evoens.cli.plugins import split_spec
from evoens.cli.rows import Data, Rows
from evoens.cli.settings import Settings
from evoens.cli.significance import CONFIDENCE, corrected_mean, holm
from evoens.cli.terminal import cell_text, interval_text, print_table, say, tell
from evoens.data.identities import IdentityWarning
from evoens.data.tables import write_csv
from evoens.estimators.validation import as_context, as_weights
from evoens.exits import refusing_exit
from evoens.files import replacing
from evoens.names import unknown_name
from evoens.objectives.resolve import error_objective
from evoens.report import plot_overlaid_fronts
from evoens.report.measures import candidate_of, metric_objective, scored_rows
from evoens.report.rows import class_codes
from evoens.report.volumes import VOLUMES, hypervolumes
from evoens.selection import SCHEMES
from evoens.stages import load_kernels
from evoens.storage.output_folder import OutputFolder
from evoens.targets import LOSSES, fit_target
from evoens.targets.classes import PROBABILITY_FLOOR

_USUAL = ["nsga2", "moead", "random"]
_RANGES: dict[str, tuple[float, float]] = {
    "accuracy": (0, 1),
    "error_rate": (0, 1),
    "r2": (-np.inf, 1),
}
_LOSSES = ["log_loss", *(loss.metric for loss in LOSSES.values())]
_RANGES |= dict.fromkeys([*_LOSSES, *VOLUMES], (0, np.inf))
_SCORES, _SUMMARY, _FRONTS = _FILES = ("scores.csv", "summary.csv", "fronts.png")


class ComparisonFolder(OutputFolder):
    kind, names = "comparison", _FILES
    first, progress, result = _SCORES, _SCORES, _SUMMARY

    def _is_begun_by_evoens(self) -> bool:
        with (self.path / _SCORES).open("rb") as stream:
            header = stream.readline().rstrip()
        return header.startswith(b"algorithm,seed,") and header.endswith(b",n_train,n_test")


@refusing_exit()
def compare_algorithms(
    settings: Settings,
    algorithms: list[str] | None,
    n_seeds: int,
    out: Path | None,
    overwrite: bool,
    scheduler: str | None,
) -> None:
    names = _names(algorithms or _USUAL)
    out = out or default_folder(settings.data, "-compared")
    folder = ComparisonFolder(out)
    folder.check_free(overwrite, Path(settings.data))
    data, seeds = Data.load(settings), range(settings.seed, settings.seed + n_seeds)
    if not all(data.split(settings.holdout, seed)[1] for seed in seeds):
        raise ValueError("A comparison needs held-out rows. Raise --holdout.")
    for name in names:  # a wrong plug-in or an unsuited baseline fails before any training
        _estimator(name, settings, data, None)
    reference = make_estimator(replace(settings, algorithm=None), data.classify)
    data.describe()
    warnings.filterwarnings("ignore", category=IdentityWarning)  # said with the table
    load_kernels()

    records: list[dict[str, Any]] = []
    evolved: dict[str, list[Any]] = {}
    with cluster(scheduler) as client, folder.claimed(overwrite, Path(settings.data)):
        for seed in seeds:
            train, test = data.split(settings.holdout, seed)
            own: dict[str, dict[str, Any]] = {}
            for name in names:
                model = _estimator(name, replace(settings, seed=seed), data, client)
                scores = _trial(name, model, train, test, data.classify)
                scores = _own_error(reference, model, train, test) | scores
                loss = next(iter(scores))
                tell(f"Seed {seed}, {name}: held-out {loss} {cell_text(scores[loss])}")
                sizes = {"n_train": len(train), "n_test": len(test)}
                volumes = dict.fromkeys(VOLUMES, np.nan)
                if name not in BASELINES:
                    evolved.setdefault(name, []).append(model)
                own[name] = {"algorithm": name, "seed": seed, **scores, **volumes, **sizes}
                records.append(own[name])
                write_csv(pd.DataFrame(records), folder.working / _SCORES)  # survives a stop
            for name, volumes in hypervolumes({k: runs[-1] for k, runs in evolved.items()}).items():
                own[name] |= volumes
            write_csv(pd.DataFrame(records), folder.working / _SCORES)
        metrics = [name for name in scores if name != "seconds"]
        summary = summarise(pd.DataFrame(records), metrics)
        _print_summary(summary, metrics, n_seeds)
        if evolved:
            figure = Figure((7.5, 5), layout="constrained")
            plot_overlaid_fronts(evolved, ax=figure.subplots())
            with replacing(folder.working / _FRONTS) as stream:
                figure.savefig(stream, format="png", dpi=120)
        write_csv(summary, folder.working / _SUMMARY, index=True)
        folder.publish()
    say(f"Saved in {out}: {', '.join(path.name for path in folder.own_files())}.")


def summarise(scores: pd.DataFrame, metrics: list[str]) -> pd.DataFrame:
    """A row per algorithm. `difference` is its loss minus the first one's, seed by seed."""
    overlap = float((scores["n_test"] / scores["n_train"]).mean())
    losses = scores.pivot(index="seed", columns="algorithm", values=metrics[0])
    rows, first = {}, scores["algorithm"].iloc[0]
    for name, own in scores.groupby("algorithm", sort=False):
        row: dict[str, float] = {}
        measured = [*metrics, *own.filter(VOLUMES).dropna(axis=1)]
        estimates = {metric: corrected_mean(own[metric], overlap) for metric in measured}
        if name != first:
            estimates["difference"] = corrected_mean(losses[name] - losses[first], overlap)
        for key, estimate in estimates.items():
            possible = np.clip(estimate[:3], *_RANGES.get(key, (-np.inf, np.inf)))
            row |= dict(zip((key, f"{key}_low", f"{key}_high"), possible, strict=True))
        p = estimates["difference"].p if name != first else np.nan
        rows[name] = row | {"p": p, "seconds": own["seconds"].mean()}
    summary = pd.DataFrame.from_dict(rows, orient="index").rename_axis("algorithm")
    summary.loc[summary.index[1:], "p"] = holm(summary["p"].iloc[1:])
    return summary


def _names(listed: list[str]) -> list[str]:
    names = list(dict.fromkeys(name.strip() for each in listed for name in each.split(",")))
    for name in names:
        if name not in SCHEMES and name not in BASELINES and not split_spec(name):
            raise unknown_name("algorithm", name, [*SCHEMES, *BASELINES])
    return names


def _estimator(name: str, settings: Settings, data: Data, client: Any) -> Any:
    if name not in BASELINES:
        return make_estimator(replace(settings, algorithm=name), data.classify, client)
    model = BASELINES[name](data.classify, settings.seed)
    if settings.weight and not has_fit_parameter(model, "sample_weight"):
        raise ValueError(f"The baseline {name} takes no weights. Leave it out, or drop --weight.")
    return model.set_params(n_jobs=settings.jobs) if "n_jobs" in model.get_params() else model


def _trial(name: str, model: Any, train: Rows, test: Rows, classify: bool) -> dict[str, float]:
    """The loss, a score that is easier to read, and the time to fit."""
    start = perf_counter()
    train.fit(model)
    seconds, weights = perf_counter() - start, test.sample_weight
    if getattr(model, "pick_", 0) is None:
        raise ValueError(
            f"With seed {model.random_state}, no ensemble of {name} meets the constraints, so "
            "there is nothing to score. Relax them or search longer."
        )
    y = test.y.to_numpy()
    if not classify:
        predicted = model.predict(test.X)
        rmse = root_mean_squared_error(y, predicted, sample_weight=weights)
        return {
            "rmse": rmse,
            "r2": r2_score(y, predicted, sample_weight=weights),
            "seconds": seconds,
        }
    chances = model.predict_proba(test.X)[np.arange(len(y)), class_codes(model, y)]
    loss = np.average(-np.log(np.maximum(chances, PROBABILITY_FLOOR)), weights=weights)
    accuracy = accuracy_score(y, model.predict(test.X), sample_weight=weights)
    return {"log_loss": float(loss), "accuracy": accuracy, "seconds": seconds}


def _own_error(reference: Any, model: Any, train: Rows, test: Rows) -> dict[str, float]:
    """What the settings' metric or loss makes of any estimator's predictions."""
    classify, y = reference._classify, train.y.to_numpy()
    y = y if classify else y.astype(float)
    target = fit_target(y, classify, np.ones(len(y)), reference._loss())
    error, name = error_objective(metric_objective(reference.metric, target))
    weights = as_weights(test.sample_weight, len(test))
    context = as_context(test.context, len(test))
    rows = scored_rows(target, test.y.to_numpy(y.dtype), weights, context, None)
    predicted = target.encode(model.predict(test.X))
    if classify:
        outputs = target.outputs(model.predict_proba(test.X), PROBABILITY_FLOOR)
        shifts = target.outputs(np.eye(target.n_classes)[predicted]) - outputs
    else:
        outputs, shifts = target.outputs(predicted[:, None]), 0.0
    return {name: error(candidate_of(rows, outputs, shifts))}


def _print_summary(summary: pd.DataFrame, metrics: list[str], n_seeds: int) -> None:
    def intervals(key: str) -> list[str]:
        parts = summary[[key, f"{key}_low", f"{key}_high"]].to_numpy()
        return ["" if np.isnan(part[0]) else interval_text(*part) for part in parts]

    columns: dict[str, Any] = {metric: intervals(metric) for metric in metrics}
    if len(summary) > 1:
        columns[f"{metrics[0]} minus {summary.index[0]}'s"] = intervals("difference")
        columns["p"] = summary["p"]
    say()
    say(f"Means on held-out rows over {n_seeds} splits, with {CONFIDENCE:.0%} intervals", "bold")
    print_table(pd.DataFrame(columns | {"seconds": summary["seconds"]}, index=summary.index))
    if volumes := list(summary.filter(VOLUMES)):
        table = pd.DataFrame({name: intervals(name) for name in volumes}, summary.index)
        say()
        say("Hypervolume of the fronts of networks and of ensembles, by search scores", "bold")
        print_table(table[summary[volumes[0]].notna()])
        say("Higher is better. Within a seed, all are measured on the same objectives and scale.")
    say()
    say("The splits overlap, so intervals and the paired t-test are widened (Nadeau and Bengio).")
    say("p allows for the number of tests (Holm). A large p does not show that two are equal.")
