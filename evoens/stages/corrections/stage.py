"""Breeds corrections for the current ensemble, and offers them along the front."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import cast

import numpy as np

from evoens.ensemble.out_of_fold import Blend
from evoens.ensemble.rules import WeightedSum, weighted
from evoens.evolution.pool import Batch
from evoens.evolution.stage import Stage, Step
from evoens.evolution.state import State
from evoens.evolution.tasks import Request
from evoens.members.family import Lesson
from evoens.members.individual import Individual
from evoens.members.networks.mlp import MLP
from evoens.members.networks.network import Network
from evoens.members.networks.training import toy_network
from evoens.stages.corrections.correction import CorrectionGenes
from evoens.stages.corrections.fitting import fit_correction
from evoens.stages.corrections.weighing import choose_corrections

CORRECTION = "correction"  # its name in the history and in the state
TEAM_SIZE = 4  # the heaviest members stand in for the ensemble, with equal weights
_CENTRES_FOR_CLASSES, _CENTRES_FOR_VALUES = 4096, 8192  # of classified rows, most have no residual
_MOST_VOTES = 131_072  # centres times classes
_PORTFOLIO = (CorrectionGenes("hidden", 20, 3, 0.75, 0), CorrectionGenes("columns", 12, 2, 0.5, 30))
_DONORS = {"hidden": MLP, "columns": Network}
_BREEDING, _OFFERING = 4, 6  # streams of random numbers


@dataclass(frozen=True)
class CorrectionRequest:
    genes: CorrectionGenes
    donor: Individual  # of the lens
    team: tuple[Individual, ...]
    operator, tag, folds = CORRECTION, -1, ()

    @property
    def parents(self) -> tuple[int, ...]:
        return (self.donor.id,)

    def lesson(self, fold: int) -> Lesson:
        team = [member.twins[fold] for member in self.team]
        return partial(fit_correction, self.genes, cast(Network, self.donor.twins[fold]), team)


class Correcting(Stage):
    priority = 0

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
        judged = run.pool.folds.hold_out
        wanted = run.scheme.corrects and "rbf" in run.breeder.families
        return judged and wanted and run.combiner.weighted

    def propose(self, state: State) -> Sequence[Request]:
        """First one per kind of lens, from the heaviest network. Then one at a time, drawn."""
        if not (state.population and self.can_help):
            return []
        members, weights, explore = state.population, np.array(state.weights), state.generation > 0
        team, n_classes = state.heaviest(TEAM_SIZE), self.run.pool.truth.n_classes
        n_centres = (
            min(_CENTRES_FOR_CLASSES, _MOST_VOTES // n_classes)
            if n_classes
            else _CENTRES_FOR_VALUES
        )
        requests, rng = [], state.rng(_BREEDING, state.generation + 1)
        kept = [each.genes.axes for each in state.stock.get(CORRECTION, ())]
        odds = np.array(
            [0.3 + 2 * (genes.axes in kept[:1]) + (genes.axes in kept) for genes in _PORTFOLIO]
        )
        for genes in [_PORTFOLIO[rng.choice(2, p=odds / odds.sum())]] if explore else _PORTFOLIO:
            waits = (rng.exponential(size=len(weights)) if explore else 1) / (weights + 1e-9)
            ranked = (members[place] for place in np.argsort(waits, kind="stable"))
            if donor := next(
                (m for m in ranked if isinstance(m.twins[0], _DONORS[genes.axes])), None
            ):
                own = replace(_varied(genes, rng) if explore else genes, n_centres=n_centres)
                requests.append(CorrectionRequest(own, donor, team))
        return requests

    def absorb(self, step: Step, batch: Batch) -> None:
        """All are offered to the current and the best ensemble, and each to one of the front."""
        if not (offers := [*step.state.stock.get(CORRECTION, ()), *batch.trained]):
            return
        shelf, step.blend = step.shelf, self._corrected(step.blend, offers)
        step.state = step.state.stocking(CORRECTION, kept := step.blend.corrections)
        best, plain = shelf.best().blend, [point.blend for point in shelf.optimal()]
        shelf.add(step.blend)
        if not kept or shelf.out_of_time():
            return
        plain = [
            each
            for each in plain
            if not (each.corrections or each.student_folds) and each.n_twins == 1
        ]
        rng = step.state.rng(_OFFERING)
        pairs = [(plain[rng.integers(len(plain))], (each,)) for each in kept if plain]
        for blend, own in [
            *pairs,
            *[(best, kept)] * (best in plain and best is not step.plain.blend),
        ]:
            if (blend := self._corrected(blend, own)).corrections:
                shelf.add(blend)

    def _corrected(self, blend: Blend, offers: Sequence[Individual]) -> Blend:
        pool, own = self.run.pool, cast(WeightedSum, blend.rule).weights
        outputs = weighted(own, (pool[member] for member in blend.members))
        offered = [pool[each] for each in offers]
        chosen, weights = choose_corrections(outputs, offered, pool.truth, float(blend.bias[0]))
        rule = WeightedSum(np.append(own * weights[0], weights[1:]).astype(np.float32))
        return pool.levelled(
            replace(blend, rule=rule, corrections=tuple(offers[at] for at in chosen))
        )


def _varied(genes: CorrectionGenes, rng: np.random.Generator) -> CorrectionGenes:
    return replace(
        genes,
        n_axes=int(rng.choice([4, 8, 16] if genes.steps else [12, 20, 24])),
        power=genes.power + int(rng.random() < 0.3),
        sharpness=rng.uniform(0.4, 1),
    )
