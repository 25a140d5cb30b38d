"""Columns that look like a repeating identity, such as a patient's number."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from evoens.data.tables.screening import ID_NAME
from evoens.data.tables.wording import holds_measures

_WHO = "patient|subject|person|customer|client|user|member|account|household|device|session|e-?mail"
_NAME = re.compile(rf"(?i)(?:.*[\W_])?(?:{_WHO})[\W_]*(?:no|nr|nbr|num|number|key|code|name|ref)?")
_LEAST_IDENTITIES = 33
_EXPLAINED = 0.5  # of the target's variance, for a column of labels whose name says nothing


class IdentityWarning(UserWarning):
    """The command line says this in its own words."""


def repeating_identities(
    table: pd.DataFrame, names: Sequence[str], y: np.ndarray, classify: bool
) -> list[str]:
    """The names of such columns in a typed table, the one with the most identities first."""
    found = {}
    for index, (name, dtype) in enumerate(zip(names, table.dtypes, strict=True)):
        named = ID_NAME.fullmatch(name) or _NAME.fullmatch(name)
        if not (named or isinstance(dtype, pd.CategoricalDtype)):
            continue
        codes, labels = pd.factorize(table.iloc[:, index])
        n_filled = np.count_nonzero(filled := codes >= 0)
        repeats = max(_LEAST_IDENTITIES, n_filled / 200) <= len(labels) < 0.9 * n_filled
        if not repeats or (not named and holds_measures([*map(str, labels)])):
            continue
        if named or _explained(codes[filled], y[filled], classify) > _EXPLAINED:
            found[name] = len(labels)
    return sorted(found, key=lambda name: -found[name])


def identity_note(name: str, option: str) -> str:
    return (
        f"Column {name!r} looks like an identity that repeats. If the model is for new "
        f"identities, give it as {option}, or scores will flatter."
    )


def _explained(codes: np.ndarray, y: np.ndarray, classify: bool) -> float:
    """How much more alike the targets of one identity are than those of any two rows."""
    ordered = y[order := np.argsort(codes, kind="stable")]
    pairs = np.flatnonzero(np.diff(codes[order]) == 0)
    if classify:
        shares = pd.Series(y).value_counts(normalize=True).to_numpy()
        return 1 - np.mean(ordered[pairs] != ordered[pairs + 1]) / (1 - shares @ shares or 1)
    return 1 - np.mean((ordered[pairs] - ordered[pairs + 1]) ** 2) / (2 * y.var() or 1)
