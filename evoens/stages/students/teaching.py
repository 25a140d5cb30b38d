"""Trains one twin of a student on what its teacher says of real and made-up rows."""

from dataclasses import dataclass, replace
from itertools import pairwise
from math import ceil, inf
from typing import Any, cast

import numpy as np

from evoens.inputs.dataset import Fold
from evoens.kernels.descent import Examples
from evoens.members.family import Check
from evoens.members.networks.genes import Genes
from evoens.members.networks.mlp import MLP
from evoens.members.networks.training import Trainer, untrained
from evoens.stages.students.teacher import Teacher, n_real_rows
from evoens.stages.students.thinning import Thinned
from evoens.targets.base import Truth

_ROUNDS, _THINNING = 10, (0.15, 0.6)  # over this part of the training
_PROBES, _ROWS_TO_LEVEL = 768, 20_000
_MOST_REAL, _ROWS_PER_PARAMETER = 4, 5  # real rows for each made-up one
_REAL_FOR_COLUMNS = 2
_PACE = 0.5  # one that regrows takes this share of the learning rate


@dataclass(frozen=True)
class Niche:
    """What a student must come down to."""

    n_parameters: int
    n_columns: int | None = None


@dataclass(frozen=True)
class Teaching:
    """A `Lesson`. On a fold with test rows, the teacher's are twins that have not seen those."""

    genes: Genes
    start: MLP | None
    teacher: Teacher
    niche: Niche
    n_visits: float  # rows times epochs
    regrows: bool
    whole_units: bool  # whether it thins by units alone
    prices: Any  # per table column

    def __call__(self, fold: Fold, _: object, rng: np.random.Generator, check: Check) -> MLP:
        examples = self.teacher.examples(fold, check)
        network = self._untrained(fold, rng)
        encoder, rows = fold.data.encoder, self._rows(examples, fold)
        student = Thinned(network, np.zeros((2, len(network.flatten())), np.float32), encoder)
        student = student.affording(self.niche.n_parameters)
        size = student.size()
        n_columns = len(encoder.table_columns(student.network.columns))
        n_steps = ceil(self.n_visits / network.genes.batch_size)
        progress = np.linspace(0, 1, n_steps + 2, dtype=np.float32)[1:-1]
        rates = (
            np.minimum(20 * progress, 2 - 2 * progress).clip(max=1) * network.genes.learning_rate
        )
        rates *= np.float32(_PACE if self.regrows else 1)
        fits = size <= self.niche.n_parameters and n_columns <= (self.niche.n_columns or inf)
        ends = [] if fits else (np.linspace(*_THINNING, _ROUNDS) * len(rates)).astype(int).tolist()
        for turn, (done, end) in enumerate(pairwise([0, *ends, len(rates)]), 1):
            trainer = Trainer([student.network], rng, fold.data)
            state = trainer.state
            state.first_moment[0], state.second_moment[0] = student.moments
            state.counters[2] = done
            trainer.run(examples, rows, rates[done:end], check)
            moments = np.vstack([state.first_moment, state.second_moment])
            student = Thinned(cast(MLP, trainer.networks[0]), moments, encoder)
            if turn <= len(ends):
                left = (1 - turn / _ROUNDS) ** 1.5  # of the way, in logs
                if self.niche.n_columns:
                    most = int(self.niche.n_columns ** (1 - left) * n_columns**left + 1e-6)
                    student = student.without_columns(self._weakest(student, examples, fold, most))
                most_size = self.niche.n_parameters ** (1 - left) * size**left
                student = student.to_size(most_size, self.whole_units, exactly=not left)
        return _levelled(student.network.with_gains_folded(), fold)

    def _rows(self, examples: Examples, fold: Fold) -> np.ndarray:
        """Real rows repeat if it is too small to overfit them, as made-up ones waste its room."""
        n_real = n_real_rows(fold, len(examples.X))
        real, made_up = np.split(np.arange(len(examples.X), dtype=np.int32), [n_real])
        plenty = n_real * examples.goals.shape[1] ** 0.5 / self.niche.n_parameters
        ratio = min(plenty / _ROWS_PER_PARAMETER, _MOST_REAL)
        if self.niche.n_columns:  # made-up rows hide what the columns it keeps tell of the others
            ratio = max(ratio, _REAL_FOR_COLUMNS)
        return np.r_[np.resize(real, max(n_real, int(ratio * len(made_up)))), made_up]

    def _untrained(self, fold: Fold, rng: np.random.Generator) -> MLP:
        """One that regrows, or has new constructed inputs, also regains the inputs that it lost."""
        if self.start is None:
            return cast(MLP, untrained(self.genes, fold, rng))
        start, slots = self.start.with_gains_unfolded(), self.genes.constructed
        if not self.regrows and slots == start.genes.constructed:
            return start
        wider = untrained(replace(start.genes, constructed=slots), fold, rng)
        return cast(MLP, wider).inheriting(start)

    def _weakest(self, student: Thinned, examples: Examples, fold: Fold, most: int) -> np.ndarray:
        """All but the `most` table columns whose shuffling moves it most for their price."""
        network, data = student.network, fold.data
        if len(read := data.encoder.table_columns(network.columns)) <= most:
            return read[:0]
        X, rows = examples.X[:_PROBES], np.arange(min(_PROBES, len(examples.X)), dtype=np.int32)
        means = data.target.means(network.outputs(X, rows))
        moves = []
        shuffled = X.copy()
        for index in read:
            own = np.flatnonzero(data.source == index)
            shuffled[:, own] = np.roll(X[:, own], 1, axis=0)
            data.encoder.derive(shuffled)
            moves.append(
                np.square(data.target.means(network.outputs(shuffled, rows)) - means).sum()
            )
            shuffled[:, own] = X[:, own]
        # Shuffling overrates columns that only work together, so the survey has a say too.
        worth = np.sqrt(moves * (fold.relevance[read] + 1e-3))
        return read[np.argsort(-worth / self.prices[read], kind="stable")[most:]]


def _levelled(student: MLP, fold: Fold) -> MLP:
    """With the bias that the labels ask for: its own misses move a quantile."""
    data, rows = fold.data, fold.train[:: len(fold.train) // _ROWS_TO_LEVEL + 1]
    if not data.target.drifts:
        return student
    truth = Truth(data.y[rows], data.weight[rows] / data.weight[rows].sum(), data.target)
    last = student.layers[-1].copy()
    last[-1] += data.target.best_shift(student.outputs(data.X, rows), truth)
    return replace(student, layers=(*student.layers[:-1], last))
