"""DIVACE (Chandra and Yao, 2004 and 2006), and its three-level hybrid."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.special import expit

from evoens.members.family import Model
from evoens.members.networks.network import Network
from evoens.objectives.pareto import pareto_ranks
from evoens.operators.breeder import Breeder
from evoens.operators.child import Child
from evoens.selection.nsga2 import crowded_order
from evoens.selection.scheme import Generation, Scheme
from evoens.selection.shared import check_range, draw_parent
from evoens.stored import stored

FEWEST_SURVIVORS = 3  # a differential step needs three parents
MUTATION_VARIANCE = 0.1


@stored
@dataclass
class DIVACE(Scheme):
    """Accuracy against diversity: dominated members go, and differential evolution refills."""

    crossover_rate: float = 0.1  # the chance that a weight takes the differential step
    breeding_rate: float = 0.5  # the share of children from the run's own operators instead

    objectives = ("error", "correlation")

    def __post_init__(self) -> None:
        check_range(self, 0, 1, "crossover_rate", "breeding_rate")

    def propose(self, generation: Generation) -> Sequence[Child]:
        n_children = max(generation.size - len(generation.members), generation.n_children)
        return [self.child(generation) for _ in range(n_children)]

    def survive(self, generation: Generation) -> Sequence[int]:
        order = crowded_order(generation)
        fit = pareto_ranks(generation.F, generation.scores.violation) == 0
        fit = (generation.protected > 0) | (fit & (generation.tiers < 2))
        order = order[np.argsort(~fit[order], kind="stable")]
        return order[: min(max(fit.sum(), FEWEST_SURVIVORS), generation.size)].tolist()

    def child(self, generation: Generation) -> Child:
        members, rng = generation.members, generation.rng
        main = draw_parent(generation)
        others = rng.permutation(len(members)).tolist()
        family = members[main].genes.family
        kin = [members[i] for i in others if i != main and members[i].genes.family == family]
        if not kin or rng.random() < self.breeding_rate:
            return generation.breed(main, others)
        deviation = np.sqrt(2 - expit(generation.number - 50))

        def step(
            first: Model, second: Model, third: Model, rng: np.random.Generator
        ) -> Model | None:
            if not isinstance(first, Network):
                return None
            return differential_step(
                first, second, third, rng, deviation, self.crossover_rate, 1 / generation.size
            )

        # With one relative only, the main parent is also the third.
        parents = (members[main], *[*kin, members[main]][:2])
        child = generation.breeder.apply("differential", step, parents, rng)
        return child or generation.breed(main, others)


def differential_step(
    first: Network,
    second: Model,
    third: Model,
    rng: np.random.Generator,
    deviation: float,
    crossover_rate: float,
    mutation_rate: float,
) -> Network:
    """first + N(0, deviation²) · (second - third) on some weights, then noise on a few.

    The other two are first laid over `first`'s shape, so parents may differ in size.
    """
    weights = first.flatten()
    plus, minus = (first.inheriting(other).flatten() for other in (second, third))  # type: ignore[arg-type]
    stepping, mutating = rng.random((2, len(weights))) < [[crossover_rate], [mutation_rate]]
    weights += stepping * rng.normal(0, deviation, len(weights)) * (plus - minus)
    weights += mutating * rng.normal(0, MUTATION_VARIANCE**0.5, len(weights))
    return first.unflatten(weights)


@stored
@dataclass
class DIVACEHybrid(DIVACE):
    """Varies a learner's type, training set and weights, and keeps each kind of failure."""

    type_rate: float = 0.2  # the share of children that are new learners of a random type
    resampling_rate: float = 0.2  # the share that are a parent's genes on a new bootstrap sample

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range(self, 0, 1, "type_rate")
        check_range(self, 0, 1 - self.type_rate + 1e-9, "resampling_rate")

    def start(self, breeder: Breeder, size: int, rng: np.random.Generator) -> Sequence[Child]:
        """The types take turns. From its third on, a type's learners are bagged."""
        families, children = list(breeder.families.values()), []
        for place in range(size):
            rank, turn = divmod(place, len(families))
            genes = families[turn].draw(breeder.shape, rng, rank)
            genes = breeder.steering.draw(genes, rng) if rank else genes
            children.append(Child(replace(genes, bootstrap=_seed(rng)) if rank > 1 else genes))
        return children

    def child(self, generation: Generation) -> Child:
        breeder, rng = generation.breeder, generation.rng
        level = rng.random()
        if level < self.type_rate:
            family = breeder.families[str(rng.choice(list(breeder.families)))]
            genes = breeder.steering.draw(family.draw(breeder.shape, rng), rng)
            return Child(genes, operator="learner_type")
        if level < self.type_rate + self.resampling_rate:
            parent = generation.members[draw_parent(generation)]
            genes = replace(parent.genes, bootstrap=_seed(rng))
            return Child(genes, operator="training_set", parents=(parent.id,))
        return super().child(generation)

    def survive(self, generation: Generation) -> Sequence[int]:
        """The best of each type, DIVACE's survivors, then the best of each cluster of failures."""
        order = np.lexsort((generation.scores["error"], generation.scores.violation))

        def best_of_each(labels: np.ndarray) -> list[int]:
            return order[np.sort(np.unique(labels[order], return_index=True)[1])].tolist()

        types = np.array([member.genes.family for member in generation.members])
        clusters = failure_clusters(generation, generation.n_children)
        chosen = [*best_of_each(types), *super().survive(generation), *best_of_each(clusters)]
        return list(dict.fromkeys(chosen))[: generation.size]


def failure_clusters(generation: Generation, n_clusters: int) -> np.ndarray:
    """A label per member. In regression a member fails where it errs more than most errors."""
    predictions, truth = generation.peers.predictions, generation.truth
    if len(predictions) < 2:
        return np.zeros(1, int)
    if truth.n_classes:
        failures = predictions.argmax(axis=2) != truth.y
    else:
        errors = np.abs(predictions[:, :, 0] - truth.y)
        failures = errors > np.median(errors)
    return fcluster(linkage(failures, "average", "hamming"), n_clusters, "maxclust")


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))
