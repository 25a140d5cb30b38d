"""What a column of labels may hold beside its labels: free text, or numbers within text."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evoens.data.tables.cells import matches
from evoens.data.tables.numbers import parse_digits

_NUMBER = r"(?:^-)?\d+(?:[.,]\d+)*"
_LEADING = r"[\W_]{0,3}\d.*"  # as in "23.4 kmpl", ">20" and "[10-20)"
_LEAST_WORDS, _LEAST_LEADING = 1.8, 0.8


def _text(texts: Sequence[str | None]) -> pa.Array:
    return pc.utf8_trim_whitespace(pa.array(texts, pa.string()))


def is_free_text(texts: Sequence[str | None]) -> bool:
    """Judged by a column's distinct texts, like `holds_measures`."""
    sample = _text(texts[:: len(texts) // 2000 + 1])
    return (
        pc.mean(pc.count_substring_regex(sample, r"(?:^|\s)\S*\pL{2}")).as_py() or 0
    ) > _LEAST_WORDS


def holds_measures(texts: Sequence[str | None]) -> bool:
    """Whether most begin with a number, in only a few shapes. Codes have many, or bare digits."""
    sample = _text(texts[:: len(texts) // 2000 + 1]).drop_null()
    if len(sample) < 3 or matches(sample, _LEADING).mean() < _LEAST_LEADING:
        return False
    shapes = pd.Series(shapes_of(sample.to_pylist())).value_counts()
    regular = shapes.iloc[:8].sum() > 0.8 * len(sample) and shapes.index[0].count("#") <= 3
    return bool(regular) and list(shapes.index) != ["#"]


def shapes_of(texts: Sequence[str | None]) -> list[str | None]:
    return pc.replace_substring_regex(_text(texts), _NUMBER, "#").to_pylist()


def first_numbers(texts: Sequence[str | None], decimal: str | None) -> np.ndarray:
    """NaN for a text that has none."""
    (digits,) = pc.extract_regex(_text(texts), f"(?P<digits>{_NUMBER})").flatten()
    return parse_digits(digits, decimal or ".")
