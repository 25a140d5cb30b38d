"""What the online ensembles share: encoding a stream, and networks that go on learning."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from math import isfinite
from typing import Any, Self

import numpy as np
import pandas as pd

from evoens.baselines.base import CONSTRAINTS, COUNT, Baseline, equal_weights, network_genes
from evoens.data.frames import TypedTable
from evoens.ensemble.rules import WeightedSum
from evoens.estimators.validation import Table, as_table, as_target, as_weights, column_names
from evoens.inputs.choosing import fit_encoder
from evoens.inputs.dataset import Dataset, Fold
from evoens.kernels.descent import Examples, to_dense
from evoens.limits import LEAST_ROWS
from evoens.members.networks.mlp import MLP
from evoens.members.networks.network import Network, run_layers
from evoens.members.networks.training import Trainer
from evoens.stored import stored
from evoens.targets import of_classes
from evoens.targets.values import SquaredError

REPLAY_ROWS, MAX_REPLAYS = 6144, 16  # new networks go over the kept rows several times
RATE_HALVES_AT, LEAST_RATE = 16_384, 0.15  # in rows; the floor lets the model follow a drift
_MOVING = ("parameters", "first_moment", "second_moment", "counters")


@stored
@dataclass(frozen=True, eq=False)
class Learner:
    """A network in training. Its arrays change in place, and saving them saves the optimiser."""

    start: Network
    arrays: dict[str, Any]
    tally: np.ndarray  # for boosting: the weight of the rows that it got right, and wrong

    @classmethod
    def new(cls, network: Network, rng: np.random.Generator) -> Self:
        state = Trainer([network], rng).state
        return cls(network, {name: getattr(state, name) for name in _MOVING}, np.zeros(2))

    @cached_property
    def trainer(self) -> Trainer:
        trainer = Trainer([self.start], np.random.default_rng(0))
        if any(self.arrays[n].shape != getattr(trainer.state, n).shape for n in _MOVING):
            raise ValueError("An online network's state does not fit its shape.")
        trainer.state = trainer.state._replace(**{name: self.arrays[name] for name in _MOVING})
        return trainer

    def outputs(self, X: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """As `Network.outputs`, without the cost of building a network for every row."""
        weights, wiring = np.empty_like(self.start.dense_weights), self.start.wiring
        to_dense(weights, self.trainer.state.parameters[0], wiring)
        return run_layers(X, rows, weights, wiring)


class _StreamState(Baseline):
    members_: tuple[Learner, ...]
    _n_rows: int
    _next_restart: int
    _n_waiting: int
    _n_unencoded: int
    _unencoded: list[tuple[np.ndarray, np.ndarray]]
    _kept: list[tuple[Table, np.ndarray, np.ndarray]] | None  # None after the warm-up
    _waiting: list[tuple[np.ndarray, ...]]  # encoded rows, targets, weights


@dataclass(eq=False, repr=False)
class OnlineEnsemble(_StreamState):
    """MLPs that learn from a stream in constant memory, a step per `batch_size` rows.

    The first `warm_up` rows are kept. Whenever their number has grown fourfold, the scaling and
    the categories are fitted again, and new networks replay them. Then the encoding is fixed.

    Parameters
    ----------
    n_members, hidden_units : the number of networks, and the width of each hidden layer
    batch_size : rows wait until there are this many, however they were split among calls
    learning_rate : falls as rows arrive, to 15% of this value
    warm_up : the number of rows that settle the encoding
    random_state : a seed
    """

    _parameter_constraints = CONSTRAINTS | {"batch_size": [COUNT]}

    n_members: int = 10
    _: KW_ONLY
    hidden_units: Any = (32,)
    batch_size: int = 32
    learning_rate: float = 0.02
    warm_up: int = 1024
    random_state: Any = 0

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Start afresh, and take these rows in random order."""
        return self._begin(X, y, sample_weight, None)

    def with_weights(self, weights: Any) -> Self:
        return deepcopy(super().with_weights(weights))  # the members change in place

    def _lessons(
        self, batch: Examples, y: np.ndarray, rows: np.ndarray, rng: np.random.Generator
    ) -> Iterator[Examples]:
        """What each member is to learn from a batch. It has done so when the next is asked for."""
        raise NotImplementedError

    def _begin(self, X: Any, y: Any, sample_weight: Any, classes: Any) -> Self:
        with self._draft() as draft:
            table, y, weights = draft._check_inputs(X, y, sample_weight)
            if self._classify:
                labels = y if classes is None else as_target(classes, len(classes), True)
                draft._target = of_classes(np.unique(labels))
                if draft._target.n_classes < 2:
                    raise ValueError(f"There is only one class, {labels[:1].tolist()[0]!r}.")
                draft._codes(y)
            draft._stream_seed = draft._seed()
            draft._restart([_copied(table, y, weights)])
        return self

    def _continue(self, X: Any, y: Any, sample_weight: Any) -> Self:
        if sample_weight is None and self._may_wait_unencoded(X, y):
            self._unencoded.append((X.copy(), y.copy()))
            self._n_unencoded += len(y)
            if self._n_unencoded + self._n_waiting >= self.batch_size:
                self._take_unencoded()
            return self
        self._take_unencoded()
        return self._take(X, y, sample_weight)

    def _may_wait_unencoded(self, X: Any, y: Any) -> bool:
        """Whether these rows are sure to encode. Encoding costs as much for 1 row as for 32."""
        if self._kept is not None or type(X) is not np.ndarray or type(y) is not np.ndarray:
            return False
        if X.dtype.kind != "f" or y.shape != (1,) or X.shape != (1, self.n_features_in_):
            return False
        label = y.item()
        if self._classify:
            known = y.dtype.kind == self.classes_.dtype.kind and label in self.classes_.tolist()
        else:
            known = y.dtype.kind == "f" and isfinite(label)
        return known and "date" not in self._encoder.kinds.values() and isfinite(sum(X[0].tolist()))

    def _take_unencoded(self) -> None:
        if self._unencoded:
            X, y = map(np.concatenate, zip(*self._unencoded, strict=True))
            self._unencoded, self._n_unencoded = [], 0
            self._take(X, y, None)

    def _take(self, X: Any, y: Any, sample_weight: Any) -> Self:
        table = as_table(X)
        plain = type(y) is np.ndarray and y.shape == (len(table),) and y.dtype.kind in "iubU"
        y = y if plain and self._classify else as_target(y, len(table), self._classify)
        silent = sample_weight is not None and not np.asarray(sample_weight).any()
        weights = np.zeros(len(y)) if silent else as_weights(sample_weight, len(y))
        encoded, codes = self._encode(table), self._codes(y)  # bad rows fail before any change
        if silent:
            return self
        if self._kept is not None:
            kept = [*self._kept, _copied(self._as_first(table), y, weights)]
            if self._n_rows + len(kept[-1][1]) >= self._next_restart:
                with self._draft() as draft:
                    draft._restart(kept)
                return self
            self._kept = kept
        if sample_weight is not None:
            encoded, codes, weights = (part[weights > 0] for part in (encoded, codes, weights))
        self._waiting.append((encoded, codes, weights))
        self._n_rows += len(codes)
        self._n_waiting += len(codes)
        if self._n_waiting >= self.batch_size:
            parts = [np.concatenate(part) for part in zip(*self._waiting, strict=True)]
            n_due = self._n_waiting - self._n_waiting % self.batch_size
            self._waiting = [tuple(part[n_due:].copy() for part in parts)]
            self._n_waiting -= n_due
            self._teach(*(part[:n_due] for part in parts))
        return self

    def _as_first(self, table: Table) -> Table:
        """The table in the form of the first one, so that the kept rows can be joined."""
        assert self._kept
        first = self._kept[0][0]
        if not isinstance(first, pd.DataFrame):
            return np.asarray(table)
        if not self._by_name(table):
            return pd.DataFrame(table).set_axis(first.columns, axis=1)
        if missing := set(self._encoder.names) - set(column_names(table)):
            raise ValueError(f"The table lacks columns that the stream had: {sorted(missing)}.")
        return table[first.columns]

    def _codes(self, y: np.ndarray) -> np.ndarray:
        if not self._classify:
            return self._target.encode(y)
        code_of = {label: code for code, label in enumerate(self._target.classes.tolist())}
        try:
            return np.array([code_of[label] for label in y.tolist()])
        except KeyError as error:
            raise ValueError(f"The label {error} is not among {list(code_of)}.") from None

    def _restart(self, kept: list[tuple[Table, np.ndarray, np.ndarray]]) -> None:
        """Fit the encoding and new networks on all rows so far."""
        tables, ys, weights = zip(*kept, strict=True)
        join = pd.concat if isinstance(tables[0], pd.DataFrame) else np.concatenate
        table, y, weight = join(tables), np.concatenate(ys), np.concatenate(weights)
        target = self._target if self._classify else SquaredError.fit(y, weight)
        if isinstance(target, SquaredError) and not np.ptp(y):  # no spread to scale by, so far
            target = replace(target, scale=abs(target.mean) or 1.0)
        typed = TypedTable.of(table, column_names(table))
        n_rows = len(y)
        rng = self._rng(0)
        # The first few rows say little of which columns will be of use.
        early = n_rows < self.warm_up
        encoder = fit_encoder(typed, LEAST_ROWS, False, []) if early else self._fit_encoder(typed)
        data = self._dataset(typed, y, weight, target, encoder)
        self._note_columns(table)
        settings = dict[str, Any](focus=0.0, learning_rate=self.learning_rate, gain_pace=1.0)
        sizes = (self.hidden_units, data.X.shape, 1, self.batch_size)
        genes = network_genes("mlp", *sizes, alpha=0, **settings)
        fold = Fold.whole(data)
        fold.baseline = np.zeros(data.goals.shape[1])  # a few rows misjudge the classes' shares
        networks = [MLP.initialise(genes, fold, own) for own in rng.spawn(self.n_members)]
        self.members_ = tuple(Learner.new(network, rng) for network in networks)
        self.rule_ = WeightedSum(equal_weights(self.n_members))
        self._kept = [(table, y, weight)] if n_rows < self.warm_up else None
        self._next_restart = min(4 * n_rows, self.warm_up)
        self._weight_unit = float(weight.mean())
        self._waiting, self._n_waiting, self._n_steps, self._n_rows = [], 0, 0, n_rows
        self._unencoded, self._n_unencoded = [], 0
        n_replays = np.clip(REPLAY_ROWS // n_rows, 1, MAX_REPLAYS)
        order = np.concatenate([rng.permutation(n_rows) for _ in range(n_replays)])
        self._teach(data.X[order], data.y[order], weight[order])

    def _rng(self, step: int) -> np.random.Generator:
        return np.random.default_rng([self._stream_seed, step])

    def _teach(self, X: np.ndarray, y: np.ndarray, weight: np.ndarray) -> None:
        weight = (weight / self._weight_unit).astype(np.float32)
        data = Dataset(X, y, self._target, weight, self._encoder.source)
        examples = self.members_[0].start.genes.examples(data)
        for start in range(0, len(y), self.batch_size):
            part = slice(start, start + self.batch_size)
            batch = examples._replace(X=X[part], goals=data.goals[part], weight=weight[part])
            self._n_steps += 1
            rows = np.arange(len(batch.X), dtype=np.int32)
            pace = (1 + 3 * self._n_steps * self.batch_size / RATE_HALVES_AT) ** -0.5
            rate = np.array([self.learning_rate * max(pace, LEAST_RATE)], np.float32)
            lessons = self._lessons(batch, y[part], rows, self._rng(self._n_steps))
            for lesson, member in zip(lessons, self.members_, strict=True):
                member.trainer.run(lesson, rows, rate)


def _copied(table: Table, y: np.ndarray, weights: np.ndarray) -> tuple[Table, Any, Any]:
    """The rows that have weight, apart from the caller's arrays, which a stream may reuse."""
    return table[weights > 0], y[weights > 0], weights[weights > 0]
