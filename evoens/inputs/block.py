"""A run of encoded columns, and the table that it is written from."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from evoens.data.frames import TypedTable, Writing, factorized
from evoens.onnx_graph import Graph, Tensor


@dataclass(frozen=True)
class Cells:
    """Some rows of a table, whose columns go by their positions in the training table."""

    table: pd.DataFrame | np.ndarray
    position: Mapping[int, int]
    names: Sequence[str]
    writing: Writing
    memo: dict[Any, Any] = field(default_factory=dict)  # for work that blocks share

    @classmethod
    def of(cls, table: TypedTable) -> Cells:
        position = {index: index for index in range(len(table.names))}
        return cls(table.values, position, table.names, table.writing, table.memo)

    def __getitem__(self, index: int) -> Any:
        table, place = self.table, self.position[index]
        return table.iloc[:, place] if isinstance(table, pd.DataFrame) else table[:, place]

    def texts(self, index: int) -> tuple[np.ndarray, list[str | None]]:
        """Codes into the column's distinct texts; code -1, the last text, is a missing cell."""
        if (
            len(self.table) == 1
            and isinstance(self.table, np.ndarray)
            and type(cell := self[index][0]) is str
        ):
            return np.zeros(1, int), [cell, None]  # factorising would take longer than the networks
        if index not in self.memo:
            self.memo[index] = factorized(self[index])
        return self.memo[index]


class Block(ABC):
    """Its arrays and lists have an entry per encoded column that it writes."""

    @property
    @abstractmethod
    def width(self) -> int: ...

    @property
    def sources(self) -> np.ndarray:
        """The table column that each is read from; -1 if it is derived."""
        return np.full(self.width, -1)

    @property
    def parents(self) -> list[tuple[int, ...]]:
        """The earlier encoded columns that each is derived from."""
        return [()] * self.width

    @property
    def hidden(self) -> np.ndarray:
        """Those that serve only to derive others."""
        return np.zeros(self.width, bool)

    @property
    @abstractmethod
    def costs(self) -> np.ndarray:
        """How many stored numbers each takes."""

    @property
    def shared_cost(self) -> int:
        """And how many they take together, if any is read."""
        return 0

    @abstractmethod
    def describe(self, table_names: Sequence[str], earlier: Sequence[str]) -> list[str]:
        """Their names for users, given those of the table's and the earlier encoded columns."""

    @abstractmethod
    def write(self, X: np.ndarray, start: int, cells: Cells) -> None:
        """Fill X[:, start : start + width], which is zero."""

    @abstractmethod
    def keeping(self, kept: np.ndarray, position: np.ndarray) -> Block:
        """With only the `kept` columns. `position` says where the earlier ones have moved."""

    @abstractmethod
    def export(self, inputs: OnnxInputs) -> Tensor:
        """The same columns in an ONNX graph."""


class OnnxInputs:
    """An input per table column, and the encoded columns so far."""

    def __init__(self, graph: Graph, names: Sequence[str]) -> None:
        self.graph, self.names = graph, names
        self.blocks: list[Tensor] = []
        self._columns: dict[int, Tensor] = {}

    def column(self, index: int, dtype: Any, description: str) -> Tensor:
        if index not in self._columns:
            self._columns[index] = self.graph.input(self.names[index], dtype, description)
        return self._columns[index]

    def encoded(self, columns: Any) -> Tensor:
        self.blocks[:] = [Tensor.beside(*self.blocks)]
        return self.blocks[0].take(np.asarray(columns))

    def refusal(self, index: int, holds: str) -> ValueError:
        return ValueError(
            f"Column {self.names[index]!r} holds {holds}, which ONNX cannot read as evoens does. "
            "Select a point that does not read it, or fit without it."
        )
