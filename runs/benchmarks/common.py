"""What the benchmark scripts share: the tables, the split, the loss and the printing.

The data folder holds suite/NAME.csv.gz and papers/NAME.csv.gz (last column "target"), MANIFEST.tsv
with each file's task, and peers.tsv with other tools' test losses.
"""

import argparse
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from evoens import EvoEnsembleClassifier, EvoEnsembleRegressor
from evoens.stages import load_kernels

OUT = Path(__file__).parent / "out"


def parser(description, needs_data=True):
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("data", type=Path, nargs=None if needs_data else "?", help="data folder")
    return arguments


def tasks(folder):
    manifest = pd.read_csv(Path(folder) / "MANIFEST.tsv", sep="\t")
    return dict(zip(manifest["path"].str.removesuffix(".csv.gz"), manifest["task"], strict=True))


def suite_names(folder):
    return sorted(name[6:] for name in tasks(folder) if name.startswith("suite/"))


def load_table(folder, name):
    """X, y and whether it is classification, for a name such as "suite/adult"."""
    X = pd.read_csv(Path(folder) / f"{name}.csv.gz", keep_default_na=False, na_values=[""])
    y, classify = X.pop("target"), tasks(folder)[name] == "classification"
    return X, pd.factorize(y, sort=True)[0] if classify else y.to_numpy(float), classify


def split(X, y, classify, seed=0):
    """X_train, X_test, y_train, y_test. Seed 0 is the reported split; tune on others."""
    stratify = y if classify else None
    return train_test_split(X, y, test_size=1 / 3, random_state=seed, stratify=stratify)


def test_loss(model, X, y, classify):
    """Log loss or RMSE."""
    if not classify:
        return float(np.sqrt(np.mean((model.predict(X) - y) ** 2)))
    return float(-np.log(np.clip(model.predict_proba(X)[np.arange(len(y)), y], 1e-7, 1)).mean())


def evolved(classify, **settings):
    load_kernels()
    return (EvoEnsembleClassifier if classify else EvoEnsembleRegressor)(**settings)


def trial(model, parts, classify):
    """The test loss, and the seconds to fit and predict."""
    X_train, X_test, y_train, y_test = parts
    start = perf_counter()
    loss = test_loss(model.fit(X_train, y_train), X_test, y_test, classify)
    return loss, perf_counter() - start


def catboost_trial(parts, classify):
    from catboost import CatBoostClassifier, CatBoostRegressor  # only some scripts need it

    texts = list(parts[0].select_dtypes(exclude="number"))
    tables = [table.fillna(dict.fromkeys(texts, "missing")) for table in parts[:2]]
    kind = CatBoostClassifier if classify else CatBoostRegressor
    model = kind(cat_features=texts, verbose=0, allow_writing_files=False)
    return trial(model, [*tables, *parts[2:]], classify)


def best_seconds(work, repeats=3):
    """The quickest of a few runs, after one to warm up."""
    work()
    times = []
    for _ in range(repeats):
        start = perf_counter()
        work()
        times.append(perf_counter() - start)
    return min(times)


def peer_losses(folder):
    """A row per suite table and a column per peer, on split 0."""
    peers = pd.read_csv(Path(folder) / "peers.tsv", sep="\t")
    return peers.pivot(index="table", columns="model", values="loss")


def geometric_mean(values):
    return np.exp(np.log(values).mean(axis=0))


def show(table, name=None):
    """Print a table, and with a name also keep it as runs/out/NAME.csv."""
    table = pd.DataFrame(table)
    print(table.to_string(float_format="{:.4g}".format), end="\n\n", flush=True)
    if name:
        OUT.mkdir(exist_ok=True)
        table.to_csv(OUT / f"{name}.csv")
