"""A tiny data folder, with the tables' names and the columns that the scripts ask for."""

import sys
import warnings
from importlib import import_module

import numpy as np
import pandas as pd
import pytest

from runs.benchmarks.monotone import DIRECTIONS

N_ROWS = 150
PEER_LOSSES = {"catboost": 0.5, "lightgbm": 0.8, "autogluon": 0.4}
BAG_LOSSES = {"catboost-bag": 0.1, "lightgbm-bag": 0.25}


def tables(rng):
    def numbers(*names, n_rows=N_ROWS):
        X = pd.DataFrame(rng.normal(size=(n_rows, len(names))), columns=names)
        return X, X.sum(axis=1) + rng.normal(0, 0.3, n_rows)

    X, signal = numbers(*DIRECTIONS["adult"][0])
    sex = rng.choice(["f", "m"], N_ROWS)
    yield "suite/adult", X.assign(sex=sex, target=np.where(signal > 0, ">50K", "<=50K"))
    X, signal = numbers("water", "cement")
    yield "suite/concrete", X.assign(target=np.exp(signal / 4))
    X, signal = numbers("x", "y")
    yield "papers/banana", X.assign(target=(signal > 0.5).astype(int))
    X, signal = numbers("tenure")
    remarks = [" ".join(rng.choice(["good", "bad", "late", "fine"], 8)) for _ in signal]
    X = X.assign(role=rng.integers(5, size=N_ROWS), remark=remarks, target=signal > 0)
    yield "business/amazon_employee_access", X
    X, signal = numbers("wind", n_rows=2 * N_ROWS)
    days = pd.Timestamp("2013-01-01") + pd.to_timedelta(rng.integers(365, size=len(X)), "D")
    X = X.assign(day=days, month=days.month, distance=rng.integers(200, 3000, len(X)))
    yield "business/nyc_flights", X.assign(target=30 * signal)


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    folder, main, business = tmp_path_factory.mktemp("data"), [], []
    for path, table in tables(np.random.default_rng(0)):
        kind, name = path.split("/")
        (folder / kind).mkdir(exist_ok=True)
        table.to_csv(folder / f"{path}.csv.gz", index=False)
        task = "regression" if table["target"].dtype == float else "classification"
        if kind == "business":
            business.append({"table": name, "task": task, "codes": "role" * ("role" in table)})
        else:
            main.append({"path": f"{path}.csv.gz", "task": task})

    def peers(names, losses):
        pairs = [(name, model, loss, loss) for name in names for model, loss in losses.items()]
        return pd.DataFrame(pairs, columns=["table", "model", "loss", "arena_error"])

    for name, rows in {
        "MANIFEST": main,
        "peers": peers(["adult", "concrete"], PEER_LOSSES).drop(columns="arena_error"),
        "business/MANIFEST": business,
        "business/peers": peers([row["table"] for row in business], PEER_LOSSES | BAG_LOSSES),
        "business/published": [{"table": "amazon_employee_access", "tabpfn-3": 0.9}],
    }.items():
        pd.DataFrame(rows).to_csv(folder / f"{name}.tsv", sep="\t", index=False)
    rows = np.arange(N_ROWS)[None]
    np.savez(folder / "papers" / "banana.splits.npz", train=rows[:, :90], test=rows[:, 90:])
    return folder


@pytest.fixture
def run(data, tmp_path, monkeypatch):
    """Runs "folder.script OPTIONS" in this process, and reads a CSV file that it wrote."""

    def run(line, result=None):
        script, *options = (str(data) if word == "DATA" else word for word in line.split())
        monkeypatch.setattr(sys, "argv", [script, *options, "--quick", "--out", str(tmp_path)])
        with warnings.catch_warnings(action="ignore"):  # of rows too few to assure a constraint
            import_module(f"runs.{script}").main()
        return pd.read_csv(tmp_path / f"{result or script.split('.')[1]}.csv", index_col=0)

    return run
