"""Breeds corrections for the current ensemble, and offers them along the front."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product
from typing import cast

import numpy as np

from evoens.ensemble.out_of_fold import Blend
from evoens.ensemble.rules import WeightedSum, weighted
from evoens.ensemble.shelf import Shelf
from evoens.evolution.pool import Batch
from evoens.evolution.stage import Stage, Step
from evoens.evolution.state import State
from evoens.evolution.tasks import Request
from evoens.members.family import Lesson
from evoens.members.individual import Individual
from evoens.members.networks.mlp import MLP
from evoens.members.networks.network import Network
from evoens.members.networks.training import toy_network
from evoens.objectives.pareto import pareto_ranks
from evoens.stages.corrections.correction import CorrectionGenes
from evoens.stages.corrections.fitting import fit_correction
from evoens.stages.corrections.weighing import choose_corrections

CORRECTION = "correction"  # its name in the history and in the state
TEAM_SIZE = 4  # the heaviest members stand in for the ensemble, with equal weights
_CENTRES_FOR_CLASSES, _CENTRES_FOR_VALUES = 4096, 8192  # of classified rows, most have no residual
_MOST_VOTES = 131_072  # centres times classes
_PORTFOLIO = (CorrectionGenes("hidden", 20, 3, 0.75, 0), CorrectionGenes("columns", 12, 2, 0.5, 30))
_DONORS = {"hidden": MLP, "columns": Network}
_CORRECTED_POINTS = 5
_BREEDING = 4  # the stream of random numbers


@dataclass(frozen=True)
class CorrectionRequest:
    genes: CorrectionGenes
    donor: Individual  # of the lens
    team: tuple[Individual, ...]
    operator, tag = CORRECTION, -1

    @property
    def parents(self) -> tuple[int, ...]:
        return (self.donor.id,)

    def lesson(self, fold: int) -> Lesson:
        team = [member.twins[fold] for member in self.team]
        return partial(fit_correction, self.genes, cast(Network, self.donor.twins[fold]), team)


class Correcting(Stage):
    @staticmethod
    def compile() -> None:
        network, fold = toy_network()
        genes, rng = CorrectionGenes("columns", 1, 2, 1, 1), np.random.default_rng(0)
        fit_correction(genes, network, [network], fold, {}, rng, lambda: None).outputs(
            fold.data.X, fold.test
        )

    @cached_property
    def can_help(self) -> bool:
        run = self.run
        # A correction recalls its own rows, so only rows that it has not seen can judge it.
        judged = not any(np.isin(f.test, f.train, kind="table").any() for f in run.pool.folds)
        wanted = run.scheme.corrects and "rbf" in run.breeder.families
        return judged and wanted and run.combiner.weighted

    def propose(self, state: State) -> Sequence[Request]:
        """One per kind of lens: first from the heaviest network, then from one drawn by weight."""
        if not (state.population and self.can_help):
            return []
        members, weights, explore = state.population, np.array(state.weights), state.generation > 0
        heaviest = np.argsort(-weights, kind="stable")[: min(np.count_nonzero(weights), TEAM_SIZE)]
        team, n_classes = tuple(members[at] for at in heaviest), self.run.pool.truth.n_classes
        n_centres = (
            min(_CENTRES_FOR_CLASSES, _MOST_VOTES // n_classes)
            if n_classes
            else _CENTRES_FOR_VALUES
        )
        requests, rng = [], state.rng(_BREEDING, state.generation + 1)
        for genes in _PORTFOLIO:
            waits = (rng.exponential(size=len(weights)) if explore else 1) / (weights + 1e-9)
            ranked = (members[place] for place in np.argsort(waits, kind="stable"))
            if donor := next(
                (m for m in ranked if isinstance(m.twins[0], _DONORS[genes.axes])), None
            ):
                own = replace(_varied(genes, rng) if explore else genes, n_centres=n_centres)
                requests.append(CorrectionRequest(own, donor, team))
        return requests

    def absorb(self, step: Step, batch: Batch) -> None:
        if offers := [*step.state.stock.get(CORRECTION, ()), *batch.trained]:
            step.blend = self._corrected(step.blend, offers)
            step.state = step.state.stocking(CORRECTION, step.blend.corrections)

    def offer(self, state: State, shelf: Shelf) -> None:
        """All to the most accurate ensemble, and each to a few others of the front."""
        if not (corrections := state.stock.get(CORRECTION)):
            return
        F = shelf.scorer.ensemble_space(scores := shelf.scores())
        optimal = np.flatnonzero(pareto_ranks(F, scores.violation) == 0)
        # Beside a correction, a tiny ensemble would save next to nothing.
        least = min(correction.twins[0].n_parameters for correction in corrections) / 20
        optimal = optimal[scores["n_parameters"][optimal] > least]
        few = optimal[np.argsort(F[optimal, 1], kind="stable")][
            :: len(optimal) // _CORRECTED_POINTS + 1
        ]
        for position, offers in [(shelf.best(), corrections), *product(few, zip(corrections))]:
            if (blend := self._corrected(shelf.blends[position], offers)).corrections:
                shelf.add(blend)
            if shelf.out_of_time():
                return

    def _corrected(self, blend: Blend, offers: Sequence[Individual]) -> Blend:
        pool, own = self.run.pool, cast(WeightedSum, blend.rule).weights
        outputs = weighted(own, (pool[member] for member in blend.members))
        chosen, weights = choose_corrections(outputs, [pool[each] for each in offers], pool.truth)
        rule = WeightedSum(np.append(own * weights[0], weights[1:]).astype(np.float32))
        return replace(blend, rule=rule, corrections=tuple(offers[place] for place in chosen))


def _varied(genes: CorrectionGenes, rng: np.random.Generator) -> CorrectionGenes:
    return replace(
        genes,
        n_axes=int(rng.choice([4, 8, 16] if genes.steps else [12, 20, 24])),
        power=genes.power + int(rng.random() < 0.3),
        sharpness=rng.uniform(0.4, 1),
    )
