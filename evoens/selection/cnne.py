"""CNNE (Islam, Yao and Murase, 2003): an ensemble that is grown, not bred."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from evoens.members.individual import Individual
from evoens.members.networks.family import MAX_WIDTH
from evoens.operators.breeder import Breeder
from evoens.operators.child import Child
from evoens.selection.scheme import Generation, Scheme
from evoens.selection.shared import check_range, draw_genes
from evoens.stored import stored

_TRAINING = -1  # a member's standing while more training helps; from 0 up, its failed additions


@stored
@dataclass
class CNNE(Scheme):
    """Trains each member while that helps the ensemble, then adds units, then freezes it.

    When all are frozen it adds a network, up to the population size. `state["standing"]` holds
    [id, standing] for each member that is not frozen.
    """

    first_units: int = 32
    growth: float = 2.0  # the factor on a member's units; 1 adds a single unit
    penalty: float = 0.5  # λ of negative correlation
    tolerance: float = 0.01  # a step helps if it lowers the ensemble's loss by more than this share
    patience: int = 1  # additions that fail in a row before a member is frozen

    objectives = ("error", "correlation")
    n_generations = 30

    def __post_init__(self) -> None:
        check_range(self, 1, np.inf, "first_units", "growth", "patience")
        check_range(self, 0, 1, "penalty", "tolerance")

    def start(self, breeder: Breeder, size: int, rng: np.random.Generator) -> Sequence[Child]:
        return [self._new(breeder, place, rng) for place in range(2)]

    def propose(self, generation: Generation) -> Sequence[Child]:
        members, standing = generation.members, dict(generation.state["standing"])
        children = [self._next(generation, m, standing[m.id]) for m in members if m.id in standing]
        if children or len(members) >= generation.size:
            return children
        new = self._new(generation.breeder, len(members), generation.rng)
        return [replace(new, operator="add_network", penalty=self.penalty, peers=tuple(members))]

    def survive(self, generation: Generation) -> Sequence[int]:
        members, standing = generation.members, dict(generation.state.get("standing", []))
        team = {members[at].id: at for at in range(generation.n_parents)}
        # Until a child shows otherwise its parent's step has failed: the child may have diverged.
        standing = {key: value + 1 for key, value in standing.items() if key in team}
        spares = []
        for at in range(generation.n_parents, len(members)):
            child = members[at]
            key = child.parents[0] if child.parents else child.id
            if key not in team:
                team[key], standing[key] = at, _TRAINING
                continue
            gain = self._gain(generation, list(team.values()), team[key], at)
            winner, loser = (at, team[key]) if gain > 0 else (team[key], at)
            team[key] = winner
            spares += [loser] * self._worth_keeping(generation, loser, winner)
            if gain > self.tolerance:
                standing[key] = _TRAINING
        generation.state["standing"] = [
            [members[team[key]].id, value]
            for key, value in standing.items()
            if value < self.patience
        ]
        return [*team.values(), *spares][: generation.size]

    def _new(self, breeder: Breeder, place: int, rng: np.random.Generator) -> Child:
        return Child(draw_genes(breeder, "mlp", place, rng, int(self.first_units)))

    def _next(self, generation: Generation, member: Individual, standing: int) -> Child:
        breeder, rng, genes = generation.breeder, generation.rng, member.genes
        if not genes.layout:  # it has no units to add, and training it on would change nothing
            return breeder.mutate(member, rng)
        if standing != _TRAINING:
            units = max(round(genes.widths[0] * self.growth), genes.widths[0] + 1)
            genes = replace(genes, widths=(min(units, MAX_WIDTH[genes.family]),))
        if generation.scores.violation[generation.members.index(member)]:
            genes = breeder.steering.mutate(genes, rng)
        name = "train_on" if standing == _TRAINING else "add_unit"
        child = breeder.apply(name, lambda twin, _: twin.with_genes(**vars(genes)), (member,), rng)
        assert child is not None
        peers = tuple(other for other in generation.members if other is not member)
        return replace(child, penalty=self.penalty, peers=peers)

    @staticmethod
    def _gain(generation: Generation, team: list[int], parent: int, child: int) -> float:
        """The share of the ensemble's loss that the child saves in its parent's place.

        The others stay, so the child's contribution rises exactly when this is positive.
        Constraints come first: a child is judged by its violation if that differs.
        """
        before, after = generation.scores.violation[[parent, child]]
        if before == after:
            outputs = generation.peers.outputs
            others = sum(outputs[at] for at in team if at != parent)
            means = [(others + outputs[at]) / len(team) for at in (parent, child)]
            before, after = generation.truth.loss(np.stack(means))
        return float((before - after) / max(before, 1e-12))

    def _worth_keeping(self, generation: Generation, loser: int, winner: int) -> bool:
        """Whether it is better on an objective of the user's; it then stays, frozen."""
        added = ~np.isin(generation.objectives, self.objectives)
        return bool((generation.F[loser] < generation.F[winner])[added].any())
