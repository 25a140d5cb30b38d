"""Ways to call the command line, in this process and in a real one."""

import io
import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd

from evoens.cli import main

ROOT = Path(__file__).parents[2]
TINY = ["--population", "4", "--generations", "1", "--cv", "2", "--jobs", "1"]


class Result(NamedTuple):
    status: int
    out: str
    err: str


def evoens(*arguments, pictures=False):
    """Pictures take most of a tiny run's time, so they are drawn only on request."""
    from evoens.cli import fitting

    out, err, status = io.StringIO(), io.StringIO(), 0
    draw = fitting.draw if pictures else lambda *_: None
    with redirect_stdout(out), redirect_stderr(err), patch.object(fitting, "draw", draw):
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
    return Result(status, out.getvalue(), err.getvalue())


def succeeds(*arguments, **options):
    result = evoens(*arguments, **options)
    assert result.status == 0, result.err
    return result


def fails(*arguments, saying):
    result = evoens(*arguments)
    assert result.status not in (0, None)
    assert saying in result.err
    assert sum(line.startswith("Error: ") for line in result.err.splitlines()) == 1
    return result


def python(*arguments):
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"PYTHONPATH": str(ROOT)},
    )


def customers(n_rows=120, seed=0):
    rng = np.random.default_rng(seed)
    spend, city = rng.normal(50, 10, n_rows).round(2), rng.choice(["007", "None", "Bonn"], n_rows)
    bought = spend + 10 * (city == "Bonn") + rng.normal(0, 3, n_rows) > 53
    return pd.DataFrame(
        {
            "id": [f"{number:04}" for number in range(n_rows)],
            "spend": spend,
            "age": rng.integers(18, 80, n_rows),
            "city": city,
            "sex": rng.choice(["f", "m"], n_rows),
            "bought": np.where(bought, "yes", "no"),
        }
    )


def saved(frame, path, **options):
    frame.to_csv(path, index=False, **options)
    return path


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}
