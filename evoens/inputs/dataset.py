"""The encoded training data, and the rows of it that one network learns from."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from threading import Lock
from typing import Any

import numpy as np

from evoens.inputs.survey import Bins, Survey
from evoens.limits import LEAST_ROWS
from evoens.targets.base import Target


class _Once:
    """A value that the first thread to ask computes for all."""

    def __init__(self, value: Any = None) -> None:
        self._lock = Lock()
        self._value = value

    def get(self, compute: Any) -> Any:
        with self._lock:
            if self._value is None:
                self._value = compute()
            return self._value

    def __reduce__(self) -> tuple[type, tuple[Any]]:
        return _Once, (self._value,)  # a lock cannot go to another process


@dataclass(eq=False)
class Dataset:
    X: np.ndarray  # float32 (rows, encoded columns), C order
    y: np.ndarray  # class codes, or standard scores
    target: Target
    weight: np.ndarray  # float32 (rows,), mean 1
    source: np.ndarray  # per encoded column, the table column it comes from
    context_group: np.ndarray | None = None  # codes, for cost shifts
    least_rows: int = LEAST_ROWS  # that a stored centre or residual may stand for

    def __post_init__(self) -> None:
        self.X = np.ascontiguousarray(self.X, np.float32)
        self.link, self.goals = self.target.link, self.target.goals(self.y)
        self._bins = _Once()

    @property
    def bins(self) -> Bins:
        return self._bins.get(lambda: Bins.of(self.X))


@dataclass(eq=False)
class Fold:
    """Rows to train on and rows to be scored on. Whatever reads the target reads `train` only."""

    data: Dataset
    train: np.ndarray  # int32
    test: np.ndarray

    def __post_init__(self) -> None:
        self._survey = _Once()

    @classmethod
    def whole(cls, data: Dataset) -> Fold:
        rows = np.arange(len(data.X), dtype=np.int32)
        return cls(data, rows, rows)

    @property
    def survey(self) -> Survey:
        return self._survey.get(lambda: Survey.of(self.data.bins, self.data.goals, self.train))

    @cached_property
    def baseline(self) -> np.ndarray:
        """The best constant output: the mean, or the logits of the class shares."""
        data = self.data
        weight = data.weight[self.train]
        mean = np.einsum("r,rk->k", weight, data.goals[self.train], dtype=float)
        return data.target.baseline(mean / (weight.sum(dtype=float) or 1))
