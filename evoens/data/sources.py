"""One way to name a table: a file, a bundled or synthetic problem, or an OpenML id."""

import os
import re
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn import datasets

from evoens.data.synthetic import SYNTHETIC
from evoens.data.tables import Table, read_table, table_from_frame
from evoens.data.tables.names import suggestion

BUNDLED = ("breast_cancer", "wine", "iris", "digits", "diabetes")


def load_table(
    source: str | int | os.PathLike[str],
    *,
    target: str | int | None = None,
    n_samples: int | None = None,
    random_state: int | None = 0,
    **options: Any,
) -> Table:
    """The table at a path, of a name in `BUNDLED` or `SYNTHETIC`, or of an id ("openml:31" or 31).

    A file wins over a name. All but files have a default target. `n_samples` and `random_state`
    shape a synthetic problem; `options` are those of `read_table`.
    """
    name = f"openml:{source}" if isinstance(source, int) else os.fspath(source)
    is_file = Path(name).is_file()
    if n_samples is not None and (is_file or name not in SYNTHETIC):
        raise ValueError(f"n_samples applies to synthetic problems only, not to {name!r}.")
    if is_file:
        return read_table(name, target=target, **options)
    if name in SYNTHETIC:
        size = {} if n_samples is None else {"n_samples": n_samples}
        frame = pd.concat(SYNTHETIC[name](random_state=random_state, **size), axis=1)
        targets = ["target"]
    elif name in BUNDLED:
        bunch = getattr(datasets, f"load_{name}")(as_frame=True)
        frame, targets = bunch.frame, ["target"]
        if "target_names" in bunch:
            frame["target"] = pd.Categorical.from_codes(bunch.target, bunch.target_names)
    elif openml := re.fullmatch(r"(?i)openml:\s*(\d+)", name):
        try:
            bunch = datasets.fetch_openml(data_id=int(openml[1]), as_frame=True)
        except OSError as error:
            raise OSError(f"Could not fetch table {openml[1]} from OpenML: {error}") from error
        frame, targets = bunch.frame, bunch.target_names
    elif Path(name).exists():
        return read_table(name)  # says why a folder or a pipe will not do
    else:
        names = [*BUNDLED, *SYNTHETIC]
        raise FileNotFoundError(
            f"There is no file {name!r}.{suggestion(name, names)} Besides a path, a table can be "
            f"one of {', '.join(names)}, or openml:ID."
        )
    if target is None:
        if len(targets) != 1:
            raise ValueError(f"{name!r} has {len(targets)} default targets. Name one target.")
        target = targets[0]
    return table_from_frame(frame, target=target, **options)
