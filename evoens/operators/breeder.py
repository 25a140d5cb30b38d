"""Turns parents into children that are ready to train."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from evoens.members.family import Family, Model, Shape
from evoens.members.individual import Individual
from evoens.members.networks.network import Network
from evoens.names import look_up
from evoens.operators.child import Child
from evoens.operators.crossover import exchange_basis, exchange_topology
from evoens.operators.inputs import InputOperators
from evoens.operators.mutation import add_connection, add_unit, delete_connection, delete_unit
from evoens.operators.steering import Steering

Change = Callable[..., "Model | None"]
Parents = tuple[Individual, ...]
CROSSOVER_RATE = 0.25
_EVEN_PROMISE = 0.015  # of the loss: new inputs that promise so much go to every other child
_FRESH_START = 0.7
RETUNE_RATE = 0.5  # how often a change of structure comes with one of the training genes


@dataclass(frozen=True)
class Operator:
    change: Change
    odds: float = 8  # of being tried first; a user's is as likely as all built-in ones together
    structural: bool = False
    inherits: bool = True  # whether the child starts from the weights that `change` gives
    shrinks: bool = False


_STRUCTURAL_MUTATIONS = {
    "add_connection": Operator(add_connection, 0.5, structural=True),
    "delete_connection": Operator(delete_connection, 0.5, structural=True, shrinks=True),
    "add_unit": Operator(add_unit, 1, structural=True),
    "delete_unit": Operator(delete_unit, 0.5, structural=True, shrinks=True),
}
_CROSSOVERS = {
    "exchange_basis": Operator(exchange_basis, 4, structural=True),
    "exchange_topology": Operator(exchange_topology, 4, structural=True),
}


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
        self.inputs = InputOperators()
        built_in = _STRUCTURAL_MUTATIONS | {
            "training_genes": Operator(self.training_genes, 3),
            "restart": Operator(self.training_genes, 2, inherits=False),  # decorrelates the errors
            "new_genes": Operator(self.new_genes, 1, inherits=False),
            "add_input": Operator(self.inputs.add_input, 1),
            "change_input": Operator(self.inputs.change_input, 0.5),
            "delete_input": Operator(self.inputs.delete_input, 0.5),
        }
        if steering.active:
            built_in["steering_genes"] = Operator(self.steering_genes, 4)
        self.mutations = _resolve("mutation", mutations, built_in)
        exchanging = {"exchange_inputs": Operator(self.inputs.exchange_inputs, 4)}
        self.crossovers = _resolve("crossover", crossovers, _CROSSOVERS | exchanging)

    def first_population(self, size: int, rng: np.random.Generator) -> list[Child]:
        """Tiny networks first, so that there is a model early; then each family's portfolio."""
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
        genes = self.inputs.drawn(genes, rng)
        return Child(self.steering.draw(genes, rng) if rng.random() < 2 / 3 else genes)

    def breed(self, first: Individual, second: Individual, rng: np.random.Generator) -> Child:
        """Cross the two over, or mutate the first."""
        child, promise = None, self.inputs.promise_for(first.genes)
        if promise and rng.random() < promise / (promise + _EVEN_PROMISE):
            return self._with_new_inputs(first, rng)
        if second is not first and (rng.random() < CROSSOVER_RATE or not self.mutations):
            child = self.cross(first, second, rng)
        return child or self.mutate(first, rng)

    def _with_new_inputs(self, parent: Individual, rng: np.random.Generator) -> Child:
        child = self.apply("add_input", self.inputs.add_input, (parent,), rng)
        assert child
        # The parent's weights have made up for the lack of these inputs, often by memorising.
        return replace(child, starts=()) if rng.random() < _FRESH_START else child

    def cross(
        self, first: Individual, second: Individual, rng: np.random.Generator
    ) -> Child | None:
        """None if no crossover applies to this pair."""
        return self._try(self.crossovers, (first, second), rng)

    def mutate(self, parent: Individual, rng: np.random.Generator) -> Child:
        """If no mutation applies, the parent simply trains on."""
        child = self._try(self.mutations, (parent,), rng)
        return child or self._child("train_on", parent.twins, (parent,))

    def shrink(self, parent: Individual, rng: np.random.Generator) -> Child:
        """The first step of a student's way down to a smaller size."""
        return self._structural(lambda each: each.shrinks, (parent,), rng)

    def regrow(self, parent: Individual, mate: Individual, rng: np.random.Generator) -> Child:
        """A student with more connections or units, which training will thin out again."""
        structural = {name: each for name, each in self.crossovers.items() if each.structural}
        if (
            mate is not parent
            and rng.random() < CROSSOVER_RATE
            and (child := self._try(structural, (parent, mate), rng, False))
        ):
            return child
        return self._structural(lambda each: not each.shrinks, (parent,), rng)

    def _structural(
        self, wanted: Callable[[Operator], bool], parents: Parents, rng: np.random.Generator
    ) -> Child:
        own = {
            name: each for name, each in self.mutations.items() if each.structural and wanted(each)
        }
        return self._try(own, parents, rng, False) or self._child(
            "train_on", parents[0].twins, parents
        )

    def apply(
        self, name: str, operator: Change, parents: Parents, rng: np.random.Generator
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
                elif not isinstance(start, Model):
                    raise TypeError(f"it must return a network or None, not {type(start).__name__}")
            except Exception as error:
                message = f"Operator {name!r} failed with {type(error).__name__}: {error}"
                raise ValueError(message) from error
            starts.append(start)
        return self._child(name, tuple(starts), parents)

    def training_genes(self, network: Model, rng: np.random.Generator) -> Model:
        genes = self.families[network.genes.family].mutate(network.genes, self.shape, rng)
        return replace(network, genes=genes)  # type: ignore[type-var]

    def new_genes(self, network: Model, rng: np.random.Generator) -> Model:
        """Draw shape and training genes anew; what steers the user's objectives stays."""
        kept = {
            name: getattr(network.genes, name)
            for name in (*self.steering.gene_names, "constructed")
        }
        genes = replace(self.families[network.genes.family].draw(self.shape, rng), **kept)
        return replace(network, genes=genes)  # type: ignore[type-var]

    def steering_genes(self, network: Model, rng: np.random.Generator) -> Model:
        return network.with_genes(**vars(self.steering.mutate(network.genes, rng)))

    def _try(
        self,
        operators: dict[str, Operator],
        parents: Parents,
        rng: np.random.Generator,
        retune: bool = True,
    ) -> Child | None:
        waits = {name: rng.exponential() / operator.odds for name, operator in operators.items()}
        for name in sorted(waits, key=waits.__getitem__):
            change, structural = operators[name].change, operators[name].structural
            if (
                structural
                and retune
                and "training_genes" in self.mutations
                and rng.random() < RETUNE_RATE
            ):
                change = partial(self._retuned, change)
            if child := self.apply(name, change, parents, rng):
                return child if operators[name].inherits else replace(child, starts=())
        return None

    def _retuned(self, operator: Change, *arguments: Any) -> Model | None:
        changed = operator(*arguments)
        return changed and self.training_genes(changed, arguments[-1])

    def _child(self, name: str, starts: tuple[Model, ...], parents: Parents) -> Child:
        child = Child(starts[0].genes, starts, name, tuple(parent.id for parent in parents))
        return child if self.inherit else replace(child, starts=())


def _resolve(kind: str, specs: Any, known: dict[str, Operator]) -> dict[str, Operator]:
    chosen: dict[str, Operator] = {}
    for spec in specs if isinstance(specs, list | tuple) else [specs]:
        if callable(spec):
            name = getattr(spec, "__name__", type(spec).__name__).strip("<>")
            chosen[name if name not in chosen else f"{name}_{len(chosen)}"] = Operator(spec)
        else:
            chosen |= known if spec == "auto" else {spec: look_up(kind, spec, known)}
    return chosen
