"""Breeds students, each within its own niche of size or of columns, and scores them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from typing import Any, cast

import numpy as np

from evoens.ensemble.out_of_fold import Blend
from evoens.ensemble.rules import weighted
from evoens.evolution.pool import Batch
from evoens.evolution.stage import Stage, Step
from evoens.evolution.state import State
from evoens.evolution.tasks import Request
from evoens.kernels.mixing import swap_cells
from evoens.members.family import Lesson
from evoens.members.individual import Individual
from evoens.members.networks.genes import Genes
from evoens.members.networks.training import toy_network
from evoens.objectives.candidate import Candidate, Population, ScoredRows
from evoens.operators.child import Child
from evoens.stages.corrections.stage import CORRECTION
from evoens.stages.students.teacher import Teacher, teaching_weights
from evoens.stages.students.teaching import Niche, Teaching

STUDENT = "student"  # its name in the history and in the state
TEAM_SIZE = 6  # the heaviest members teach, with the corrections
_BREEDING = 5  # the stream of random numbers
# The sizes that each generation works on: a lineage goes down first, and then every size in turn.
_OPENING = ((3000,), (1000, 300), (3000, 300, 100))
_TURNS = ((3000, 1000), (300, 100), (10_000, 3000), (500, 300), (2000, 200), (5000, 30_000))
_ALONE = (3000, 1000, 300, 3000, 100, 10_000, 1000, 300, 30_000)
_COLUMN_COUNTS = (1, 2, 3, 4, 6, 8, 11, 15, 20, 28, 40)
_SIZE_FOR_COLUMNS = 3000
_VISITS, _BY_ROWS = 2.2e5, 0.35  # rows times epochs for 3,000 training rows; the power of more rows
_GROWTH, _MOST_GROWTH = 2, 12  # of the visits, with each edition of the rows
_SHARES = (1.5, 0.5)  # of the visits: for the twin that ships, and for one that is only scored
_EPOCHS, _MOST_ROWS = 11, 120_000
_FROM_ABOVE = 0.25  # how often a niche that has a student takes a larger one as parent
_LEAST_TO_INHERIT = 150  # a larger parent leans on more inputs than so few can pay for
_TRUSTED_ROWS = 2500  # with so many scored rows, labels and the teacher have an equal say
_LEAST_EXCESS = 0.25  # of what its distance from the teacher should cost


@dataclass(frozen=True)
class StudentRequest:
    folds: tuple[int, ...]
    teachings: tuple[Teaching, ...]
    team: tuple[Individual, ...]
    operator: str
    parents: tuple[int, ...]
    tag = -1

    def lesson(self, place: int) -> Lesson:
        return self.teachings[place]


class Distilling(Stage):
    priority = 2

    @staticmethod
    def compile() -> None:
        X = toy_network()[1].data.X
        swap_cells(
            X.copy(), X, np.zeros(len(X), np.int32), np.ones((1, 1), bool), np.zeros(1, np.int64)
        )

    @cached_property
    def folds(self) -> tuple[int, ...]:
        """The whole table's twin ships. One fold scores it, unless objectives need every row."""
        folds = self.run.pool.folds
        testing = [fold.index for fold in folds.of_members if len(fold.test)]
        return (
            folds.whole.index,
            *(testing if self.run.scorer.needs_every_row else testing[-1:]),
        )

    def propose(self, state: State) -> Sequence[Request]:
        run = self.run
        if not (
            state.population
            and run.guard.active
            and run.pool.folds.hold_out
            and "mlp" in run.breeder.families
            and run.pool.folds.data.encoder.width
        ):
            return []
        turn, rng = state.generation, state.rng(_BREEDING, state.generation + 1)
        team = (*state.heaviest(TEAM_SIZE), *state.stock.get(CORRECTION, ()))
        # Later editions of the rows are larger, and are studied for longer.
        edition, shape = (turn + 1) // 4, run.breeder.shape
        n_visits = (
            _VISITS
            * min(shape.n_rows / 3000, 20) ** _BY_ROWS
            * min(1 + _GROWTH * edition, _MOST_GROWTH)
        )
        n_visits *= 1 if shape.n_classes <= 3 else 1.3
        n_visits *= (2 / len(self.folds)) ** 0.4
        n_rows = min(int(n_visits / _EPOCHS), _MOST_ROWS)
        teachers = [self._teacher(team, fold, n_rows, edition) for fold in self.folds]
        students, prices = state.stock.get(STUDENT, ()), run.scorer.column_prices
        slots = tuple(
            sorted({slot for each in state.heaviest(TEAM_SIZE) for slot in each.genes.constructed})
        )
        shares = [_SHARES[0], *[_SHARES[1]] * (len(teachers) - 1)]
        requests, by_units = [], "delete_connection" not in run.breeder.mutations
        for niche in self._niches(turn):
            child, regrows = self._child(niche, students, rng)
            child = replace(child, genes=replace(child.genes, constructed=slots))
            starts: Sequence[Any] = child.starts or [None] * len(teachers)
            own = n_visits * (niche.n_parameters / 3000) ** -0.1
            teachings = (
                Teaching(child.genes, start, teacher, niche, own * share, regrows, by_units, prices)
                for start, teacher, share in zip(starts, teachers, shares, strict=True)
            )
            requests.append(
                StudentRequest(
                    self.folds, tuple(teachings), team, f"{STUDENT}_{child.operator}", child.parents
                )
            )
        return requests

    def absorb(self, step: Step, batch: Batch) -> None:
        students = list(step.state.stock.get(STUDENT, ()))
        for request, student in zip(batch.requests, batch.results, strict=False):
            if student:
                students.append(student := self._judged(student, cast(StudentRequest, request)))
                step.shelf.add(Blend.alone(student, self.run.pool.no_bias))
        niches = {
            niche for turn in range(len(_OPENING) + len(_TURNS)) for niche in self._niches(turn)
        }
        best = {self._best(students, niche) for niche in niches}
        step.state = step.state.stocking(STUDENT, (each for each in students if each in best))

    def _teacher(self, team: Sequence[Individual], fold: int, n_rows: int, edition: int) -> Teacher:
        pool = self.run.pool
        every_twin = fold == pool.folds.whole.index and not pool.folds.refitted
        twins = tuple(each.twins if every_twin else each.twins[fold : fold + 1] for each in team)
        weights = teaching_weights(team, pool, pool.tested_by([fold]))
        return Teacher(tuple(each.id for each in team), twins, weights, n_rows, edition)

    def _niches(self, turn: int) -> list[Niche]:
        later = turn - len(_OPENING)
        sizes: Iterable[int] = _OPENING[turn] if later < 0 else _TURNS[later % len(_TURNS)]
        if len(self.folds) > 2:  # each student costs a twin on every fold
            sizes = [_ALONE[turn % len(_ALONE)]]
        bounds = [
            c.bound - (c.comparison == "<")
            for c in self.run.scorer.conditions
            if c.name == "n_parameters" and c.comparison in ("<", "<=")
        ]
        if bounds and min(bounds) <= 30_000:
            sizes = {int(min(bounds)), *(size for size in sizes if size < min(bounds))}
        niches = [Niche(self._beside_a_rule(size)) for size in sorted(sizes, reverse=True)]
        if self.run.scorer.column_prices is not None:
            n_columns = len(self.run.pool.folds.data.encoder.needed)
            counts = [count for count in _COLUMN_COUNTS if count < n_columns][::-1]
            niches += [
                Niche(min([_SIZE_FOR_COLUMNS, *map(int, bounds)]), int(count))
                for count in np.array_split(counts, 3)[turn % 3]
            ]
        return niches

    def _beside_a_rule(self, size: int) -> int:
        """Less the room for a decision rule, which is larger if it reads context."""
        scorer = self.run.scorer
        guided = any(scorer.readings[name].context for name in scorer.deciding)
        room = len(self.run.pool.no_bias) * bool(scorer.deciding) + guided * min(size // 3, 300)
        return max(size - room, 1)

    def _extent(self, student: Individual) -> Niche:
        network, encoder = student.twins[0], self.run.pool.folds.data.encoder
        return Niche(
            network.n_parameters + encoder.n_parameters(network.columns),
            len(encoder.table_columns(network.columns)),
        )

    def _best(self, students: Iterable[Individual], niche: Niche) -> Individual | None:
        fitting = (
            each
            for each in students
            if (own := self._extent(each)).n_parameters <= niche.n_parameters
            and (own.n_columns or 0) <= (niche.n_columns or inf)
        )
        return min(fitting, key=lambda each: each.error or 0, default=None)

    def _child(
        self, niche: Niche, students: Sequence[Individual], rng: np.random.Generator
    ) -> tuple[Child, bool]:
        """And whether it regrows from the niche's best, where others shrink from a larger one."""
        breeder, students = self.run.breeder, students if self.run.scheme.breeds else []
        axis = "n_columns" if niche.n_columns else "n_parameters"
        ranked = sorted(students, key=lambda each: (getattr(self._extent(each), axis), each.error))
        within = [
            each for each in ranked if getattr(self._extent(each), axis) <= getattr(niche, axis)
        ]
        larger = next((each for each in ranked if each not in within), None)
        holder = self._best(within, niche)
        if (
            holder
            and getattr(self._extent(holder), axis) < 0.7 * getattr(niche, axis)
            and (larger or niche.n_columns)
        ):
            holder = None
        child, regrows = Child(None), False
        roomy = niche.n_parameters >= _LEAST_TO_INHERIT
        if larger and roomy and (not holder or rng.random() < _FROM_ABOVE):
            child = breeder.shrink(larger, rng)
        elif holder:
            child, regrows = breeder.regrow(holder, larger or holder, rng), True
        return (child, regrows) if child.starts else (replace(child, genes=_founder(niche)), False)

    def _judged(self, student: Individual, request: StudentRequest) -> Individual:
        """With its error on all scored rows, estimated from how it does beside its teacher.

        A few rows are noisy, so its distance from the teacher has a say too, and it is never
        believed to beat the teacher.
        """
        pool, error = self.run.pool, self.run.scorer.undecided.measured["error"]
        parts, scored = [pool[each] for each in request.team], pool.tested_by(self.folds)
        taught = weighted(request.teachings[0].teacher.weights, parts)
        few = pool.rows.subset(np.flatnonzero(scored))
        beside = taught.copy()
        for fold, teaching in zip(self.folds[1:], request.teachings[1:], strict=True):
            rows = pool.tested_by([fold])
            beside[:, rows] = weighted(teaching.teacher.weights, (part[:, rows] for part in parts))

        def error_of(outputs: np.ndarray, rows: ScoredRows) -> float:
            return error(
                Candidate(rows, outputs, Population([outputs], pool.target), student.twins[:1])
            )

        own = pool[student].compress(scored, axis=1)
        beside = beside.compress(scored, axis=1)
        level = error_of(taught, pool.rows)
        by_labels = error_of(own, few) - error_of(beside, few)
        share = pool.target.divergence(own, beside, few.truth) / (pool.truth.loss(taught) + 1e-12)
        by_teacher = abs(level) * float((1 + share) ** pool.target.error_power - 1)
        trust = 1 if scored.all() else scored.sum() / (scored.sum() + _TRUSTED_ROWS)
        excess = max(trust * by_labels + (1 - trust) * by_teacher, _LEAST_EXCESS * by_teacher)
        # The twin that ships has seen these rows. If it still does worse, it has trained badly.
        X = pool.folds.data.X[pool.scored[scored]]
        pool.folds.data.encoder.derive(X)
        shipped = student.twins[0].outputs(X, np.arange(len(X), dtype=np.int32))
        flaw = max(error_of(shipped, few) - error_of(own, few), 0)
        return replace(student, error=level + excess + flaw)


def _founder(niche: Niche) -> Genes:
    """Of a student without parents, which starts a few times too large."""
    units = round(max(niche.n_parameters, 600) ** 0.5)
    n_cuts = round(1.6 * niche.n_parameters**0.5)
    training = dict(batch_size=128, learning_rate=0.05, weight_decay=0.01)
    inputs = dict(n_cuts=min(n_cuts, 64), max_columns=64, softness=0.7, focus=0.3)
    return Genes("mlp", (units, units * 3 // 4), **training, **inputs)  # type: ignore[arg-type]
