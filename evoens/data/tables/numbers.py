"""Numbers as people write them: decimal commas, grouped thousands, brackets and units."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evoens.data.tables.cells import Cells, as_mask, matches
from evoens.data.tables.durations import CLOCK, to_seconds

# A currency before the digits, or any short unit after them.
_WITH_UNIT = (
    r"^(?P<sign>[-+(]?)(?P<before>\p{Sc}?) ?(?P<digits>[-+(]?[\d.,' ]*\d(?:[eE][-+]?\d+)?[-)]?) ?"
    r"(?P<after>(?:[\pL\p{Sc}%°][\pL/]*[23]?)?)(?P<close>\)?)$"
)
# Compiling Unicode's classes takes ten times as long as predicting a row.
_WITH_ASCII_UNIT = _WITH_UNIT.replace(r"\pL", "A-Za-z").replace(r"\p{Sc}", r"\$")
_HEAD, _FEW = 256, 32  # with so few texts among its first cells, each is parsed only once
_AMBIGUOUS = "could hold a decimal mark or a thousands mark. Set the option decimal to ',' or '.'."


def _grammar(decimal: str) -> str:
    group = "[, ']" if decimal == "." else "[. ']"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+)"
    return rf"[-+]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?"


def _cast(values: pa.Array) -> np.ndarray | None:
    try:
        # A failing cast is slow, so text gets the chance to fail on a few cells.
        values[:50].cast(pa.float64(), safe=False)
        return values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        return None


def _plain(text: pa.Array, decimal: str | None) -> np.ndarray | None:
    if decimal == ",":
        if pc.any(pc.match_substring(text, ".")).as_py():
            return None
        text = pc.replace_substring(text, ",", ".")
    return _cast(text)


def plain_numbers(cells: Cells, decimal: str | None) -> np.ndarray | None:
    """The quick way, for a column that holds only bare numbers and missing marks."""
    if pa.types.is_duration(cells.values.type):
        return cells.values.to_pandas().dt.total_seconds().to_numpy()
    if not cells.is_text:
        decimal = "."
    elif len(pc.unique(cells.values[:_HEAD])) <= _FEW < len(cells.values) // 8:
        own = _plain_numbers(cells.distinct, decimal)
        return own if own is None else np.append(own, np.nan)[cells.coded[1]]
    return _plain_numbers(cells, decimal)


def _plain_numbers(cells: Cells, decimal: str | None) -> np.ndarray | None:
    values = None
    if not cells.missing:
        values = _plain(cells.values, decimal) if cells.is_text else _cast(cells.values)
    if (
        values is None
        and _plain(replace(cells, values=cells.values[:_HEAD]).filled(), decimal) is not None
    ):
        values = _plain(cells.filled(), decimal)
    return values


def split_units(text: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Each cell's signed digits and its unit; both are null where it has another shape."""
    text, pattern = text.cast(pa.string()), _WITH_ASCII_UNIT
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        text = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "\u2212", "-")
        pattern = _WITH_UNIT
    sign, before, digits, after, close = pc.extract_regex(text, pattern).flatten()
    digits = pc.binary_join_element_wise(sign, digits, close, "")
    digits = pc.replace_substring_regex(digits, r"^\((.*)\)$|^(.*)-$", r"-\1\2")
    return digits, pc.binary_join_element_wise(before, after, "")


def parse_digits(digits: pa.Array, decimal: str) -> np.ndarray:
    valid = pc.if_else(matches(digits, _grammar(decimal)), digits, None)
    bare = pc.replace_substring_regex(valid, "[, ']" if decimal == "." else "[. ']", "")
    return pc.replace_substring(bare, ",", ".").cast(pa.float64()).to_numpy(zero_copy_only=False)


def is_number(digits: pa.Array) -> np.ndarray:
    return matches(digits, f"{_grammar('.')}|{_grammar(',')}")


def find_decimal(
    columns: Iterable[Cells], usual: str | None = None, distrust_points: bool = False
) -> str | None:
    """The one decimal mark that the first rows prove, or `usual` if they prove none.

    Failing both, `distrust_points` makes 1.234 an error: it may stand for 1234.
    """
    proven, doubtful = set(), []
    for cells in columns:
        if not cells.is_text:
            continue
        digits = written = pc.unique(cells.values[:1000])
        if "." in proven and _cast(digits) is not None:
            continue
        if matches(digits, r".*\d[.,].*|.*[.,]\d.*").any():
            if _cast(digits) is None:
                digits, _ = split_units(pc.utf8_trim_whitespace(digits))
            point = matches(digits, _grammar("."))
            comma = matches(digits, _grammar(","))
            marks = {
                mark for mark, only in [(".", point > comma), (",", comma > point)] if only.any()
            }
            proven |= marks
            if distrust_points and not marks:
                pointed = pc.filter(written, matches(digits, r"[-+]?\d+\.\d+"))
                doubtful.append((cells, as_mask(pc.is_in(cells.values[:1000], pointed))))
    if len(proven) == 1:
        return proven.pop()
    if usual is not None and not proven:
        return usual
    for cells, with_point in doubtful:
        cells.refuse(with_point, _AMBIGUOUS)
    return None


def _written_numbers(cells: Cells, decimal: str | None, unit: str, lenient: bool) -> np.ndarray:
    text = cells.filled()
    digits, units = split_units(text)
    # A bare 0.05 in a column of percentages could be 5% or 0.05%.
    allowed = [unit] if unit == "%" else [unit, ""]
    digits = pc.if_else(pc.is_in(units, pa.array(allowed)), digits, None)
    values = parse_digits(digits, decimal or ".")
    if decimal is None:
        with_comma = parse_digits(digits, ",")
        point_failures = np.isnan(values).sum()
        comma_failures = np.isnan(with_comma).sum()
        if comma_failures < point_failures:
            values = with_comma
        elif comma_failures == point_failures:
            cells.refuse(np.abs(values - with_comma) > 0, _AMBIGUOUS)
    if not lenient:
        wrong = np.isnan(values) & as_mask(text.is_valid())
        cells.refuse(
            wrong & is_number(digits),
            "has another decimal mark than the other numbers. Write them all alike.",
        )
        cells.refuse(
            wrong,
            f"is not a number{f' in {unit!r}' if unit else ''}, but the column holds numbers. "
            "Correct the cell, or list its text under the option missing. If the column holds "
            "labels, list it under the option categories when you fit.",
        )
    return values


def finite(cells: Cells, values: np.ndarray, lenient: bool = False) -> np.ndarray:
    if lenient:
        return np.where(np.isinf(values), np.nan, values)
    cells.refuse(
        np.isinf(values), "is infinite. Correct it, or list its text under the option missing."
    )
    return values


def to_numbers(
    cells: Cells, decimal: str | None, unit: str = "", lenient: bool = False
) -> np.ndarray:
    """Float64 values, NaN where missing. Any other cell is an error unless `lenient`."""
    if unit == CLOCK and not pa.types.is_duration(cells.values.type):
        return to_seconds(cells, lenient)
    values = None if unit == "%" else plain_numbers(cells, decimal)
    if values is None:
        values = _written_numbers(cells, decimal, unit, lenient)
    return finite(cells, values, lenient)
