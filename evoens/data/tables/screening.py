"""Columns that a model can learn nothing from."""

import re

import numpy as np
import pandas as pd

from evoens.data.tables.schema import Column
from evoens.data.tables.wording import holds_measures, is_free_text

ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|uuid|guid)|id[\W_].*|rowid)|.*[a-z](ID|Id)")
# A saved pandas or R index has no name of its own.
_INDEX_NAME = re.compile(r"column_1|Unnamed: \d+|__index_level_\d+__")
# These also name measurements (NO, a price index), so the values must count the rows too.
_COUNTER_NAME = re.compile(r"(?i)#|(s|sl|sr|serial|row)?[\W_]*(no|nr|number|index|idx|row)\.?")
_MANY_ROWS = 20


def may_be_id(column: Column) -> bool:
    """Whether `reason_to_drop` could take it for a row id. This reads no values."""
    names = (ID_NAME, _INDEX_NAME, _COUNTER_NAME)
    return column.kind == "category" or any(name.fullmatch(column.name) for name in names)


def reason_to_drop(column: Column, values: pd.Series, header: bool, notes: list[str]) -> str | None:
    """Why the column is no feature. Values alone never condemn numbers: they only earn a note."""
    head = values.iloc[: len(values) // 8]
    if 1 < head.nunique() < len(head) - 0.1 * len(values):  # these repeats settle it
        return None
    filled, distinct = values.count(), values.nunique()
    if filled == 0:
        return "empty"
    if distinct == 1 and filled == len(values):
        return "constant"
    if distinct < 0.9 * len(values):
        return None
    named_id = bool(ID_NAME.fullmatch(column.name))
    if column.kind == "category":
        if named_id:
            return "row id"
        labels = values.dropna().unique().astype(str).tolist()
        if len(values) >= _MANY_ROWS and not (is_free_text(labels) or holds_measures(labels)):
            return "row id: hardly any value repeats"
    elif column.kind == "number" and (values % 1 == 0).all():
        counts_rows = values.min() in (0, 1) and (np.diff(np.sort(values)) == 1).all()
        is_index = header and _INDEX_NAME.fullmatch(column.name)
        if named_id or is_index or (counts_rows and _COUNTER_NAME.fullmatch(column.name)):
            return "row id"
        if len(values) >= _MANY_ROWS and (counts_rows or column.name == "column_1"):
            notes.append(
                f"Column {column.name!r} is kept, but may be a row id. "
                "If it is, list it under the option ignore."
            )
    return None
