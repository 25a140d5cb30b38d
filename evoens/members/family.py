"""What evolution needs from a kind of member."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from evoens.inputs.dataset import Fold
from evoens.kernels.descent import Examples
from evoens.onnx_graph import Encoded, Tensor
from evoens.targets.base import Target

Check = Callable[[], None]  # raises when the run must stop


class Model(ABC):
    """One trained twin: a frozen dataclass. To be saved, it and its genes are marked `stored`."""

    genes: Any

    @property
    @abstractmethod
    def columns(self) -> np.ndarray:
        """The encoded columns that it reads, ascending."""

    @property
    @abstractmethod
    def n_parameters(self) -> int: ...

    @property
    def regularization(self) -> float:
        """For want of a weight norm, this grows with size and stays within the networks' range."""
        return self.n_parameters**0.5

    @abstractmethod
    def outputs(self, X: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """A new float32 (outputs, rows) array of logits or standard scores for X[rows]."""

    def moved(self, position: np.ndarray) -> Self:
        """For an encoder in which column i is position[i]. Without it, points keep every column."""
        raise NotImplementedError

    def export(self, encoded: Encoded) -> Tensor:
        """Its outputs, (rows, outputs), in an ONNX graph."""
        raise ValueError(
            "ONNX export covers RBF and MLP networks, but this ensemble also holds "
            f"{self.genes.family}. Select a point without them, or fit without them."
        )

    def __getstate__(self) -> dict[str, Any]:
        """Without cached arrays, which would double the bytes that go to a cluster."""
        return {each.name: getattr(self, each.name) for each in fields(self)}  # type: ignore[arg-type]

    def with_genes(self, **changes: Any) -> Self:
        return replace(self, genes=replace(self.genes, **changes))  # type: ignore[type-var]


@dataclass(frozen=True)
class Shape:
    """The size of the problem, from which starting genes are scaled."""

    n_rows: int  # that one twin trains on
    n_inputs: int  # encoded columns
    n_classes: int  # 0 for regression
    least_rows: int = 1  # that a centre stands for


# Trains one twin, given its fold, the run's families and its own random numbers. It is picklable.
Lesson = Callable[[Fold, Mapping[str, "Family"], np.random.Generator, Check], Model]


class Family(ABC):
    """A kind of member. Its genes hold its name as their `family`."""

    name: str
    share: float = 1.0  # its part of the first population, against the other families'

    def prepared(self, target: Target) -> Family:
        """The family for one fit. This is the time to compile, as the clock stands still."""
        return self

    @abstractmethod
    def draw(self, shape: Shape, rng: np.random.Generator, rank: int | None = None) -> Any:
        """Random genes, or with `rank` the first, second, ... of the family's portfolio."""

    def draw_small(self, shape: Shape, rank: int) -> Any:
        """Genes for the small end of the front, the tiniest at rank 0; None if it has no more."""
        return None

    @abstractmethod
    def mutate(self, genes: Any, shape: Shape, rng: np.random.Generator) -> Any:
        """Change a few training genes."""

    @abstractmethod
    def train(
        self,
        genes: Any,
        fold: Fold,
        rng: np.random.Generator,
        parent: Any,
        examples: Examples,
        check: Check,
    ) -> Model:
        """A pure function of its arguments."""
