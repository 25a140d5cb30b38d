"""Operators on the constructed inputs that a member reads."""

from dataclasses import replace
from typing import Any

import numpy as np

from evoens.members.family import Model

_LEAST_CUTS = 32  # a formula often matters in a narrow range only


class InputOperators:
    """They name inputs by slot, and draw those that promise more the more often."""

    def __init__(self) -> None:
        self._promise = np.empty(0)

    def offer(self, promise: tuple[float, ...]) -> None:
        self._promise = np.append(self._promise, promise)

    @property
    def slots(self) -> tuple[int, ...]:
        return tuple(np.flatnonzero(self._promise).tolist())

    def promise_for(self, genes: Any) -> float:
        """The share of the loss that the inputs it lacks should save."""
        return float(np.delete(self._promise, list(genes.constructed)).sum())

    def drawn(self, genes: Any, rng: np.random.Generator) -> Any:
        """For a member without parents."""
        return (
            _with(genes, self._some_new(genes, rng)) if self.slots and rng.random() < 0.7 else genes
        )

    def add_input(self, network: Model, rng: np.random.Generator) -> Model | None:
        new = self._some_new(genes := network.genes, rng)
        return replace(network, genes=_with(genes, {*genes.constructed, *new})) if new else None  # type: ignore[type-var]

    def delete_input(self, network: Model, rng: np.random.Generator) -> Model | None:
        if not (own := network.genes.constructed):
            return None
        weakest = (rng.exponential(size=len(own)) * self._promise[list(own)]).argmin()
        return network.with_genes(constructed=own[:weakest] + own[weakest + 1 :])

    def change_input(self, network: Model, rng: np.random.Generator) -> Model | None:
        new = self._some_new(network.genes, rng)[:1]
        fewer = self.delete_input(network, rng)
        return (
            fewer.with_genes(constructed=tuple(sorted((*fewer.genes.constructed, *new))))
            if new and fewer
            else None
        )

    def exchange_inputs(
        self, first: Model, second: Model, rng: np.random.Generator
    ) -> Model | None:
        """Keeps the inputs that both have, and most of those that only one has."""
        mine, theirs = {*first.genes.constructed}, {*second.genes.constructed}
        slots = (mine & theirs) | {slot for slot in sorted(mine ^ theirs) if rng.random() < 0.75}
        return replace(first, genes=_with(first.genes, slots)) if slots - mine else None  # type: ignore[type-var]

    def _some_new(self, genes: Any, rng: np.random.Generator) -> list[int]:
        odds = self._promise.copy()
        odds[list(genes.constructed)] = 0
        ranked = np.argsort(-odds / rng.exponential(size=len(odds)), kind="stable")
        return ranked[: int(np.ceil(np.count_nonzero(odds) * rng.uniform(0.5, 1)))].tolist()


def _with(genes: Any, slots: Any) -> Any:
    more = {"n_cuts": max(genes.n_cuts, _LEAST_CUTS)} if hasattr(genes, "n_cuts") else {}
    return replace(genes, constructed=tuple(sorted(slots)), **more)
