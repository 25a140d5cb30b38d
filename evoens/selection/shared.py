"""What the published schemes share."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from evoens.operators.breeder import Breeder
from evoens.selection.scheme import Generation


def check_range(scheme: object, low: float, high: float, *names: str) -> None:
    for name in names:
        value = getattr(scheme, name)
        if not (isinstance(value, Real) and low <= float(value) <= high):
            owner = type(scheme).__name__
            raise ValueError(f"{owner}'s {name} must be from {low:g} to {high:g}, not {value!r}.")


def draw_parent(generation: Generation, odds: np.ndarray | None = None) -> int:
    """The guard's favourite, or else a member drawn by `odds`, which default to equal."""
    if (favourite := generation.favourite()) is not None:
        return favourite
    chances = None if odds is None else odds / odds.sum()
    return int(generation.rng.choice(len(generation.members), p=chances))


def draw_genes(
    breeder: Breeder, family: str, place: int, rng: np.random.Generator, units: int | None = None
) -> Any:
    """Genes for a population of one family; if `members` lacks it, the others take turns.

    With `units`, a network gets one hidden layer of that many.
    """
    names = [family] if family in breeder.families else list(breeder.families)
    rank, turn = divmod(place, len(names))
    genes = breeder.families[names[turn]].draw(breeder.shape, rng, rank)
    genes = breeder.steering.draw(genes, rng) if place % 3 else genes
    return replace(genes, widths=(units,)) if units and genes.layout else genes
