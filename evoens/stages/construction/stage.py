"""Now and then, proposes new inputs for each fold and adds them to the encoded table.

A fold's proposals come from its own training rows, so its test rows can judge them. Genes name an
input by its slot, and each twin reads what its own fold has there.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property

import numpy as np

from evoens.evolution.stage import Stage
from evoens.evolution.state import Construction, State
from evoens.evolution.tasks import Stopped
from evoens.inputs.crossfitting import fit_crosses, fit_lookup
from evoens.inputs.dataset import RESERVED, Fitted, Fold, Folds
from evoens.inputs.formulas import Formulas
from evoens.inputs.labels import Labels
from evoens.inputs.lookups import key_ranges
from evoens.kernels.screening import cells_by_key, cells_by_rank, saving
from evoens.members.family import Check
from evoens.stages.construction.proposals import N_SLOTS, Material, propose
from evoens.stages.construction.screen import CROSS, JOINT, Screen, Spec
from evoens.threads import single_threaded_blas

_GENERATIONS = (0, 3, 8, 16, 32, 64)  # after which it proposes
_PROPOSING = 8  # the stream of random numbers
_LEAST_ROWS, _EFFORT = 300, (200, 0.12, 1500)  # formulas: at least, per training row, at most
_ROWS_TO_JOIN = 50_000  # per generation: with more, the ridge would outlast training so far
_TEAM_SIZE, _FEW_VALUES = 3, 12


class Constructing(Stage):
    @staticmethod
    def compile() -> None:
        cells, ones = np.zeros(2, np.int32), np.ones((1, 2), np.float32)
        cells_by_rank(cells, ones[0], ones[0])
        cells_by_key(cells, cells[None].copy(), np.zeros(1, np.int64), 1)
        saving(ones.copy(), cells, ones, ones, np.zeros((2, 3), np.float32), 1.0, 1)

    def restore(self, state: State) -> None:
        for each in state.constructions:
            self._add(each, lambda: None)

    def prepare(self, state: State, should_stop: Callable[[], bool]) -> State:
        folds = self.run.pool.folds
        wanted = "add_input" in self.run.breeder.mutations and self.run.guard.active
        if not (
            wanted
            and state.generation in _GENERATIONS
            and folds.hold_out
            and len(folds.data.X) >= _LEAST_ROWS
        ):
            return state

        def check() -> None:
            if should_stop():
                raise Stopped

        @single_threaded_blas()
        def search(fold: Fold) -> list[tuple[Spec, float]]:
            check()
            team = [m.twins[fold.index % len(m.twins)] for m in state.heaviest(_TEAM_SIZE)]
            rng = np.random.default_rng([state.seed, _PROPOSING, state.generation])
            material = self._material(fold, state.generation)
            if len(material.numbers) < 2 and not len(material.codes):
                return []
            columns = list(dict.fromkeys([*material.numbers.tolist(), *material.codes.tolist()]))
            effort = (
                np.clip(_EFFORT[1] * len(fold.train), _EFFORT[0], _EFFORT[2])
                * (1 + state.generation) ** 0.5
            )
            effort *= max(len(material.numbers) / 16, 1) ** 0.7
            known = [spec for each in state.constructions for spec in each.specs[fold.index]]
            return propose(
                Screen(fold, team, columns, rng), material, int(effort), known, rng, check
            )

        try:
            with ThreadPoolExecutor(self.run.n_threads) as threads:
                # Most tables have nothing to find, which two folds are enough to show.
                found = list(threads.map(search, folds.all[:2]))
                if not any(found):
                    return state
                found += threads.map(search, folds.all[2:])
        except Stopped:
            return state
        shares = [np.pad([share for _, share in own], (0, N_SLOTS - len(own))) for own in found]
        if not (promise := np.median(shares, axis=0)).any():
            return state
        specs = tuple(tuple(spec for spec, _ in own[: np.count_nonzero(promise)]) for own in found)
        try:
            self._add(construction := Construction(specs, tuple(promise.tolist())), check)
        except Stopped:
            return state
        return replace(state, constructions=(*state.constructions, construction))

    @cached_property
    def _kinds(self) -> tuple[np.ndarray, np.ndarray, frozenset[int], dict[int, float]]:
        """Raw numbers; label codes and whole numbers; codes that need no look-up; their bits."""
        data = self.run.pool.folds.data
        encoder, sample = data.encoder, data.X[:: len(data.X) // 4096 + 1]
        ends = zip(encoder.blocks, encoder.starts[1:], strict=True)
        labels = [end - 1 for block, end in ends if isinstance(block, Labels) and block.coded]
        raw = [
            at
            for at in np.flatnonzero(encoder.hidden).tolist()
            if at not in labels and data.source[at] not in data.monotone
        ]
        dates = [at for at in raw if encoder.kinds[data.source[at]] == "date"]
        whole = [
            at
            for at in raw
            if not (sample[:, at] % 1 > 0).any()
            and np.nanmax(np.abs(sample[:, at]), initial=0) < 2**24
        ]
        codes = sorted({*labels, *dates, *whole})
        n_bits = np.log2(key_ranges(data.X, codes)[1] + 1.0)
        plain = {*labels, *(at for at in whole if len(np.unique(sample[:, at])) <= _FEW_VALUES)}
        numbers = [at for at in raw if at not in dates]
        return (
            np.array(numbers, int),
            np.array(codes, int),
            frozenset(plain),
            dict(zip(codes, n_bits, strict=True)),
        )

    def _material(self, fold: Fold, generation: int) -> Material:
        numbers, codes, plain, n_bits = self._kinds
        source, worth = fold.data.source, fold.relevance
        odds = (worth / (worth.max() or 1) + 0.01) ** 0.3
        may_join = len(fold.data.X) <= _ROWS_TO_JOIN * (1 + generation)
        own = odds[source[numbers]], odds[source[codes]]
        return Material(numbers, own[0], codes, own[1], plain, n_bits, may_join)

    def _add(self, construction: Construction, check: Check) -> None:
        pool, everyone = self.run.pool, list(dict.fromkeys(sum(construction.specs, ())))
        data, fitted = pool.folds.data, []
        formulas = [spec for spec in everyone if spec[0] not in (CROSS, JOINT)]
        columns = {
            (spec, fold.index): (data.X.shape[1] + at,)
            for at, spec in enumerate(formulas)
            for fold in pool.folds.all
        }
        if formulas:
            block = Formulas.fit(formulas, data.X)
            values = np.zeros((len(data.X), len(formulas)), np.float32)
            block.write_values(values, 0, data.X)
            fitted.append(Fitted(block, values, [RESERVED] * len(formulas)))

        @single_threaded_blas()
        def fit(spec: Spec) -> Fitted:
            trains = {
                f.index: f.train for f in pool.folds.all if spec in construction.specs[f.index]
            }
            check()
            if spec[0] == CROSS:
                return fit_lookup(spec[1:], data, trains)
            return fit_crosses(spec[1:], data, trains, check)

        others = [spec for spec in everyone if spec not in formulas]
        with ThreadPoolExecutor(self.run.n_threads) as threads:
            for spec, own in zip(others, threads.map(fit, others), strict=True):
                places = np.arange(len(own.folds)) + sum(len(f.folds) for f in fitted)
                for index in set(own.folds):
                    mine = data.X.shape[1] + places[np.equal(own.folds, index)]
                    columns[spec, index] = tuple(mine.tolist())
                fitted.append(replace(own, folds=[RESERVED] * len(own.folds)))
        wider = data.plus(fitted)

        def widened(fold: Fold, specs: Sequence[Spec]) -> Fold:
            slots = [columns[spec, fold.index] for spec in specs] + [()] * (N_SLOTS - len(specs))
            return fold.with_inputs(wider, tuple(slots))

        pool.widen(Folds(tuple(map(widened, pool.folds.all, construction.specs, strict=True))))
        self.run.breeder.inputs.offer(construction.promise)
