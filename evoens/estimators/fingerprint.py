"""Tells whether a run may go on from a stored state, and if not, what changed."""

from dataclasses import is_dataclass
from hashlib import sha256
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from evoens.evolution.state import State
from evoens.objectives.objective import Objective
from evoens.objectives.scorer import Scores


def digest(*parts: Any) -> str:
    """Of arrays, tables and plain values."""
    total = sha256()
    for part in parts:
        if isinstance(part, pd.DataFrame):
            part = pd.util.hash_pandas_object(part, index=False).to_numpy()
        if isinstance(part, np.ndarray) and part.dtype.kind in "biuf":
            total.update(np.ascontiguousarray(part).data)
        else:
            total.update(repr(part.tolist() if isinstance(part, np.ndarray) else part).encode())
    return f"#{total.hexdigest()[:16]}"


def describe(setting: Any) -> str:
    """Text that is the same in every process; functions go by name."""
    if isinstance(setting, dict):
        return describe(sorted((str(key), describe(value)) for key, value in setting.items()))
    if isinstance(setting, list | tuple | np.ndarray):
        return f"({', '.join(map(describe, setting))})"
    if isinstance(setting, Objective):
        return setting.name + " (maximised)" * setting.maximize
    if isinstance(setting, BaseEstimator) or is_dataclass(type(setting)):
        values = ", ".join(f"{key}={describe(value)}" for key, value in vars(setting).items())
        return f"{type(setting).__name__}({values})"
    if isinstance(setting, str | int | float | np.generic | None):
        return str(setting)
    return getattr(setting, "__name__", type(setting).__name__)


def refuse_other_errors(state: State, scores: Scores) -> None:
    """The population must still err as recorded, give or take another processor's rounding."""
    if not np.allclose(scores["error"], state.trace[-1]["error"], rtol=0.01):
        raise ValueError("Cannot go on from the earlier run: the input columns differ.")


def refuse_changes(before: dict[str, str], now: dict[str, str]) -> None:
    changes = [
        f"the {key} differ" if text.startswith("#") else f"{key} was {before.get(key)}, now {text}"
        for key, text in now.items()
        if before.get(key, text) != text
    ]
    if changes:
        raise ValueError(f"Cannot go on from the earlier run: {'; '.join(changes)}.")
