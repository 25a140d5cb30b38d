"""A column of categories: an input for each common label, and a code for look-ups."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from evoens.data.tables.labels import Spellings
from evoens.data.tables.names import listing
from evoens.data.tables.wording import shapes_of
from evoens.inputs.block import Block, Cells, OnnxInputs
from evoens.limits import FEW_LABELS
from evoens.onnx_graph import Tensor
from evoens.stored import stored

Label = str | None  # None is "missing"
_ROWS_TO_JUDGE = 20


@stored
@dataclass(frozen=True, eq=False)
class Labels(Block):
    """It writes a one-hot column for each of `hot`, then the amounts, then the code."""

    column: int
    labels: tuple[Label, ...]  # all that are kept, the commonest first
    hot: tuple[int, ...]  # positions in `labels`
    amounts: np.ndarray | None = None  # per label, the scaled number in it, as in "10+ years"
    coded: bool = False  # the code is the position in `labels`, or -1
    has_rare: bool = False  # whether training had labels that are not kept
    aliases: dict[str, int] = field(default_factory=dict)  # other spellings met in training
    by_shape: bool = False  # whether "17 km/kg" counts as "# km/kg"

    def to_stored(self) -> dict[str, Any]:
        """Without what is off or empty, whose names would outweigh a small point's weights."""
        state = {each.name: getattr(self, each.name) for each in fields(self)}
        unset = [name for name in ("coded", "has_rare", "aliases", "by_shape") if not state[name]]
        return {k: value for k, value in state.items() if k not in unset and value is not None}

    @property
    def width(self) -> int:
        return len(self.hot) + (self.amounts is not None) + self.coded

    @property
    def sources(self) -> np.ndarray:
        return np.full(self.width, self.column)

    @property
    def hidden(self) -> np.ndarray:
        return np.arange(self.width) >= self.width - self.coded

    @property
    def costs(self) -> np.ndarray:
        amounts = [len(self.labels)] * (self.amounts is not None)
        return np.array([0] * len(self.hot) + amounts + [0] * self.coded)

    def describe(self, table_names: Sequence[str], earlier: Sequence[str]) -> list[str]:
        name, hot = table_names[self.column], [self.labels[at] for at in self.hot]
        names = [name + (" missing" if label is None else f" = {label}") for label in hot]
        return names + [name] * (self.width - len(hot))

    def keeping(self, kept: np.ndarray, position: np.ndarray) -> Labels:
        hot, coded = tuple(compress(self.hot, kept)), self.coded and bool(kept[-1])
        amounts = self.amounts if kept[min(len(self.hot), self.width - 1)] else None
        fewer = replace(self, hot=hot, amounts=amounts, coded=coded)
        if coded or amounts is not None or len(self.labels) <= FEW_LABELS + 1:
            return fewer
        count = max(hot) + 1
        aliases = {text: at for text, at in self.aliases.items() if at < count}
        return replace(fewer, labels=self.labels[:count], has_rare=True, aliases=aliases)

    @cached_property
    def _codes(self) -> dict[Label, int]:
        return {label: code for code, label in enumerate(self.labels)} | self.aliases

    @cached_property
    def _spellings(self) -> Spellings:
        return Spellings(label for label in self.labels if label is not None)

    @cached_property
    def _table(self) -> np.ndarray:
        """(labels + 1, width). The last row is for a label that is not known."""
        table = np.zeros((len(self.labels) + 1, self.width), np.float32)
        table[list(self.hot), np.arange(len(self.hot))] = 1
        if self.amounts is not None:
            table[:-1, len(self.hot)] = self.amounts
        if self.coded:
            table[:, -1] = np.append(np.arange(len(self.labels)), -1)
        return table

    def write(self, X: np.ndarray, start: int, cells: Cells) -> None:
        rows, texts = cells.texts(self.column)
        texts, known = shapes_of(texts) if self.by_shape else texts, self._codes
        labels = [
            text if text is None or text in known else self._spellings[text] for text in texts
        ]
        if all(label is None or label not in known for label in labels):
            self._warn_of({*labels} - {None}, cells)
        codes = np.array([known.get(label, -1) for label in labels])
        X[:, start : start + self.width] = self._table[codes].take(rows, axis=0)

    def _warn_of(self, new: set[Label], cells: Cells) -> None:
        """New labels are usual in a column that had rare ones, so a few rows prove nothing."""
        n_rows = len(cells.table)
        if new and not (self.has_rare and (n_rows < _ROWS_TO_JUDGE or len(new) > n_rows / 4)):
            known = listing([label for label in self.labels if label is not None], 4)
            warnings.warn(
                f"Column {cells.names[self.column]!r} holds only labels that the model does not "
                f"know, such as {min(map(str, new))[:60]!r}. It knows {known}.",
                stacklevel=2,
            )

    def export(self, inputs: OnnxInputs) -> Tensor:
        if self.by_shape:
            raise inputs.refusal(self.column, "numbers within text")
        if {"", None} <= {*self.labels}:
            raise ValueError(
                f"Column {inputs.names[self.column]!r} has both empty text and missing cells, "
                "which ONNX cannot tell apart. Make them one or the other, and fit again."
            )
        table = self._table
        codes = {
            label or "": code
            for label, code in self._codes.items()
            if (table[code] != table[-1]).any()
        }
        found = inputs.column(self.column, object, '"" if missing.').looked_up(
            codes or {"": -1}, -1
        )
        if table.size <= 64:
            return inputs.graph.constant(table).apply("Gather", found)
        column = found.as_column()
        parts = [
            column.apply("Equal", np.array(self.hot, np.int64), dtype=bool).cast(np.float32)
        ] * bool(self.hot)
        if self.amounts is not None:
            parts.append(inputs.graph.constant(table[:, len(self.hot)]).apply("Gather", column))
        return Tensor.beside(*parts, *[column.cast(np.float32)] * self.coded)


def label_counts(codes: np.ndarray, texts: Sequence[Label]) -> dict[Label, int]:
    """From the commonest label to the rarest."""
    counts: Counter[Label] = Counter()
    for text, count in zip(texts, np.bincount(codes % len(texts)).tolist(), strict=False):
        counts[text] += count
    return dict(sorted((+counts).items(), key=lambda pair: (-pair[1], pair[0] or "")))
