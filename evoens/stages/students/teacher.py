"""What a student is taught on: real and made-up rows, and the ensemble's outputs for them."""

from collections.abc import Sequence
from dataclasses import dataclass
from threading import Lock
from weakref import WeakKeyDictionary

import numpy as np

from evoens.ensemble.linear import LinearFit
from evoens.ensemble.out_of_fold import OutOfFold
from evoens.ensemble.rules import weighted
from evoens.inputs.dataset import Fold
from evoens.kernels.descent import Examples
from evoens.kernels.mixing import swap_cells
from evoens.members.family import Check, Model
from evoens.members.genes import MemberGenes
from evoens.members.individual import Individual

_SWAPPED = 0.15  # of a made-up row's cells, which come from another row
_MOST_CELLS, _MOST_FITTED_CELLS = 12_000_000, 60_000
_PRIOR = 2.0  # in rows, towards equal weights
_LEAST_TOTAL = 0.5


@dataclass(frozen=True)
class Teacher:
    """For one twin of a student. Each row is answered by one fold's twins, to save time."""

    ids: tuple[int, ...]
    twins: tuple[tuple[Model, ...], ...]  # per member
    weights: np.ndarray
    n_rows: int
    edition: int  # of the rows. While it lasts, each member answers them only once.

    def examples(self, fold: Fold, check: Check) -> Examples:
        with _LOCK:
            sheet = _SHEETS.setdefault(fold, _Sheet())
        with sheet.lock:
            if sheet.key != (self.edition, self.n_rows):
                sheet.rows, sheet.X = _made_up(
                    fold, self.n_rows, np.random.default_rng(self.edition)
                )
                sheet.key, sheet.answers = (self.edition, self.n_rows), {}
            for id, twins in zip(self.ids, self.twins, strict=True):
                if id not in sheet.answers:
                    check()
                    sheet.answers[id] = _answers(twins, sheet.X)
            outputs, data = weighted(self.weights, map(sheet.answers.get, self.ids)), fold.data
            return data.target.imitating(sheet.X, outputs, data.weight[sheet.rows])


class _Sheet:
    rows: np.ndarray
    X: np.ndarray
    answers: dict[int, np.ndarray]

    def __init__(self) -> None:
        self.lock, self.key = Lock(), (-1, 0)


_SHEETS: WeakKeyDictionary[Fold, _Sheet] = WeakKeyDictionary()
_LOCK = Lock()


def n_real_rows(fold: Fold, count: int) -> int:
    """How many of so many examples are training rows. They come first."""
    return min(len(fold.train), count * 2 // 3)


def _made_up(fold: Fold, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Training rows, and then others with some cells swapped: where each began, and the rows."""
    data, count = fold.data, min(count, _MOST_CELLS // fold.data.X.shape[1] + 64)
    rows = np.resize(rng.permutation(fold.train), count)
    n_real = n_real_rows(fold, count)
    X, swapped = data.X[rows], rng.random((1021, data.source.max() + 1)) < _SWAPPED
    swap_cells(X[n_real:], data.X, rng.choice(fold.train, count), swapped, data.source)
    data.encoder.derive(X[n_real:])
    return rows, X


def _answers(twins: Sequence[Model], X: np.ndarray) -> np.ndarray:
    order = np.random.default_rng(0).permutation(len(X)).astype(np.int32)
    parts = [np.sort(part) for part in np.array_split(order, len(twins))]
    outputs = np.hstack([twin.outputs(X, rows) for twin, rows in zip(twins, parts, strict=True)])
    return outputs.take(np.argsort(np.concatenate(parts)), axis=1)


def teaching_weights(
    team: Sequence[Individual], known: OutOfFold, blind_to: np.ndarray
) -> np.ndarray:
    """A regression on the team's out-of-fold outputs, without the rows that the mask marks."""
    members = np.array([isinstance(each.genes, MemberGenes) for each in team])
    weights, rows = members / members.sum(), np.flatnonzero(~blind_to)
    if len(rows := rows[:: len(rows) * len(known.no_bias) // _MOST_FITTED_CELLS + 1]):
        stack = np.stack([known[each].take(rows, axis=1) for each in team])
        weights = LinearFit(stack, known.truth.subset(rows), weights, _PRIOR).solve(weights)[0]
    if known.truth.refitted:  # the whole table's twins may know what the scored ones could not
        total = weights[members].sum()
        if total < _LEAST_TOTAL:
            weights = members / members.sum()
        elif not known.truth.n_classes:
            weights = weights / total
    return weights.astype(np.float32)
