"""What evolution needs from a kind of member."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from evoens.networks.dataset import Fold
from evoens.networks.genes import Genes
from evoens.networks.kernels.descent import Examples


class Model(Protocol):
    """One trained twin."""

    @property
    def genes(self) -> Genes: ...

    @property
    def columns(self) -> np.ndarray:
        """The encoded columns that it reads, ascending."""

    @property
    def n_parameters(self) -> int: ...

    @property
    def regularization(self) -> float: ...

    def outputs(self, X: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """A new float32 (outputs, rows) array of logits or standard scores for X[rows]."""

    def with_genes(self, **changes: Any) -> Model: ...


@dataclass(frozen=True)
class Shape:
    """The size of the problem, from which starting genes are scaled."""

    n_rows: int  # that one twin trains on
    n_inputs: int  # encoded columns
    n_classes: int  # 0 for regression
    least_rows: int = 1  # that a centre stands for


class Family(Protocol):
    """A kind of member. `Genes.family` holds its name."""

    @property
    def name(self) -> str: ...

    @property
    def share(self) -> float:
        """Its part of the first population, against the other families'."""

    def draw(self, shape: Shape, rng: np.random.Generator, rank: int | None = None) -> Genes:
        """Random genes, or with `rank` the family's first, second, ... guess."""

    def draw_small(self, shape: Shape, rank: int) -> Genes | None:
        """Genes for the small end of the front, the tiniest at rank 0; None if it has no more."""

    def mutate(self, genes: Genes, shape: Shape, rng: np.random.Generator) -> Genes:
        """Change a few training genes."""

    def train(
        self,
        genes: Genes,
        fold: Fold,
        rng: np.random.Generator,
        parent: Any,
        examples: Examples,
        check: Callable[[], None],
    ) -> Model:
        """A pure function of its arguments. `check()` raises when the run must stop."""
