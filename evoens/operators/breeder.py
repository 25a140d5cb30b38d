"""Turns parents into children that are ready to train."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from evoens.ensemble.individual import Individual
from evoens.names import look_up
from evoens.networks.family import Family, Model, Shape
from evoens.networks.genes import Genes
from evoens.networks.network import Network
from evoens.operators.crossover import exchange_basis, exchange_topology
from evoens.operators.mutation import add_connection, add_unit, delete_connection, delete_unit
from evoens.operators.steering import Steering

Operator = Callable[..., "Model | None"]
Parents = tuple[Individual, ...]
CROSSOVER_RATE = 0.25
RETUNE_RATE = 0.5  # how often a change of structure comes with one of the training genes
_STRUCTURAL_MUTATIONS = (add_connection, delete_connection, add_unit, delete_unit)
_CROSSOVERS = (exchange_basis, exchange_topology)
_FROM_SCRATCH = ("restart", "new_genes")
# How often each is tried first.
_ODDS = {
    "training_genes": 3,
    "restart": 2,
    "new_genes": 1,
    "steering_genes": 4,
    "add_unit": 1,
    "delete_unit": 0.5,
    "add_connection": 0.5,
    "delete_connection": 0.5,
    "exchange_basis": 4,
    "exchange_topology": 4,
}
_USERS_ODDS = 8  # about as often as all built-in ones together


@dataclass(frozen=True)
class Child:
    """An individual to be trained."""

    genes: Genes
    starts: tuple[Model, ...] = ()  # per fold, the twin whose weights and genes it starts from
    operator: str = "new"
    parents: tuple[int, ...] = ()
    penalty: float = 0.0  # λ of negative correlation against `peers`, which stay as they are
    peers: tuple[Individual, ...] = ()
    tag: int = -1  # for the scheme's own use; the trained individual keeps it


class Breeder:
    """What a scheme calls to get children."""

    def __init__(
        self,
        families: Mapping[str, Family],
        shape: Shape,
        steering: Steering,
        mutations: Any = "auto",
        crossovers: Any = "auto",
        inherit: bool = True,
    ) -> None:
        self.families, self.shape, self.steering, self.inherit = families, shape, steering, inherit
        built_in: list[Operator] = [*_STRUCTURAL_MUTATIONS]
        built_in += [self.training_genes, self.restart, self.new_genes]
        built_in += [self.steering_genes] * steering.active
        self.mutations = _resolve("mutation", mutations, built_in)
        self.crossovers = _resolve("crossover", crossovers, [*_CROSSOVERS])

    def first_population(self, size: int, rng: np.random.Generator) -> list[Child]:
        """Tiny networks first, so that there is a model early; then each family's best guesses."""
        families = list(self.families.values())
        leading = max(families, key=lambda family: family.share)
        small = [leading.draw_small(self.shape, rank) for rank in range(size // 4)]
        genes, counts = [found for found in small if found], np.zeros(len(families), int)
        for place in range(size - len(genes)):
            turn = int(np.argmin((counts + 0.5) / [family.share for family in families]))
            drawn = families[turn].draw(self.shape, rng, int(counts[turn]))
            genes.append(self.steering.draw(drawn, rng) if place % 3 else drawn)
            counts[turn] += 1
        return [Child(each) for each in genes]

    def fresh(self, rng: np.random.Generator) -> Child:
        """A child with random genes and no parents."""
        families = list(self.families.values())
        shares = np.array([family.share for family in families])
        genes = families[rng.choice(len(families), p=shares / shares.sum())].draw(self.shape, rng)
        return Child(self.steering.draw(genes, rng) if rng.random() < 2 / 3 else genes)

    def breed(self, first: Individual, second: Individual, rng: np.random.Generator) -> Child:
        """Cross the two over, or mutate the first."""
        child = None
        if second is not first and (rng.random() < CROSSOVER_RATE or not self.mutations):
            child = self.cross(first, second, rng)
        return child or self.mutate(first, rng)

    def cross(
        self, first: Individual, second: Individual, rng: np.random.Generator
    ) -> Child | None:
        """None if no crossover applies to this pair."""
        return self._try(self.crossovers, (first, second), rng)

    def mutate(self, parent: Individual, rng: np.random.Generator) -> Child:
        """If no mutation applies, the parent simply trains on."""
        child = self._try(self.mutations, (parent,), rng)
        return child or self._child("train_on", parent.twins, (parent,))

    def apply(
        self, name: str, operator: Operator, parents: Parents, rng: np.random.Generator
    ) -> Child | None:
        """Run one operator twin by twin, with the same random numbers for each."""
        seed, starts = rng.integers(2**63), []
        for twins in zip(*(parent.twins for parent in parents), strict=True):
            try:
                start = operator(*twins, np.random.default_rng(seed))
                if start is None:
                    return None
                if isinstance(start, Network):
                    start.check_shapes()
                elif not hasattr(start, "genes"):
                    raise TypeError(f"it must return a network or None, not {type(start).__name__}")
            except Exception as error:
                message = f"Operator {name!r} failed with {type(error).__name__}: {error}"
                raise ValueError(message) from error
            starts.append(start)
        return self._child(name, tuple(starts), parents)

    def training_genes(self, network: Model, rng: np.random.Generator) -> Model:
        genes = self.families[network.genes.family].mutate(network.genes, self.shape, rng)
        return network.with_genes(**vars(genes))

    def restart(self, network: Model, rng: np.random.Generator) -> Model:
        """Mutate the training genes and start from new weights, which decorrelates the errors."""
        return self.training_genes(network, rng)

    def new_genes(self, network: Model, rng: np.random.Generator) -> Model:
        """Draw shape and training genes anew; what steers the user's objectives stays."""
        genes = vars(self.families[network.genes.family].draw(self.shape, rng))
        kept = self.steering.gene_names
        return network.with_genes(**{name: genes[name] for name in genes if name not in kept})

    def steering_genes(self, network: Model, rng: np.random.Generator) -> Model:
        return network.with_genes(**vars(self.steering.mutate(network.genes, rng)))

    def _try(
        self, operators: dict[str, Operator], parents: Parents, rng: np.random.Generator
    ) -> Child | None:
        waits = {name: rng.exponential() / _ODDS.get(name, _USERS_ODDS) for name in operators}
        for name in sorted(waits, key=waits.__getitem__):
            operator = operators[name]
            structural = operator in (*_STRUCTURAL_MUTATIONS, *_CROSSOVERS)
            if structural and "training_genes" in self.mutations and rng.random() < RETUNE_RATE:
                operator = partial(self._retuned, operator)
            if child := self.apply(name, operator, parents, rng):
                return child
        return None

    def _retuned(self, operator: Operator, *arguments: Any) -> Model | None:
        changed = operator(*arguments)
        return changed and self.training_genes(changed, arguments[-1])

    def _child(self, name: str, starts: tuple[Model, ...], parents: Parents) -> Child:
        child = Child(starts[0].genes, starts, name, tuple(parent.id for parent in parents))
        return child if self.inherit and name not in _FROM_SCRATCH else replace(child, starts=())


def _resolve(kind: str, specs: Any, built_in: list[Operator]) -> dict[str, Operator]:
    known = {operator.__name__: operator for operator in built_in}
    chosen: dict[str, Operator] = {}
    for spec in specs if isinstance(specs, list | tuple) else [specs]:
        if callable(spec):
            name = getattr(spec, "__name__", type(spec).__name__).strip("<>")
            chosen[name if name not in chosen else f"{name}_{len(chosen)}"] = spec
        else:
            chosen |= known if spec == "auto" else {spec: look_up(kind, spec, known)}
    return chosen
