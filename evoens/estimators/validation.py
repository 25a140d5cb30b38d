"""Checks on what users pass to `fit` and `predict`."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

Table = Any  # a DataFrame or a 2-D array
_LEAST_WEIGHT = 1e-10  # of the largest; a smaller share would vanish or overflow in float32


def as_table(X: Any) -> Table:
    """A DataFrame as it is; anything else as a 2-D array."""
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind == "f":
        return X  # check_array would double the time to predict one row
    if isinstance(X, np.ma.MaskedArray):  # check_array would read what the mask hides
        X = np.ma.filled(X.astype(object), np.nan)
    if hasattr(X, "columns") and hasattr(X, "to_pandas"):
        X = X.to_pandas()
    if isinstance(X, pd.DataFrame):
        if X.empty:
            raise ValueError(f"The table is empty: {X.shape[0]} rows by {X.shape[1]} columns.")
        return X
    table = check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
    # NumPy turns a list of numbers and text into text throughout.
    return np.array(X, dtype=object) if table.dtype.kind in "UST" else table


def column_names(table: Table) -> tuple[str, ...]:
    if not isinstance(table, pd.DataFrame):
        return tuple(f"x{index}" for index in range(table.shape[1]))
    names = tuple(map(str, table.columns.tolist()))
    if len(set(names)) < len(names):
        raise ValueError(f"The column name {Counter(names).most_common(1)[0][0]!r} is repeated.")
    return names


def as_target(y: Any, n_rows: int, classify: bool) -> np.ndarray:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if isinstance(y := _as_pandas(y), pd.Series):
        y = y.to_numpy()  # keeps nullable booleans and integers what they are
    y = column_or_1d(y, warn=True)
    _check_length("y", y, n_rows)
    if n_missing := np.count_nonzero(pd.isna(y)):
        raise ValueError(f"The target y is missing (NaN) in {n_missing} rows. Drop those rows.")
    if not classify:
        if y.dtype.kind in "Mm":
            raise ValueError("Regression needs a numeric target. Convert times to a unit first.")
        try:
            y = y.astype(np.float64)
        except (ValueError, TypeError) as error:
            raise ValueError(f"Regression needs a numeric target: {error}") from error
    if y.dtype.kind == "f" and np.isinf(y).any():
        raise ValueError(f"The target y contains infinity in {np.isinf(y).sum()} rows.")
    if classify and y.dtype == object:
        kind = pd.api.types.infer_dtype(y)
        if kind in ("mixed-integer", "mixed"):
            raise ValueError("Unknown label type: y mixes types. Convert it with y.astype(str).")
        y = y if kind == "string" else pd.Series(y).infer_objects().to_numpy()
    # A few fractions, each seen often, are labels such as half stars; many are a measurement.
    if classify and y.dtype.kind == "f" and len(np.unique(y)) > min(len(y) / 10, 20):
        check_classification_targets(y)
    return y


def as_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(n_rows)
    weights = np.asarray(_as_pandas(sample_weight), np.float64)
    if weights.ndim > 1:
        raise ValueError(f"sample_weight must be 1-D, not of shape {weights.shape}.")
    weights = weights if weights.ndim else np.full(n_rows, weights)
    _check_length("sample_weight", weights, n_rows)
    if not np.isfinite(weights).all() or weights.min() < 0:
        raise ValueError("sample_weight must be finite and not negative.")
    if not weights.any():
        raise ValueError("Every sample weight is zero.")
    if weights.max() > 1e300 / n_rows:
        raise ValueError("sample_weight is too large to add up. Scale it down.")
    return np.maximum(weights, (weights > 0) * weights.max() * _LEAST_WEIGHT)


def as_groups(groups: Any, n_rows: int) -> np.ndarray | None:
    if groups is None:
        return None
    _check_length("groups", groups, n_rows)
    frame = pd.DataFrame(_as_pandas(groups))  # several columns, or tuples, name a group together
    return frame.groupby(list(frame), dropna=False, observed=True).ngroup().to_numpy()


def as_context(context: Any, n_rows: int) -> pd.DataFrame | None:
    """Rows line up by position, so the index is reset to match the candidates' arrays."""
    if context is None:
        return None
    if isinstance(context, str):
        raise TypeError(f"context takes the columns themselves, such as X[[{context!r}]].")
    frame = pd.DataFrame(_as_pandas(context)).reset_index(drop=True)
    _check_length("context", frame, n_rows)
    column_names(frame)  # refuses a repeated name
    return frame


def _as_pandas(values: Any) -> Any:
    """pandas would misread polars and Arrow data: it loses the names, or swaps the axes."""
    return values.to_pandas() if hasattr(values, "to_pandas") else values


def _check_length(name: str, values: Any, n_rows: int) -> None:
    if len(values) != n_rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {n_rows} rows, {name} has {len(values)}."
        )
