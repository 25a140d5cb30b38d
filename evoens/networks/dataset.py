"""The encoded training data, and the rows of it that one network learns from."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from threading import Lock
from typing import Any

import numpy as np

from evoens.limits import LEAST_ROWS
from evoens.networks.genes import Genes
from evoens.networks.kernels.descent import IDENTITY, LOGISTIC, SOFTMAX, Examples
from evoens.networks.survey import Bins, Survey

_NOTHING = np.empty(0, np.float32)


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
    n_classes: int  # 0 for regression
    weight: np.ndarray  # float32 (rows,), mean 1
    source: np.ndarray  # per encoded column, the table column it comes from
    context_group: np.ndarray | None = None  # codes, for cost shifts
    least_rows: int = LEAST_ROWS  # that a stored centre or residual may stand for

    def __post_init__(self) -> None:
        self.X = np.ascontiguousarray(self.X, np.float32)
        self.link = {0: IDENTITY, 2: LOGISTIC}.get(self.n_classes, SOFTMAX)
        # (rows, outputs); two classes share one output.
        classes = np.arange(self.n_classes == 2, self.n_classes)
        targets = self.y[:, None] == classes if self.n_classes else self.y[:, None]
        self.targets = np.ascontiguousarray(targets, np.float32)
        self._bins = _Once()

    @property
    def bins(self) -> Bins:
        return self._bins.get(lambda: Bins.of(self.X))

    def examples(self, genes: Genes) -> Examples:
        """The targets and row weights that these genes ask for."""
        targets, weight = self.targets, self.weight
        if genes.class_weights:
            weight = weight * np.array(genes.class_weights, np.float32)[self.y]
        if genes.cost_shifts and self.context_group is not None and not self.n_classes:
            targets = targets + np.array(genes.cost_shifts, np.float32)[self.context_group]
        elif genes.cost_shifts and self.context_group is not None:
            # Cost-sensitive learning: a row votes for each class by how much better it is
            # than the worst one.
            reward = np.array(genes.cost_shifts, np.float32)[self.context_group]
            reward[np.arange(len(reward)), self.y] += 1
            reward -= reward.min(axis=1, keepdims=True)
            total = reward.sum(axis=1) + np.float32(1e-9)
            targets = np.ascontiguousarray((reward / total[:, None])[:, -targets.shape[1] :])
            weight = weight * total
        if genes.bootstrap is not None:
            draws = np.random.default_rng(genes.bootstrap).poisson(size=len(weight))
            weight = weight * draws.astype(np.float32)
        return Examples(self.X, targets, self.link, weight, _NOTHING, targets[:0], 0)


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
        return self._survey.get(lambda: Survey.of(self.data.bins, self.data.targets, self.train))

    @cached_property
    def baseline(self) -> np.ndarray:
        """The best constant output: the mean, or the logits of the class shares."""
        data = self.data
        weight = data.weight[self.train]
        mean = np.einsum("r,rk->k", weight, data.targets[self.train], dtype=float)
        mean /= weight.sum(dtype=float) or 1
        if data.link == IDENTITY:
            return mean
        shares = np.clip(mean, 1e-4, 1 - 1e-4)
        return np.log(shares) - (np.log1p(-shares) if len(mean) == 1 else np.log(shares).mean())
