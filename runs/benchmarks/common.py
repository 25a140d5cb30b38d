"""What the scripts share: the options, the tables and their split, the loss and the printing.

It uses only evoens's public names, so that it also runs against an earlier release.
"""

from argparse import ArgumentParser, Namespace
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.model_selection import train_test_split

from evoens import EvoEnsembleClassifier, EvoEnsembleRegressor

OUT = Path(__file__).parents[1] / "out"
SIZES = (100, 300, 1000, 3000, 10_000, 30_000, 100_000)
HOW_TO_BUILD = """\
The data folder is not part of the project. To build one from any tables, write:
  suite/NAME.csv.gz        a table whose last column is "target"; an empty cell is missing
  papers/NAME.csv.gz       the same, for the slides' experiments
  papers/NAME.splits.npz   arrays "train" and "test", each with a row of indices per split
  MANIFEST.tsv             "path", such as suite/adult.csv.gz, and "task": classification
                           or regression
  peers.tsv                "table", "model" (catboost, lightgbm, autogluon) and test "loss"
  business/NAME.csv.gz     raw tables, with identifiers, dates and text
  business/MANIFEST.tsv    "table", "task", and "codes": columns of categories, joined by |
  business/peers.tsv       as peers.tsv, with "arena_error" and the models catboost-bag and
                           lightgbm-bag; docs/benchmarks.md describes the split and the peers"""
_TINY = dict(population_size=4, n_generations=1, cv=2, n_jobs=1)
_given = Namespace()  # the running script's options


class Parser(ArgumentParser):
    """`tables` are the script's defaults: a list of names, or a folder such as "suite"."""

    def __init__(self, description, tables=None):
        super().__init__(description=description)
        self.needs_data = tables is not None
        if self.needs_data:
            self.add_argument("data", type=Path, nargs="?", help="the data folder")
            self.add_argument("--tables", nargs="+", default=tables, metavar="NAME")
        self.add_argument("--out", type=Path, default=OUT, help="the folder for results")
        self.add_argument("--tag", default="", help="added to the names of the files written")
        self.add_argument("--quick", action="store_true", help="tiny runs, to check the script")

    def parse_args(self):
        global _given
        _given = super().parse_args()
        if self.needs_data:
            if not (_given.data and (_given.data / "MANIFEST.tsv").exists()):
                self.error(f"give a data folder that holds MANIFEST.tsv.\n{HOW_TO_BUILD}")
            known = manifest()
            if isinstance(_given.tables, str):
                _given.tables = sorted(known.index[known["folder"] == _given.tables])
            if missing := [name for name in _given.tables if name not in known.index]:
                self.error(f"the data folder lacks {', '.join(missing)}.\n{HOW_TO_BUILD}")
            if not _given.tables:
                self.error(f"the data folder has no tables for this script.\n{HOW_TO_BUILD}")
        return _given


def sized(usual, quick):
    return quick if _given.quick else usual


@cache
def installed(library):
    """Whether a peer's library is there. It is loaded now, outside any timing."""
    if not find_spec(library):
        print(f"Skipping {library}, which is not installed.")
        return False
    return bool(import_module(library))


class Split(NamedTuple):
    X: pd.DataFrame
    X_test: pd.DataFrame
    y: np.ndarray
    y_test: np.ndarray
    classify: bool


def _read_all(name):
    paths = (_given.data / name, _given.data / "business" / name)
    return [pd.read_csv(path, sep="\t") for path in paths if path.exists()]


def manifest():
    """By name, each table's folder, task and codes."""
    main, *business = _read_all("MANIFEST.tsv")
    places = main["path"].str.extract(r"(?P<folder>.+)/(?P<table>.+)\.csv\.gz")
    parts = [main.join(places), *(each.assign(folder="business") for each in business)]
    tables = pd.concat(parts).dropna(subset="table").set_index("table")
    return tables.reindex(columns=["folder", "task", "codes"])


def peer_scores(score="loss"):
    """A row per table and a column per peer, on the reported split."""
    return pd.concat(_read_all("peers.tsv")).pivot(index="table", columns="model", values=score)


def table_path(name):
    return _given.data / manifest().loc[name, "folder"] / f"{name}.csv.gz"


def load_table(name):
    """X, y and whether it is classification."""
    _, task, codes = manifest().loc[name]
    X = pd.read_csv(table_path(name), keep_default_na=False, na_values=[""])
    y, classify = X.pop("target"), task == "classification"
    X = X.astype(dict.fromkeys([] if pd.isna(codes) else codes.split("|"), "category"))
    return X, pd.factorize(y, sort=True)[0] if classify else y.to_numpy(float), classify


def official_splits(name):
    """The rows to train on and to test on, for each of a table's published splits."""
    with np.load(_given.data / "papers" / f"{name}.splits.npz") as splits:
        return list(zip(splits["train"], splits["test"], strict=True))


def split(X, y, classify, seed=0, share=1 / 3):
    """Seed 0 is the reported split; tune on others."""
    stratify = y if classify else None
    parts = train_test_split(X, y, test_size=share, random_state=seed, stratify=stratify)
    return Split(*parts, classify)


def load_split(name, seed=0):
    return split(*load_table(name), seed)


@cache
def _warm_up(kind, **loss):
    X = np.random.default_rng(0).normal(size=(60, 2))
    kind(**_TINY, **loss).fit(X, 1 + (X[:, 0] > 0)).predict(X)


def evolved(classify, **settings):
    """An estimator whose kernels are loaded."""
    kind = EvoEnsembleClassifier if classify else EvoEnsembleRegressor
    _warm_up(kind, **{name: settings[name] for name in ("loss", "quantile") if name in settings})
    return kind(**sized({}, _TINY) | settings)


def predictions(model, X, classify):
    return model.predict_proba(X) if classify else model.predict(X)


def loss_of(predicted, y):
    """Log loss for probabilities, and RMSE for values."""
    if predicted.ndim == 1:
        return float(np.sqrt(np.mean((predicted - y) ** 2)))
    return float(-np.log(np.clip(predicted[np.arange(len(y)), y], 1e-7, 1)).mean())


def held_out_loss(model, parts):
    return loss_of(predictions(model, parts.X_test, parts.classify), parts.y_test)


def timed(work, *arguments, **settings):
    """The result, and the seconds that it took."""
    start = perf_counter()
    return work(*arguments, **settings), perf_counter() - start


def trial(model, parts):
    """The test loss, and the seconds to fit and predict."""
    return timed(lambda: held_out_loss(model.fit(parts.X, parts.y), parts))


def constant_loss(parts):
    return trial(DummyClassifier() if parts.classify else DummyRegressor(), parts)[0]


def loss_within(model, parts, column, most):
    """The test loss of the point that `select` gives; a constant's if none is that small."""
    if model.tradeoffs_[column].min() > most:
        print(f"No point has {column} <= {most}, so a constant stands in.")
        return constant_loss(parts)
    return held_out_loss(model.select(where=f"{column} <= {most}"), parts)


def losses_by_size(model, parts):
    return {f"at {size}": loss_within(model, parts, "n_parameters", size) for size in SIZES}


def best_seconds(work, *arguments, repeats=3):
    """The quickest of a few runs, after one to warm up."""
    work(*arguments)
    return min(timed(work, *arguments)[1] for _ in range(sized(repeats, 1)))


def one_row_ms(predict, row):
    predict(row)
    return 1000 * np.median([timed(predict, row)[1] for _ in range(sized(100, 2))])


def geometric_mean(values):
    return np.exp(np.log(values).mean(axis=0))


def out_path(name, suffix):
    _given.out.mkdir(parents=True, exist_ok=True)
    return _given.out / f"{name}{'_' * bool(_given.tag)}{_given.tag}{suffix}"


def show(table, name=None):
    """Print a table, and with a name also keep it as NAME.csv."""
    table = pd.DataFrame(table)
    print(f"\n{table.to_string(float_format='{:.4g}'.format)}", flush=True)
    if name:
        table.to_csv(out_path(name, ".csv"))


def tabulate(name, rows, index="table"):
    """Print each row as it comes, and keep all so far as NAME.csv."""
    kept = []
    for row in rows:
        cells = (f"{k} {v:.4g}" if isinstance(v, float) else f"{k} {v}" for k, v in row.items())
        print(", ".join(cells), flush=True)
        kept.append(row)
        table = pd.DataFrame(kept).set_index(index)
        table.to_csv(out_path(name, ".csv"))
    return table


def summarise(table):
    """Print a summary of the ratios, which are the columns named "... over ..."."""
    if not (ratios := table.filter(like="over ")).empty:
        centres = {"geometric mean": geometric_mean(ratios), "median": ratios.median()}
        ends = {"lowest": ratios.min(), "highest": ratios.max()}
        show(centres | ends | {"at most 1": (ratios <= 1).sum(), "of": ratios.count()})
