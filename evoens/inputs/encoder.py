"""From a table's columns to the float32 matrix that members read."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, chain
from typing import Any

import numpy as np
import pandas as pd

from evoens.data.frames import Writing
from evoens.inputs.block import Block, Cells, OnnxInputs
from evoens.inputs.formulas import Formulas
from evoens.inputs.labels import Labels
from evoens.inputs.lookups import Lookup, LookupSum
from evoens.inputs.numbers import Numbers
from evoens.kernels.scaling import SCALED
from evoens.onnx_graph import Encoded, Graph
from evoens.stored import stored

_CELLS_AT_ONCE = 1 << 21
_ROWS_AS_OBJECTS = 32  # so few are far quicker as one array than as a Series per column


@stored
@dataclass(frozen=True, eq=False)
class Encoder:
    """Its blocks lie side by side, and that is the whole layout."""

    names: tuple[str, ...]  # of the table's columns
    blocks: tuple[Block, ...]
    writing: Writing = field(default_factory=Writing)

    def __post_init__(self) -> None:  # kernels check no bounds, and blocks may come from a file
        if not all(0 <= each < at for at, own in self.parents.items() for each in own):
            raise ValueError("An encoded column is derived from one that is not before it.")

    @cached_property
    def starts(self) -> list[int]:
        """Of each block, and then the end of the last."""
        return [0, *accumulate(block.width for block in self.blocks)]

    @property
    def width(self) -> int:
        return self.starts[-1]

    @cached_property
    def parents(self) -> dict[int, tuple[int, ...]]:
        """For each derived column, the encoded columns that it comes from."""
        return {at: own for at, own in enumerate(chain(*(b.parents for b in self.blocks))) if own}

    @cached_property
    def source(self) -> np.ndarray:
        """Per encoded column, its table column; for a derived one, the first of several."""
        source = self._joined("sources", np.int64)
        for column, parents in self.parents.items():
            source[column] = source[parents[0]]
        return source

    @cached_property
    def hidden(self) -> np.ndarray:
        return self._joined("hidden", bool)

    @cached_property
    def needed(self) -> list[int]:
        """The table columns that `transform` reads."""
        return np.unique(self.source).tolist()

    @cached_property
    def input_names(self) -> list[str]:
        names: list[str] = []
        for block in self.blocks:
            names += block.describe(self.names, names)
        return names

    @cached_property
    def kinds(self) -> dict[int, Any]:
        """Per needed column, "number", "date" or "category"."""
        kinds = dict.fromkeys(self.needed, "category")
        for block in self.blocks:
            if isinstance(block, Numbers):
                own = {index: block.kinds.get(index, "number") for index in block.columns.tolist()}
                kinds |= {index: kind for index, kind in own.items() if kind != "measure"}
        return kinds

    def labels(self, index: int) -> list[str]:
        """Those that a category column is known to hold."""
        own = (
            b for b in self.blocks if isinstance(b, Labels) and b.column == index and not b.by_shape
        )
        return [label for block in own for label in block.labels if label is not None]

    def rising_with(self, index: int) -> np.ndarray:
        """The encoded columns that never fall as a table column of plain numbers rises."""
        if not self.blocks or not isinstance(numbers := self.blocks[0], Numbers):
            return np.empty(0, int)
        return np.flatnonzero((numbers.columns == index) & (numbers.modes == SCALED))

    def closure(self, columns: np.ndarray) -> np.ndarray:
        """A mask of these encoded columns and of those that they are derived from."""
        read = np.zeros(max(self.width, 1), bool)
        read[columns] = True
        read[[each for at, own in self.parents.items() if read[at] for each in own]] = True
        return read[: self.width]

    def table_columns(self, columns: np.ndarray) -> np.ndarray:
        return np.unique(self.source[self.closure(columns)])

    def n_parameters(self, columns: np.ndarray) -> int:
        """The stored numbers that it takes to encode these columns."""
        read, (own, shared, block) = self.closure(columns), self._costs
        return int(own[read].sum() + shared[np.unique(block[read])].sum())

    @cached_property
    def fees(self) -> np.ndarray:
        """What each encoded column would take if it were the only one of its block."""
        own, shared, block = self._costs
        return own + shared[block]

    @cached_property
    def _costs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        shared = np.array([block.shared_cost for block in self.blocks], int)
        return (
            self._joined("costs", int),
            shared,
            np.arange(len(shared)).repeat(np.diff(self.starts)),
        )

    def _joined(self, attribute: str, dtype: Any) -> np.ndarray:
        return np.concatenate([[], *(getattr(b, attribute) for b in self.blocks)]).astype(dtype)

    def keeping(self, columns: np.ndarray) -> tuple[Encoder, np.ndarray]:
        """An encoder of only what these columns need, and where each encoded column moves."""
        if not self.width:
            return self, np.zeros(1, np.int32)
        position = np.cumsum(read := self.closure(columns), dtype=np.int32) - np.int32(1)
        pairs = zip(self.blocks, np.split(read, self.starts[1:-1]), strict=False)
        blocks = tuple(block.keeping(kept, position) for block, kept in pairs if kept.any())
        written = {at: each for at, each in self.writing.columns.items() if at in self.source[read]}
        return Encoder(self.names, blocks, replace(self.writing, columns=written)), position

    def plus(self, blocks: Iterable[Block]) -> Encoder:
        return replace(self, blocks=(*self.blocks, *blocks))

    def cells(self, table: Any, position: Mapping[int, int] | None = None) -> Cells:
        """`position` says where each needed column is in `table`, if not where it was in fit."""
        if len(table) <= _ROWS_AS_OBJECTS and isinstance(table, pd.DataFrame):
            table = table if "date" in self.kinds.values() else table.to_numpy(dtype=object)
        return Cells(table, position or range(len(self.names)), self.names, self.writing)  # type: ignore[arg-type]

    def transform(self, table: Any, position: Mapping[int, int] | None = None) -> np.ndarray:
        # One spare column keeps the matrix valid when nothing varies.
        X = np.zeros((len(table), max(self.width, 1)), np.float32)
        step = max(_CELLS_AT_ONCE // X.shape[1], 4096)
        rows = getattr(table, "iloc", table)
        for first in range(0, len(X), step):
            part = table if step >= len(X) else rows[first : first + step]
            self.write(X[first : first + step], self.cells(part, position))
        return X

    def write(self, X: np.ndarray, cells: Cells) -> None:
        for block, start in zip(self.blocks, self.starts, strict=False):
            block.write(X, start, cells)

    def derive(self, X: np.ndarray) -> None:
        """Work out the derived columns again, from the others."""
        for block, start in zip(self.blocks, self.starts, strict=False):
            if isinstance(block, Formulas | Lookup | LookupSum):
                X[:, start : start + block.width] = 0
                block.write(X, start, None)

    def export(self, graph: Graph) -> Encoded:
        """Adds an input for each needed column."""
        inputs = OnnxInputs(graph, self.names)
        for block in self.blocks:
            exported = block.export(inputs)
            inputs.blocks.append(exported)
        return inputs.encoded
