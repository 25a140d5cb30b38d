"""Free text, as linear maps of the TF-IDF of its words and word pairs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from evoens.inputs.block import Block, Cells, OnnxInputs
from evoens.onnx_graph import Tensor
from evoens.stored import stored

_MOST_TERMS, _ROWS_TO_CHOOSE_BY, _AXES = 20_000, 50_000, 24
_WORDS: dict[str, Any] = dict(
    ngram_range=(1, 2), token_pattern=r"(?u)\b\w[\w']*\b|[!?]", dtype=np.float32
)


@stored
@dataclass(frozen=True, eq=False)
class Vocabulary:
    column: int
    terms: tuple[str, ...]
    idf: np.ndarray

    @classmethod
    def fit(cls, cells: Cells, index: int, least_rows: int) -> Vocabulary | None:
        """Of the terms that `least_rows` distinct texts have."""
        from sklearn.feature_extraction.text import TfidfVectorizer  # slow to import

        texts = cells.texts(index)[1][:-1]
        vectoriser = TfidfVectorizer(min_df=max(least_rows, 2), max_features=_MOST_TERMS, **_WORDS)
        try:
            vectoriser.fit(texts[:: len(texts) // _ROWS_TO_CHOOSE_BY + 1])
        except ValueError:  # no term is common enough
            return None
        return cls(
            index, tuple(vectoriser.get_feature_names_out()), vectoriser.idf_.astype(np.float32)
        )

    @cached_property
    def _counter(self) -> Any:
        from sklearn.feature_extraction.text import CountVectorizer

        return CountVectorizer(vocabulary=self.terms, binary=True, **_WORDS).fit([])

    def matrix(self, cells: Cells) -> Any:
        """Sparse (rows, terms), each row of length 1."""
        if self not in cells.memo:
            codes, texts = cells.texts(self.column)
            present = self._counter.transform([text or "" for text in texts])
            present.data *= self.idf[present.indices]
            rows = np.repeat(np.arange(len(texts)), np.diff(present.indptr))
            present.data /= np.sqrt(np.bincount(rows, present.data**2))[rows]
            cells.memo[self] = present[codes]
        return cells.memo[self]


@stored
@dataclass(frozen=True, eq=False)
class Texts(Block):
    vocabulary: Vocabulary
    weights: np.ndarray  # float32 (terms + 1, columns), with the shift in its last row
    role: str  # for their names

    @classmethod
    def topics(cls, vocabulary: Vocabulary, cells: Cells) -> Texts:
        """The principal axes. Later ones are smaller, as they are of the first one's scale."""
        from sklearn.utils.extmath import randomized_svd

        matrix = vocabulary.matrix(cells)
        sample = matrix[:: matrix.shape[0] // _ROWS_TO_CHOOSE_BY + 1]
        axes = randomized_svd(sample, min(_AXES, *sample.shape), n_iter=3, random_state=0)[2].T
        seen = sample @ axes
        weights = np.vstack([axes, -seen.mean(axis=0)]) / (seen.std(axis=0).max() + 1e-9)
        return cls(vocabulary, weights.astype(np.float32), "topic")

    @property
    def width(self) -> int:
        return self.weights.shape[1]

    @property
    def sources(self) -> np.ndarray:
        return np.full(self.width, self.vocabulary.column)

    @property
    def costs(self) -> np.ndarray:
        return np.full(self.width, len(self.weights))

    @property
    def shared_cost(self) -> int:
        return len(self.vocabulary.idf)

    def describe(self, table_names: Sequence[str], earlier: Sequence[str]) -> list[str]:
        terms, name = self.vocabulary.terms, table_names[self.vocabulary.column]
        return [f"{name} ({self.role}: {terms[at]})" for at in self.weights[:-1].argmax(axis=0)]

    def keeping(self, kept: np.ndarray, position: np.ndarray) -> Texts:
        return replace(self, weights=self.weights.compress(kept, axis=1))

    def write(self, X: np.ndarray, start: int, cells: Cells) -> None:
        values = self.vocabulary.matrix(cells) @ self.weights[:-1]
        X[:, start : start + self.width] = values + self.weights[-1]

    def export(self, inputs: OnnxInputs) -> Tensor:
        raise inputs.refusal(self.vocabulary.column, "free text")
