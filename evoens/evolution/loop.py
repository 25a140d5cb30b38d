"""The one generation loop: propose children, train them, re-score everyone, choose survivors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np

from evoens.ensemble.combiners import Combiner
from evoens.ensemble.ensemble import Rule, WeightedSum
from evoens.ensemble.front import MAX_POOL, Front, FrontSearch
from evoens.ensemble.individual import Individual, OutOfFold
from evoens.evolution import records
from evoens.evolution.archive import updated_archive
from evoens.evolution.budget import Clock
from evoens.evolution.executors import Executor
from evoens.evolution.monitor import Monitor
from evoens.evolution.state import State
from evoens.evolution.tasks import Stopped, Task
from evoens.networks.correction import CORRECTION
from evoens.networks.dataset import Fold
from evoens.objectives.scorer import Scorer, Scores
from evoens.operators.breeder import Breeder, Child
from evoens.operators.corrections import breed_corrections
from evoens.selection.scheme import Generation, Scheme

_PROPOSING, _SURVIVING, _TRAINING, _FINISHING, _CORRECTING = range(5)  # streams of random numbers


@dataclass
class Evolution:
    """One run. `state` is the last whole generation; `latest` may add a part of the next."""

    folds: Sequence[Fold]
    scorer: Scorer
    scheme: Scheme
    breeder: Breeder
    combiner: Combiner
    clock: Clock
    monitor: Monitor
    state: State
    corrects: bool = False  # whether corrections are bred beside the scheme's children

    def __post_init__(self) -> None:
        self.out_of_fold = OutOfFold(self.scorer.rows, self.folds)
        self._seconds_before = self.state.history[-1]["seconds"] if self.state.history else 0.0
        state, known = self.state, {}
        for individual in (*state.living, *state.corrections):
            pairs = zip(individual.twins, self.folds, strict=True)
            outputs = [twin.outputs(f.data.X, f.test) for twin, f in pairs if len(f.test)]
            known[individual.id] = self.out_of_fold.add(individual, outputs)
        population = tuple(known[each.id] for each in state.population)
        archive = tuple(known[each.id] for each in state.archive)
        self.latest = self.state = replace(state, population=population, archive=archive)

    def run(
        self, executor: Executor, n_generations: int | None, callback: Callable[[State], object]
    ) -> None:
        """Go on until generation `n_generations`, the time limit, or until `callback` says so."""
        while n_generations is None or self.state.generation < n_generations:
            if self.state.population and self._should_stop():
                return
            if not (children := self._propose()):
                return
            trained, n_diverged, interruption = self._train(children, executor)
            if trained or not interruption:
                self.latest = self._select(children, trained, n_diverged)
            if isinstance(interruption, KeyboardInterrupt | ConnectionError):
                raise interruption
            if interruption:
                return
            self.state = self.latest
            self.out_of_fold.keep_only([*self.state.living, *self.state.corrections])
            self.monitor.on_generation(self.state)
            if callback(self.state):
                return

    def repeats_its_scores(self) -> bool:
        """Whether the population still errs as recorded, give or take another CPU's rounding."""
        errors = self._score(self.state.population)["error"]
        return np.allclose(errors, self.state.trace[-1]["error"], rtol=0.01)

    def finish(self) -> Front:
        """Search the front of ensembles that the population and the archive can form."""
        state = self.latest
        pool = list(state.population) if self.combiner.textbook else state.living
        shares = np.pad(state.weights, (0, len(pool) - len(state.weights)))
        left_out = np.array([individual not in state.archive for individual in pool])
        useful = np.sort(np.lexsort((left_out, -shares))[: max(MAX_POOL, np.count_nonzero(shares))])
        pool, peers = [pool[index] for index in useful], self.out_of_fold.peers(state.population)
        search = FrontSearch(
            pool, peers, self.out_of_fold, self.scorer, self.combiner, state.corrections
        )

        def out_of_time() -> bool:
            self._should_stop()
            return self.clock.all_is_over()

        return search.run(shares[useful], self._rng(_FINISHING, state.generation), out_of_time)

    def _should_stop(self) -> bool:
        if self.monitor.should_stop():
            self.clock.stop()
        return self.clock.evolution_is_over()

    def _rng(self, stream: int, generation: int) -> np.random.Generator:
        return np.random.default_rng([self.state.seed, stream, generation])

    def _propose(self) -> Sequence[Child]:
        state = self.state
        self._scheme_state = deepcopy(state.scheme_state)
        if not state.population:
            return self.scheme.start(self.breeder, state.size, self._rng(_PROPOSING, 0))
        names = tuple(self.scorer.measured)
        values = np.column_stack([state.trace[-1][name] for name in names]).astype(float)
        scores = Scores(names, np.nan_to_num(values), np.array(state.violation))
        view = self._view(state.population, scores, np.array(state.weights), _PROPOSING)
        children = self.scheme.propose(view)
        return [*self._propose_corrections(), *children] if children else []

    def _propose_corrections(self) -> list[Child]:
        state, number = self.state, self.state.generation + 1
        if not self.corrects:
            return []
        weights = np.array(state.weights)
        n_classes, rng = self.out_of_fold.truth.n_classes, self._rng(_CORRECTING, number)
        return breed_corrections(state.population, weights, n_classes, number > 1, rng)

    def _train(
        self, children: Sequence[Child], executor: Executor
    ) -> tuple[list[Individual], int, BaseException | None]:
        """Those who were trained, how many diverged, and what cut the generation short."""
        state, n_folds, number = self.state, len(self.folds), self.state.generation + 1
        tasks = [
            Task.of(child, fold, (state.seed, _TRAINING, state.next_id + place, fold))
            for place, child in enumerate(children)
            for fold in range(n_folds)
        ]
        trained: list[Individual] = []
        n_diverged = 0

        def should_stop() -> bool:  # never before there is one model to hand over
            return self._should_stop() and bool(state.population or trained)

        try:
            results = executor.run(tasks, should_stop)
            for place, child in enumerate(children):
                parts = [part for _ in range(n_folds) if (part := next(results))]
                self.monitor.on_progress(number, place + 1, len(children))
                if len(parts) < n_folds:
                    n_diverged += 1
                    continue
                twins, outputs = zip(*parts, strict=True)
                individual = Individual(
                    state.next_id + place, twins, number, child.operator, child.parents, child.tag
                )
                trained.append(self.out_of_fold.add(individual, outputs))
        except (Stopped, KeyboardInterrupt, ConnectionError) as interruption:
            if isinstance(interruption, KeyboardInterrupt):
                self.clock.stop()
            return trained, n_diverged, interruption
        return trained, n_diverged, None

    def _select(
        self, children: Sequence[Child], trained: list[Individual], n_diverged: int
    ) -> State:
        state, number = self.state, self.state.generation + 1
        offers = [each for each in trained if each.genes.family == CORRECTION]
        everyone = [*state.population, *(each for each in trained if each not in offers)]
        if not everyone:
            raise ValueError("Every network diverged. Check the genes that your plug-ins set.")
        scores = self._score(everyone)
        pool = [member for member, ok in zip(everyone, scores.defined, strict=True) if ok]
        scores = scores.take(scores.defined)
        weights = self._weigh(pool, scores)
        chosen = self._survivors(self._view(pool, scores, weights, _SURVIVING))
        population = [pool[position] for position in chosen]
        scores = self._score(population)
        whole = np.isclose(weights[chosen].sum(), 1) and not self.combiner.textbook
        weights = weights[chosen] if whole else self._weigh(population, scores)
        error, corrections = self._assess(population, weights, [*state.corrections, *offers])
        newcomers = [each for each in (*population, *corrections) if each.generation == number]
        operators = [*self.breeder.crossovers, *self.breeder.mutations]
        row = {
            "generation": number,
            "seconds": self._seconds_before + self.clock.elapsed,
            "ensemble_error": error,
            **records.objective_summary(scores, self.scorer),
            "n_diverged": n_diverged,
            "n_undefined": len(everyone) - len(pool),
            **records.operator_counts(operators, children[: len(trained) + n_diverged], newcomers),
        }
        columns = records.population_columns(population, scores, weights, self.scorer)
        return replace(
            state,
            generation=number,
            next_id=state.next_id + len(children),
            population=tuple(population),
            weights=tuple(weights.tolist()),
            violation=tuple(scores.violation.tolist()),
            archive=updated_archive(state.archive, pool, self.out_of_fold, self.scorer),
            scheme_state=self._scheme_state,
            history=(*state.history, row),
            trace=(*state.trace, columns),
            corrections=tuple(corrections),
        )

    def _score(self, members: Sequence[Individual]) -> Scores:
        scores = self.scorer.score(self.out_of_fold.candidates(members))
        if not scores.defined.any():
            raise scores.undefined_error("network")
        return scores

    def _view(
        self, members: Sequence[Individual], scores: Scores, weights: np.ndarray, stream: int
    ) -> Generation:
        number = self.state.generation + 1
        return Generation(
            number=number,
            size=self.state.size,
            members=members,
            n_parents=sum(member.generation < number for member in members),
            objectives=self.scorer.objectives,
            F=self.scorer.minimised(scores, self.scorer.objectives),
            scores=scores,
            weights=weights,
            guarded=not self.combiner.textbook,
            peers=self.out_of_fold.peers(members),
            truth=self.out_of_fold.truth,
            breeder=self.breeder,
            rng=self._rng(stream, number),
            state=self._scheme_state,
        )

    def _survivors(self, generation: Generation) -> list[int]:
        chosen = list(dict.fromkeys(int(position) for position in self.scheme.survive(generation)))
        if not chosen or min(chosen) < 0 or max(chosen) >= len(generation.members):
            last = len(generation.members) - 1
            raise ValueError(f"survive must return positions from 0 to {last}, not {chosen}.")
        return chosen

    def _weigh(self, members: Sequence[Individual], scores: Scores) -> np.ndarray:
        """The current ensemble: greedy among those who meet the constraints or come closest."""
        if self.combiner.textbook:
            on_front = self.scorer.first_front(scores)
            return on_front / on_front.sum()
        eligible = scores.violation <= np.sort(scores.violation)[:3].max()
        return self.out_of_fold.greedy_weights(members, eligible)

    def _join(
        self, members: Sequence[Individual], weights: np.ndarray
    ) -> tuple[list[Individual], Rule]:
        used = [member for member, weight in zip(members, weights, strict=True) if weight]
        evidence = self.out_of_fold.evidence(used, weights[weights > 0], self.combiner)
        return used, self.combiner.fit(evidence)

    def _assess(
        self, members: Sequence[Individual], weights: np.ndarray, offers: list[Individual]
    ) -> tuple[float, list[Individual]]:
        """The current ensemble's error, and the corrections that it takes."""
        (used, rule), out_of_fold = self._join(members, weights), self.out_of_fold
        if offers:
            assert isinstance(rule, WeightedSum)
            rule, offers = out_of_fold.corrected(rule, used, offers)
        parts = [*used, *offers]
        outputs = rule.combine([out_of_fold[part] for part in parts], out_of_fold.X)
        twins = [part.twins[0] for part in parts]
        candidate = out_of_fold.candidate(outputs, twins, out_of_fold.peers(members))
        return self.scorer.measured["error"](candidate), offers
