"""Categories and truth values, with their spellings brought together."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evoens.data.tables.cells import MISSING_TEXT, Cells, as_mask
from evoens.data.tables.names import fold, listing, tidy

_TRUE, _FALSE = ("true", "t", "yes", "y", "1", "1.0"), ("false", "f", "no", "n", "0", "0.0")
_SHORT_WORDS = {"y", "n", "yes", "no", "t", "f", "m", "ok"}


def to_booleans(cells: Cells) -> pd.arrays.BooleanArray:
    text = pc.ascii_lower(cells.filled())
    true, false = (as_mask(pc.is_in(text, pa.array(words))) for words in (_TRUE, _FALSE))
    missing = as_mask(text.is_null())
    cells.refuse(~(true | false | missing), "is neither true nor false. Correct the cell.")
    return pd.arrays.BooleanArray(true, missing)


def find_categories(cells: Cells, exact: bool, notes: list[str]) -> tuple[str, ...]:
    """The labels of a column, each in its commonest spelling unless `exact`."""
    counts: Counter[str] = Counter()
    frequencies = np.bincount(cells.coded[1] + 1)[1:].tolist()
    for text, count in zip(cells.distinct.values.to_pylist(), frequencies, strict=True):
        counts[tidy(text)] += count
    marks = {*cells.missing, *({"", "?"} if exact else MISSING_TEXT)}
    labels = [label for label in counts if label.lower() not in marks]
    # Beside EU or FR, NA is North America or Namibia; beside Mg, Na is sodium.
    for code, peer in (("NA", "[A-Z]{2}|EMEA|APAC"), ("Na", "[A-Z][a-z]")):
        peers = [label for label in labels if re.fullmatch(peer, label)]
        is_code = any(fold(label) not in _SHORT_WORDS for label in peers)
        if is_code and code in counts and code not in labels and "na" not in cells.missing:
            labels.append(code)
            notes.append(f"Column {cells.name!r}: {code!r} is read as a label, not as missing.")
    if absent := sorted(counts.keys() - {"", *labels}):
        notes.append(f"Column {cells.name!r}: {listing(absent)} is read as missing.")

    spellings = defaultdict(list)
    for label in sorted(labels, key=lambda label: (-counts[label], label)):
        spellings[label if exact else fold(label)].append(label)
    categories, merged, apart = [], [], []
    for key, group in spellings.items():
        # Case is all that tells the letters a and A, or the genotypes Aa and AA, apart.
        if len(group) > 1 and len(key) <= 2 and key != "no" and spellings.keys() - _SHORT_WORDS:
            categories += group
            apart += group
        else:
            categories.append(group[0])
            merged += group[1:]
    if merged:
        notes.append(f"Column {cells.name!r}: {listing(merged)} joined a commoner spelling.")
    if apart:
        notes.append(f"Column {cells.name!r}: {listing(apart)} are read as different labels.")
    return tuple(sorted(categories))


class Spellings:
    """Finds a known label under another spelling: in other letters, as a number, or as a truth."""

    def __init__(self, labels: Iterable[str], missing: Iterable[str] = ()) -> None:
        self._known, self._marks = set(labels), {*MISSING_TEXT, *missing}
        words = {fold(label) for label in self._known}
        self._as_truths = bool(words & set(_TRUE) and words & set(_FALSE))

    def __getitem__(self, text: str) -> str | None:
        """The known label, else None for a mark of a missing cell, else the text itself."""
        if text in self._known or (text := tidy(text)) in self._known:
            return text
        if text.lower() in self._marks:
            return None
        found = self._by_key.get(self._key(text), ())
        return found[0] if len(found) == 1 else text

    @cached_property
    def _by_key(self) -> dict[str | Decimal, list[str]]:
        labels = defaultdict(list)
        for label in self._known:
            labels[self._key(label)].append(label)
        return labels

    def _key(self, label: str) -> str | Decimal:
        if self._as_truths and fold(label) in _TRUE + _FALSE:
            return Decimal(fold(label) in _TRUE)
        # A spreadsheet saves the code 007 as 7, and pandas saves it as 7.0 beside a missing cell.
        return Decimal(label) if re.fullmatch(r"[-+]?\d+(\.\d*)?", label) else fold(label)


def to_categories(cells: Cells, categories: Sequence[str]) -> pd.Categorical[str]:
    """Cells in the spellings of `categories`. New labels are kept, and listed after those."""
    codes = {label: code for code, label in enumerate(categories)}
    (distinct, places), spellings = cells.coded, Spellings(categories, cells.missing)
    labels = (spellings[text] for text in distinct.values.to_pylist())
    lookup = [-1 if label is None else codes.setdefault(label, len(codes)) for label in labels]
    return pd.Categorical.from_codes(
        np.array([*lookup, -1], np.int32)[places],
        pd.Index(list(codes), dtype=str),
    )
