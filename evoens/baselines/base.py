"""What the baselines share: fitting as a whole or not at all, members and a rule, and genes."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.utils._param_validation import Interval, StrOptions

from evoens.ensemble.rules import Rule, WeightedMean
from evoens.estimators.base import TableEstimator
from evoens.exits import refusing_exit
from evoens.inputs.dataset import Dataset
from evoens.inputs.encoder import Encoder
from evoens.members.networks.family import standard_batch_size
from evoens.members.networks.genes import Genes
from evoens.members.networks.training import toy_network
from evoens.threads import single_threaded_blas

AUTO = StrOptions({"auto"})
COUNT = Interval(Integral, 1, None, closed="left")
POSITIVE = Interval(Real, 0, None, closed="neither")
NOT_NEGATIVE = Interval(Real, 0, None, closed="left")

# A parameter's name means the same in every baseline.
CONSTRAINTS: dict[str, list[Any]] = {
    "alpha": [NOT_NEGATIVE],
    "batch_size": [AUTO, COUNT],
    "bootstrap": ["boolean"],
    "combiner": [str, None],
    "costs": [dict, None],
    "epochs": [AUTO, POSITIVE],
    "family": [StrOptions({"mlp", "rbf"})],
    "hidden_units": [COUNT, "array-like"],
    "learning_rate": [POSITIVE],
    "max_features": [StrOptions({"sqrt"}), COUNT, Interval(Real, 0, 1, closed="right")],
    "n_jobs": [None, Integral],
    "n_members": [COUNT],
    "n_updates": [COUNT],
    "oversampling": [NOT_NEGATIVE],
    "penalty": [Real],
    "random_state": ["random_state"],
    "resample": ["boolean"],
    "spread": [POSITIVE],
    "warm_up": [COUNT],
}


class Baseline(TableEstimator):
    """Members, and the rule that joins them. Subclasses set both in `_learn`."""

    _parameter_constraints = CONSTRAINTS
    members_: tuple[Any, ...]  # each has `outputs(X, rows)`, like a network
    rule_: Rule

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from a DataFrame or an array."""
        with self._draft() as draft:
            data = draft._prepare(*draft._check_inputs(X, y, sample_weight))
            draft._learn(data, np.random.default_rng(draft._seed()))
        return self

    def _n_members(self) -> int:
        return len(self.members_)

    def _joining(self, positions: np.ndarray, shares: np.ndarray) -> Self:
        model = copy(self)
        model.members_ = tuple(self.members_[index] for index in positions)
        model.rule_ = WeightedMean(shares.astype(np.float32))
        return model

    def _learn(self, data: Dataset, rng: np.random.Generator) -> None:
        raise NotImplementedError

    @contextmanager
    def _draft(self) -> Iterator[Self]:
        """A copy to fit, so that a fit that fails leaves an earlier one whole."""
        toy_network()
        draft = copy(self)
        with single_threaded_blas(), refusing_exit():
            yield draft
        self.__dict__ = dict(vars(draft))

    def _member_outputs(self, X: np.ndarray) -> Iterator[np.ndarray]:
        rows = np.arange(len(X), dtype=np.int32)
        return (member.outputs(X, rows) for member in self.members_)

    def _member_outputs_of(self, X: Any) -> Iterable[np.ndarray]:
        return self._member_outputs(self._encode(X))

    def _predictor(self) -> tuple[Encoder, Callable[[np.ndarray], np.ndarray]]:
        return self._encoder, lambda X: self.rule_.combine(self._member_outputs(X), X, self._target)


def equal_weights(n_members: int) -> np.ndarray:
    return np.full(n_members, 1 / n_members, np.float32)


def network_genes(
    family: str,
    hidden_units: Any,
    shape: tuple[int, ...],
    epochs: Any = "auto",
    batch_size: Any = "auto",
    alpha: float = 2.0,
    **others: Any,
) -> Genes:
    """The genes of a plain network. "auto" follows the encoded table's shape."""
    n_rows, n_columns = shape
    widths = np.atleast_1d(hidden_units)
    if widths.ndim > 1 or widths.dtype.kind not in "iu" or widths.min(initial=1) < 1:
        raise ValueError(f"hidden_units must be positive integers, not {hidden_units!r}.")
    if family == "rbf" and len(widths) > 1:
        raise ValueError(f"An RBF network has one hidden layer, but hidden_units={hidden_units}.")
    # Growing input gains escape the penalty on the weights, so they need many rows per column.
    gain_pace = min(n_rows / n_columns / 50, 2.0)
    defaults: dict[str, Any] = dict(
        learning_rate=0.02, weight_decay=0.02, l2=alpha, focus=0.5, gain_pace=gain_pace
    )
    if family == "rbf":
        defaults |= dict(weight_decay=0.0, ridge=alpha)
    return Genes(
        family,
        tuple(widths.tolist()),
        epochs=min(1100 / n_rows**0.5, 50.0) if epochs == "auto" else float(epochs),
        batch_size=standard_batch_size(n_rows) if batch_size == "auto" else int(batch_size),
        **defaults | others,
    )
