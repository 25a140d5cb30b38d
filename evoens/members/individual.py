"""One member of the population."""

from dataclasses import dataclass
from typing import Any

from evoens.members.family import Model
from evoens.stored import stored


@stored
@dataclass(frozen=True, eq=False)
class Individual:
    """Twins with one set of genes, each trained without its own fold."""

    id: int
    twins: tuple[Model, ...]
    generation: int = 0
    operator: str = "new"
    parents: tuple[int, ...] = ()
    tag: int = -1  # a scheme's own note, copied from the Child
    # Out of fold: the inverse temperature that calibrates it, and its loss without that.
    scale: float = 1.0
    loss: float | None = None
    # Of a student: its twins' folds, and its error as estimated from the few that score it.
    folds: tuple[int, ...] = ()
    error: float | None = None

    @property
    def genes(self) -> Any:
        return self.twins[0].genes
