"""What every evoens estimator shares: tables in, labels or values out, and saving."""

import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError

from evoens import limits
from evoens.data.frames import TypedTable
from evoens.estimators.validation import Table, as_table, as_target, as_weights, column_names
from evoens.inputs.block import Cells
from evoens.inputs.choosing import fit_encoder
from evoens.inputs.dataset import RESERVED, Dataset
from evoens.inputs.encoder import Encoder
from evoens.inputs.texts import Texts
from evoens.storage.codec import NOT_SAVED
from evoens.storage.model_file import save_object
from evoens.stored import stored
from evoens.targets import SQUARED, Loss, fit_target
from evoens.targets.base import Target
from evoens.threads import thread_count

ROWS_PER_CHUNK = 8192
_CELLS_PER_CHUNK = 1 << 20  # of a prediction: encoded rows stay in cache, and memory stays level
_ROWS_WORTH_THREADS = 512

Predictor = tuple[Encoder, Callable[[np.ndarray], np.ndarray]]

# For scikit-learn's `check_estimator(..., expected_failed_checks=...)`.
EXPECTED_FAILED_CHECKS = {
    "check_sample_weight_equivalence_on_dense_data": (
        "Training is randomised: a repeated row falls into other folds and batches than a "
        "weighted one. A weight of zero does equal a dropped row."
    )
}


class TableEstimator(BaseEstimator):
    """Subclasses call `_check_inputs` and `_prepare` in `fit`, and supply `_predictor`.

    A saved model holds the parameters, and the attributes that start or end with "_".
    """

    _classify: bool
    random_state: Any
    keep_rows = False
    _target: Any
    classes_: Any

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__.startswith("evoens."):
            stored(cls)

    def member_predictions(self, X: Any) -> np.ndarray:
        """(members, rows, classes or 1): each member's probabilities or values."""
        return self._stacked(self._member_outputs_of(X))

    def with_weights(self, weights: Any) -> Self:
        """A fitted estimator that joins the members with these weights, and drops those at zero."""
        self._check_fitted()
        weights, count = np.asarray(weights, float), self._n_members()
        if weights.shape != (count,) or not 0 < weights.sum() < np.inf:
            raise ValueError(f"Give {count} weights with a positive sum.")
        return self._joining(np.flatnonzero(weights), weights[weights != 0] / weights.sum())

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted model to one file, for `evoens.load`. No pickle is involved."""
        self._check_fitted()
        save_object(self, path)

    def _n_members(self) -> int:
        raise NotImplementedError

    def _member_outputs_of(self, X: Any) -> Iterable[np.ndarray]:
        raise NotImplementedError

    def _joining(self, positions: np.ndarray, shares: np.ndarray) -> Self:
        raise NotImplementedError

    def _stacked(self, outputs: Iterable[np.ndarray]) -> np.ndarray:
        return self._target.in_units(np.stack([self._target.predictions(each) for each in outputs]))

    def _check_inputs(
        self, X: Any, y: Any, sample_weight: Any
    ) -> tuple[Table, np.ndarray, np.ndarray]:
        if lost := [k for k, v in self.get_params(deep=False).items() if _was_not_saved(v)]:
            raise ValueError(
                f"A model file holds no code, so it lacks {' and '.join(lost)}. "
                f"To fit this model, first call set_params({lost[0]}=...)."
            )
        self._validate_params()
        table = as_table(X)
        advice = "Is the table transposed?"
        limits.require_at_most(limits.MAX_COLUMNS, table.shape[1], "columns", advice)
        return (
            table,
            as_target(y, len(table), self._classify),
            as_weights(sample_weight, len(table)),
        )

    def _prepare(self, table: Table, y: np.ndarray, weights: np.ndarray) -> Dataset:
        """Fit the encoder and the target on the rows that have weight, and encode those."""
        if not weights.all():
            table, y, weights = table[weights > 0], y[weights > 0], weights[weights > 0]
        target = self._fit_target(y, weights)
        typed = TypedTable.of(table, column_names(table))
        self._note_columns(table)
        return self._dataset(typed, y, weights, target, self._fit_encoder(typed))

    def _fit_target(self, y: np.ndarray, weights: np.ndarray, loss: Loss = SQUARED) -> Target:
        if len(y) < 2:
            raise ValueError("Cannot learn from 1 sample: the table needs at least two rows.")
        target = fit_target(y, self._classify, weights / weights.max(), loss)
        if target.n_classes == 1:
            raise ValueError(f"The target has only one class, {y[:1].tolist()[0]!r}.")
        return target

    def _fit_encoder(self, typed: TypedTable, deriving: bool = False) -> Encoder:
        notes = [
            f"Column {name!r} is not used ({reason}). To use it, rename it or make it a number."
            for name, reason in typed.dropped.items()
        ]
        encoder = fit_encoder(typed, self._least_rows, deriving, notes)
        for note in notes:
            warnings.warn(note, stacklevel=5)
        return encoder

    @property
    def _least_rows(self) -> int:
        return 1 if self.keep_rows else limits.LEAST_ROWS

    def _note_columns(self, table: Table) -> None:
        self.n_features_in_, self._fitted_on_frame = table.shape[1], isinstance(table, pd.DataFrame)
        self.__dict__.pop("feature_names_in_", None)
        if isinstance(table, pd.DataFrame) and all(isinstance(c, str) for c in table.columns):
            self.feature_names_in_ = np.array(column_names(table), dtype=object)

    def _dataset(
        self,
        table: TypedTable,
        y: np.ndarray,
        weights: np.ndarray,
        target: Target,
        encoder: Encoder,
    ) -> Dataset:
        advice = "Is the target an identifier, or a number for regression?"
        limits.require_at_most(limits.MAX_CLASSES, target.n_classes, "classes", advice)
        source = encoder.source if len(encoder.source) else np.zeros(1, np.int64)
        limits.require_memory(
            limits.table_bytes(len(y), len(source), max(target.n_classes, 1)),
            f"{len(y):,} rows of {len(source):,} encoded columns",
            "Sample the rows, or drop text columns with many categories.",
        )
        weights = weights / weights.max()
        scaled = (weights / weights.mean()).astype(np.float32)
        if any(isinstance(block, Texts) for block in encoder.blocks):  # their terms are found once
            encoder.write(X := np.zeros((len(y), len(source)), np.float32), Cells.of(table))
        else:
            X = encoder.transform(table.values)
        hidden = dict.fromkeys(np.flatnonzero(encoder.hidden).tolist(), RESERVED)
        data = Dataset(
            X,
            target.encode(y),
            target,
            scaled,
            source,
            None,
            self._least_rows,
            encoder,
            owners=hidden,
        )
        self._encoder, self._target = encoder, target
        if target.classes is not None:
            self.classes_ = target.classes
        return data

    def _seed(self) -> int:
        if self.random_state is None:  # NumPy's global generator is left alone
            return int(np.random.default_rng().integers(2**31))
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(2**31))
        return int(self.random_state)

    def _by_name(self, table: Table) -> bool:
        if not isinstance(table, pd.DataFrame):
            return False
        if hasattr(self, "feature_names_in_"):
            return True
        # Labels such as 0, 1, 2 or years count as names if the table uses them too.
        on_frame = getattr(self, "_fitted_on_frame", False)
        return on_frame and not set(self._encoder.names).isdisjoint(column_names(table))

    def _positions(self, table: Table, encoder: Encoder) -> dict[int, int] | None:
        """Where the columns that the model needs are: by name if both sides have names."""
        names, needed = encoder.names, encoder.needed
        if self._by_name(table):
            found = {name: index for index, name in enumerate(column_names(table))}
            if missing := [names[index] for index in needed if names[index] not in found]:
                raise ValueError(f"The table lacks columns that the model needs: {missing}.")
            return {index: found[names[index]] for index in needed}
        if table.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {table.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return None

    def _encode(self, X: Any, encoder: Encoder | None = None) -> np.ndarray:
        self._check_fitted()
        table, encoder = as_table(X), encoder or self._encoder
        return encoder.transform(table, self._positions(table, encoder))

    def _predictor(self) -> Predictor:
        """An encoder, and a function from its rows to logits or standard scores (outputs, rows)."""
        raise NotImplementedError

    def _decider(self) -> Predictor:
        """The same, but the highest logit is the class to predict."""
        return self._predictor()

    def _in_chunks(
        self, X: Any, predictor: Callable[[], Predictor], finish: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """`finish` turns outputs into a result per row."""
        self._check_fitted()
        table, (encoder, outputs) = as_table(X), predictor()
        position = self._positions(table, encoder)

        def work(chunk: Table) -> np.ndarray:
            return finish(outputs(encoder.transform(chunk, position)))

        if len(table) <= _ROWS_WORTH_THREADS:
            return np.ascontiguousarray(work(table))
        n_threads = thread_count(getattr(self, "n_jobs", 1))
        rows: Any = getattr(table, "iloc", table)
        step = min(
            max(_CELLS_PER_CHUNK // (encoder.width + 8), ROWS_PER_CHUNK // 2),
            -(-len(table) // n_threads),
        )
        chunks = [rows[start : start + step] for start in range(0, len(table), step)]
        with ThreadPoolExecutor(n_threads) as pool:
            return np.ascontiguousarray(np.concatenate(list(pool.map(work, chunks))))

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_encoder")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _was_not_saved(setting: Any) -> bool:
    if isinstance(setting, list | tuple):
        return any(map(_was_not_saved, setting))
    return isinstance(setting, str) and setting.startswith(NOT_SAVED)


class TableClassifier(ClassifierMixin, TableEstimator):
    _classify = True

    def predict_proba(self, X: Any) -> np.ndarray:
        """(rows, classes), in the order of `classes_`."""
        return self._in_chunks(
            X, self._predictor, lambda outputs: self._target.predictions(outputs.astype(float))
        )

    def predict(self, X: Any) -> np.ndarray:
        return self._in_chunks(
            X, self._decider, lambda outputs: self.classes_[self._target.decisions(outputs)]
        )


class TableRegressor(RegressorMixin, TableEstimator):
    _classify = False

    def predict(self, X: Any) -> np.ndarray:
        return self._in_chunks(
            X, self._predictor, lambda each: self._target.decode(self._target.predictions(each))
        )
