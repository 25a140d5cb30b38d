"""The encoded training data, and the rows of it that one network learns from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from threading import Lock
from typing import Any

import numpy as np

from evoens.inputs.block import Block
from evoens.inputs.encoder import Encoder
from evoens.inputs.survey import Binned, Bins, Survey, sampled_rows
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


SHARED, RESERVED = -1, -2  # an encoded column's owner, if that is no single fold


@dataclass(eq=False)
class Dataset:
    X: np.ndarray  # float32 (rows, encoded columns), C order
    y: np.ndarray  # class codes, or standard scores
    target: Target
    weight: np.ndarray  # float32 (rows,), mean 1
    source: np.ndarray  # per encoded column, the table column it comes from
    context_group: np.ndarray | None = None  # codes, for cost shifts
    least_rows: int = LEAST_ROWS  # that a stored centre or residual may stand for
    encoder: Encoder = field(default_factory=lambda: Encoder((), ()))
    # A random number per row, the same for rows that must stay together.
    lots: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    owners: dict[int, int] = field(default_factory=dict)  # of the columns that are not shared
    monotone: dict[int, int] = field(default_factory=dict)  # 1 or -1, by table column

    def __post_init__(self) -> None:
        self.X = np.ascontiguousarray(self.X, np.float32)
        self.goals = self.target.goals(self.y)
        self._binned: dict[int, Binned] = {}

    @cached_property
    def directions(self) -> np.ndarray:
        """Per encoded column: 1 if no output may fall as it rises, -1 for the reverse, or 0."""
        directions = np.zeros(self.X.shape[1], np.float32)
        for index, direction in self.monotone.items():
            directions[self.encoder.rising_with(index)] = direction
        return directions

    def aimed_at(self, y: np.ndarray, target: Target) -> Dataset:
        """The same inputs, for a network that learns something else."""
        other = replace(self, y=y, target=target, monotone={})
        other._binned = self._binned
        return other

    def readable(self, fold: int = SHARED) -> np.ndarray:
        """The encoded columns that a fold's members read, unless their genes say otherwise."""
        others = [column for column, owner in self.owners.items() if owner != fold]
        return np.delete(np.arange(self.X.shape[1], dtype=np.int32), others)

    def bins(self, columns: np.ndarray) -> Bins:
        if new := [column for column in columns.tolist() if column not in self._binned]:
            sample = self.X.take(sampled_rows(len(self.X)), axis=0).take(new, axis=1)
            count = len(self.readable())
            self._binned |= {
                at: Binned.of(cells, count) for at, cells in zip(new, sample.T.copy(), strict=True)
            }
        return Bins.of([self._binned[column] for column in columns.tolist()])

    def plus(self, fitted: Sequence[Fitted]) -> Dataset:
        """With more encoded columns."""
        if not fitted:
            return self
        encoder = self.encoder.plus(each.block for each in fitted)
        owners = self.owners | dict(
            enumerate(chain(*(each.folds for each in fitted)), self.encoder.width)
        )
        X = np.hstack([self.X, *(each.values for each in fitted)])
        wider = replace(self, X=X, source=encoder.source, encoder=encoder, owners=owners)
        wider._binned = self._binned
        return wider


@dataclass(frozen=True)
class Fitted:
    block: Block
    values: np.ndarray  # for the rows of the training table, (rows, width)
    folds: list[int]  # per column, its owner


@dataclass(eq=False)
class Fold:
    """Rows to train on and rows to be scored on. Whatever reads the target reads `train` only."""

    data: Dataset
    train: np.ndarray  # int32
    test: np.ndarray
    index: int = SHARED  # under which it owns columns
    constructed: tuple[tuple[int, ...], ...] = ()  # per slot that genes can ask for, its columns
    earlier: Survey | None = None  # from before those were added

    def __post_init__(self) -> None:
        self._survey = _Once()

    @classmethod
    def whole(cls, data: Dataset) -> Fold:
        rows = np.arange(len(data.X), dtype=np.int32)
        return cls(data, rows, rows)

    def with_inputs(self, data: Dataset, slots: tuple[tuple[int, ...], ...]) -> Fold:
        """On a wider table, with more slots."""
        earlier = self.earlier if any(self.constructed) else self.survey
        return replace(self, data=data, constructed=self.constructed + slots, earlier=earlier)

    @cached_property
    def columns(self) -> np.ndarray:
        return self.data.readable(self.index)

    @property
    def survey(self) -> Survey:
        return self._survey.get(self._surveyed)

    @cached_property
    def relevance(self) -> np.ndarray:
        """Per table column, the sum of the survey's over the encoded columns that members read."""
        sources, count = self.data.source[self.columns], len(self.data.encoder.names)
        return np.bincount(sources, self.survey.relevance[self.columns], count)

    def _surveyed(self) -> Survey:
        def of(columns: np.ndarray) -> Survey:
            return Survey.of(data.bins(columns), columns, data.X.shape[1], data.goals, self.train)

        data = self.data
        plain = self.earlier or of(self.columns)
        if not any(self.constructed):
            return plain
        # Apart, or constructed inputs would take the relevance of columns that others must read.
        new = np.unique([column for slot in self.constructed for column in slot])
        best = np.argsort(-plain.relevance[self.columns], kind="stable")[:8]
        return plain.joined(of(np.union1d(self.columns[best], new)), new)

    @cached_property
    def baseline(self) -> np.ndarray:
        """The best constant output: the mean, or the logits of the class shares."""
        data = self.data
        weight = data.weight[self.train]
        mean = np.einsum("r,rk->k", weight, data.goals[self.train], dtype=float)
        return data.target.baseline(mean / (weight.sum(dtype=float) or 1))


@dataclass(frozen=True)
class Folds:
    """A run's folds, and one more that trains on all rows and tests none.

    Under a splitter that one comes first, and every member's twin on it is the one that ships.
    Otherwise it comes last, and only students train on it.
    """

    all: tuple[Fold, ...]

    @property
    def data(self) -> Dataset:
        return self.all[0].data

    @property
    def refitted(self) -> bool:
        return not len(self.all[0].test)

    @property
    def whole(self) -> Fold:
        return self.all[0 if self.refitted else -1]

    @cached_property
    def hold_out(self) -> bool:
        """Whether no fold is scored on its own training rows."""
        return not any(np.isin(fold.test, fold.train, kind="table").any() for fold in self.all)

    @property
    def of_members(self) -> tuple[Fold, ...]:
        return self.all if self.refitted else self.all[:-1]
