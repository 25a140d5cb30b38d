"""The search: a scheme proposes children, everyone is scored again, and it chooses survivors."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from evoens.evolution.archive import updated_archive
from evoens.evolution.pool import Batch
from evoens.evolution.records import objective_summary, population_columns, recorded_scores
from evoens.evolution.stage import Stage, Step
from evoens.evolution.state import State
from evoens.evolution.tasks import Request
from evoens.members.individual import Individual
from evoens.objectives.scorer import Scores
from evoens.selection.scheme import Generation

_PROPOSING, _SURVIVING = 0, 1  # streams of random numbers


class Search(Stage):
    def propose(self, state: State) -> Sequence[Request]:
        scheme, number = self.run.scheme, state.generation + 1
        rng = state.rng(_PROPOSING, number)
        if not state.population:
            return scheme.start(self.run.breeder, state.size, rng)
        scores = recorded_scores(state, self.run.scorer)
        weights = np.array(state.weights)
        return scheme.propose(self._view(state, number, state.population, scores, weights, rng))

    def absorb(self, step: Step, batch: Batch) -> None:
        state, pool, scorer, guard = step.state, self.run.pool, self.run.scorer, self.run.guard
        if not (everyone := [*state.population, *batch.trained]):
            raise ValueError("Every network diverged. Check the genes that your plug-ins set.")
        scores = self._score(everyone)
        members = list(compress(everyone, scores.defined))
        scores = scores.take(scores.defined)
        weights = guard.weights(members, scores, scorer, pool)
        rng = state.rng(_SURVIVING)
        chosen = self._survivors(self._view(state, state.generation, members, scores, weights, rng))

        population = tuple(members[position] for position in chosen)
        scores = self._score(population)
        whole = np.isclose(guard.protected(weights)[chosen].sum(), 1)
        weights = weights[chosen] if whole else guard.weights(population, scores, scorer, pool)
        step.row |= objective_summary(scores, scorer) | {
            "n_undefined": len(everyone) - len(members)
        }
        step.contenders = members
        step.state = replace(
            state,
            population=population,
            weights=tuple(weights.tolist()),
            violation=tuple(scores.violation.tolist()),
            archive=updated_archive(state.archive, members, pool, scorer),
            trace=(*state.trace, population_columns(population, scores, weights, scorer)),
        )

    def _score(self, members: Sequence[Individual]) -> Scores:
        scores = self.run.scorer.score(self.run.pool.candidates(members))
        if not scores.defined.any():
            raise scores.undefined_error("network")
        return scores

    def _view(
        self,
        state: State,
        number: int,
        members: Sequence[Individual],
        scores: Scores,
        weights: np.ndarray,
        rng: np.random.Generator,
    ) -> Generation:
        run = self.run
        return Generation(
            number=number,
            size=state.size,
            members=members,
            n_parents=sum(member.generation < number for member in members),
            objectives=run.scorer.objectives,
            F=run.scorer.minimised(scores, run.scorer.objectives),
            scores=scores,
            weights=weights,
            guard=run.guard,
            peers=run.pool.population(members),
            truth=run.pool.truth,
            breeder=run.breeder,
            rng=rng,
            state=state.scheme_state,
        )

    def _survivors(self, generation: Generation) -> list[int]:
        chosen = list(dict.fromkeys(map(int, self.run.scheme.survive(generation))))
        if not chosen or min(chosen) < 0 or max(chosen) >= len(generation.members):
            last = len(generation.members) - 1
            raise ValueError(f"survive must return positions from 0 to {last}, not {chosen}.")
        return chosen
