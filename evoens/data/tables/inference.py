"""Deciding what a column of a training table holds."""

import re
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evoens.data.tables.cells import Cells, as_mask, matches
from evoens.data.tables.dates import find_day_first, is_date, is_typed_date, to_dates
from evoens.data.tables.durations import CLOCK, holds_durations
from evoens.data.tables.labels import find_categories, to_booleans, to_categories
from evoens.data.tables.names import fold, listing
from evoens.data.tables.numbers import finite, is_number, plain_numbers, split_units, to_numbers
from evoens.data.tables.schema import Column
from evoens.data.tables.wording import holds_measures, shapes_of

FEW_LABELS = 20
Role = Literal["feature", "target", "classes", "values"]  # the last two: a target of a known task
Typed = tuple[Column, Any]  # the type, and the values for a DataFrame


def as_categories(cells: Cells, notes: list[str], exact: bool = False) -> Typed:
    categories = find_categories(cells, exact, notes)
    return Column(cells.name, "category", categories), to_categories(cells, categories)


def as_numbers(cells: Cells, decimal: str | None, notes: list[str]) -> Typed:
    """Numbers at the user's word: whatever else the column holds is missing."""
    text = cells.filled()
    units = split_units(text)[1].drop_null().to_pandas().mode()
    unit = CLOCK if holds_durations(cells) else units[0] if len(units) else ""
    values = to_numbers(cells, decimal, unit, lenient=True)
    if lost := text.filter(np.isnan(values)).drop_null().unique().to_pylist():
        notes.append(f"Column {cells.name!r}: {listing(lost)} is read as missing.")
    return Column(cells.name, "number", unit=unit, lenient=True), values


def converted(column: Column, cells: Cells, decimal: str | None, day_first: bool | None) -> Any:
    """The cells of a later table, as the type that the training table gave their column."""
    match column.kind:
        case "number" if not _holds_truths(cells):
            return to_numbers(cells, decimal, column.unit, column.lenient)
        case "number" | "boolean":
            return to_booleans(cells)
        case "date":
            return to_dates(cells, day_first)
        case "category":
            return to_categories(cells, column.categories)
    return cells.values.to_pandas()


def infer_column(
    cells: Cells, decimal: str | None, day_first: bool | None, role: Role, notes: list[str]
) -> Typed:
    """A target is numbers or labels; a feature may also be dates or truth values."""
    name, is_target = cells.name, role != "feature"
    if pa.types.is_dictionary(cells.values.type):
        return as_categories(cells, notes, exact=True)
    if pa.types.is_boolean(cells.values.type):
        return Column(name, "boolean"), to_booleans(cells)
    if is_typed_date(cells):
        return Column(name, "date"), to_dates(cells, None)
    values = plain_numbers(cells, decimal)
    if (values is None or not cells.is_text) and holds_durations(cells, FEW_LABELS * is_target):
        notes.append(f"Column {name!r} holds times ({CLOCK}) and is read as seconds.")
        return Column(name, "number", unit=CLOCK), to_numbers(cells, decimal, CLOCK)
    if values is not None:
        if _holds_none(cells, values, is_target):
            notes.append(
                f"Column {name!r} is read as categories, with None, nil or unknown as a label. "
                "If that means no value, list it under the option missing."
            )
            return as_categories(cells, notes)
        if _holds_codes(cells, values, is_target):
            notes.append(
                f"Column {name!r} is read as categories because of its leading zeros. "
                "If it holds amounts, list it under the option numbers."
            )
            return as_categories(cells, notes)
        if role != "values" and (pair := _one_number(cells, values, role == "classes")):
            notes.append(
                f"Column {name!r} is read as categories, to keep {listing(pair)} apart. "
                "If it holds amounts, list it under the option numbers."
            )
            return as_categories(cells, notes)
        return Column(name, "number"), finite(cells, values)

    if not matches(cells.distinct.values[:2000], r"(?is:.*(?:\d|true|false).*)").any():
        return as_categories(cells, notes)  # the usual case, and the quick one

    distinct, places = cells.coded
    text = distinct.filled().take(places[places >= 0]).drop_null()
    sample = text.take(np.linspace(0, len(text) - 1, min(len(text), 5000), dtype=int))
    if not is_target:
        if matches(sample, "(?i:true|false)").all() and matches(text, "(?i:true|false)").all():
            return Column(name, "boolean"), to_booleans(cells)
        if is_date(sample).mean() > 0.5:
            day_first = find_day_first(cells) if day_first is None else day_first
            return Column(name, "date", day_first=day_first), to_dates(cells, day_first)

    digits, units = split_units(sample)
    numeric = is_number(digits)
    if numeric.mean() < 0.5 and len(sample.filter(numeric).unique()) <= FEW_LABELS:
        return as_categories(cells, notes)
    unit = units.filter(numeric).to_pandas().mode()[0]
    regular = numeric & as_mask(pc.equal(units, unit))
    if not is_target and _holds_measures(text, unit):
        notes.append(f"Column {name!r} mixes units or labels with numbers. Both are read.")
        return as_categories(cells, notes, exact=True)
    if _holds_labels(sample, regular, bool(unit), is_target):
        notes.append(
            f"Column {name!r} mixes digits and text ({listing(sample.unique().to_pylist(), 4)}) "
            "and is read as categories. If it holds amounts, list it under the option numbers."
        )
        return as_categories(cells, notes)
    if unit:
        notes.append(f"Column {name!r} is read as numbers in {unit!r}.")
    return Column(name, "number", unit=unit), to_numbers(cells, decimal, unit)


def _holds_truths(cells: Cells) -> bool:
    return cells.is_text and bool(matches(cells.values[:50], r"(?i:\s*(?:true|false)\s*)").any())


def _holds_none(cells: Cells, values: np.ndarray, is_target: bool) -> bool:
    """Whether None is a label here: beside no number at all, or beside a few whole classes."""
    missing = np.isnan(values)
    if not cells.is_text or not missing.any() or not (is_target or missing.all()):
        return False
    if len(np.unique(values)) > FEW_LABELS or (values > np.floor(values)).any():
        return False
    words = set(map(fold, cells.values.filter(missing).drop_null().unique().to_pylist()))
    return bool(words & {"none", "nil", "unknown"} - set(cells.missing))


def _holds_codes(cells: Cells, values: np.ndarray, is_target: bool) -> bool:
    """Whole numbers padded with zeros, such as 007, that are labels or few enough to be."""
    if not cells.is_text or (values > np.floor(values)).any():
        return False
    if not is_target and len(pd.unique(values[:500])) > FEW_LABELS + 1:
        return False
    texts = cells.distinct.values
    if not is_target and len(texts) + bool(cells.values.null_count) > FEW_LABELS:
        return False
    return any(re.fullmatch(r"\s*0\d+\s*", text) for text in texts.to_pylist())


def _one_number(cells: Cells, values: np.ndarray, are_labels: bool) -> list[str]:
    """Labels that would merge as numbers: versions such as 1.1 and 1.10, or very long codes."""
    long = (np.abs(values) >= 2**53).any()
    if not cells.is_text or not (long or are_labels or len(pd.unique(values[:5000])) <= FEW_LABELS):
        return []
    pattern = r"[1-9]\d*" if long else r"\d+\.[1-9]\d*"
    distinct, places = cells.coded
    by_text = np.empty(len(distinct.values) + 1)
    by_text[places] = values
    if len(set(by_text[:-1].tolist())) == len(distinct.values):
        return []
    text = pc.unique(distinct.filled()).drop_null()
    if not matches(text, rf"{pattern}|\d+(?:\.0)?").all():
        return []
    labels = text.filter(matches(text, pattern)).to_pandas()
    merging = labels[(numbers := labels.astype(float)).duplicated(keep=False)]
    return merging[numbers == numbers[merging.index[0]]].tolist() if len(merging) else []


def _holds_measures(text: pa.Array, unit: str) -> bool:
    """Whether many numbers stand beside other units or recurring words, which are no slips."""
    digits, units = split_units(distinct := text.unique())
    odd = distinct.filter(~(is_number(digits) & as_mask(pc.is_in(units, pa.array([unit, ""])))))
    if (
        not len(odd)
        or len(distinct) - len(odd) <= FEW_LABELS
        or not holds_measures(distinct.to_pylist())
    ):
        return False
    shapes = pd.Series(shapes_of(text.filter(pc.is_in(text, odd)).to_pylist())).value_counts()
    has_words = bool(re.search(r"[^\W\d]", unit))
    return has_words or shapes[shapes >= 5].sum() > 0.8 * shapes.sum()


def _holds_labels(text: pa.Array, regular: np.ndarray, has_unit: bool, is_target: bool) -> bool:
    """Whether the cells that are not `regular` numbers belong there, and are no slips."""
    few_numbers = len(text.filter(regular).unique()) <= FEW_LABELS
    others = text.filter(~regular)
    if has_unit and few_numbers and (is_target or regular.mean() < 0.75):
        return True  # 1st, 2nd, 3rd
    if len(others) < 0.05 * len(text):
        return False
    if few_numbers:
        return len(others) >= 2 * len(others.unique())  # 1, 2, 3+
    shapes = pc.replace_substring_regex(others, r"[\d.,]+", "0")
    return len(shapes.unique()) > FEW_LABELS  # ticket numbers, some with letters
