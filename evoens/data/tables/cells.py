"""One column of raw cells, and the marks that stand for a missing value."""

import datetime
import json
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

SPREADSHEET_ERRORS = {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
MISSING_TEXT = {"", "?", "na", "n/a", "nan", "null", "<na>", "\\n", *SPREADSHEET_ERRORS}
# Among numbers and dates these mean nothing either, but each is a fair category.
MISSING_VALUE = {"none", "nil", "missing", "unknown", "n.a.", "nat", ".", "-", "--", "\u2013"}
MISSING_VALUE |= {"\u2014", *MISSING_TEXT}


class AsWritten(pa.ExtensionType):
    """Text with a declared date format, or with a fault. Neither matters until it is read."""

    def __init__(self, date_pattern: str = "", fault: str = "") -> None:
        self.date_pattern, self.fault = date_pattern, fault
        super().__init__(pa.string(), "evoens.as_written")

    def __arrow_ext_serialize__(self) -> bytes:
        return json.dumps([self.date_pattern, self.fault]).encode()

    @classmethod
    def __arrow_ext_deserialize__(cls, storage_type: pa.DataType, saved: bytes) -> AsWritten:
        return cls(*json.loads(saved))


@dataclass(frozen=True)
class Cells:
    """A run of one column's cells: text, or values that the file format has already typed."""

    name: str
    values: pa.Array
    first_row: int = 1
    missing: Collection[str] = ()

    @property
    def is_text(self) -> bool:
        return self.values.type in (pa.string(), pa.large_string())

    @property
    def is_numeric(self) -> bool:
        return bool(pa.types.is_integer(self.values.type) or pa.types.is_floating(self.values.type))

    @property
    def date_pattern(self) -> str:
        return getattr(self.values.type, "date_pattern", "")

    def text(self) -> pa.Array:
        if fault := getattr(self.values.type, "fault", ""):
            raise ValueError(f"Column {self.name!r}: {fault}")
        if pa.types.is_duration(self.values.type):
            spans = self.values.to_pylist()
            return pa.array([None if s is None else clock_text(s) for s in spans], pa.string())
        try:
            return self.values.cast(pa.string())
        except pa.ArrowInvalid, pa.ArrowNotImplementedError:
            raise ValueError(
                f"Column {self.name!r} holds {self.values.type}, not single values. "
                "List it under the option ignore."
            ) from None

    @cached_property
    def coded(self) -> tuple[Cells, np.ndarray]:
        """The distinct texts, and each cell's place among them; -1 where it is null."""
        encoded = self.text().dictionary_encode()
        return replace(self, values=encoded.dictionary), encoded.indices.fill_null(-1).to_numpy()

    @property
    def distinct(self) -> Cells:
        return self.coded[0]

    def filled(self) -> pa.Array:
        """Trimmed text, null wherever a number or a date would count as missing."""
        text = pc.utf8_trim_whitespace(self.text())
        marks = pa.array([*MISSING_VALUE, *self.missing])
        return pc.if_else(pc.is_in(pc.ascii_lower(text), marks), None, text)

    def refuse(self, wrong: np.ndarray, problem: str) -> None:
        """Raise for the first cell that the mask marks, if there is one."""
        if wrong.any():
            row, others = int(wrong.argmax()), int(wrong.sum()) - 1
            more = f" (and {others} more like it)" if others else ""
            raise ValueError(
                f"Column {self.name!r}, data row {self.first_row + row}: "
                f"{str(self.values[row].as_py())[:60]!r}{more} {problem}"
            )


def clock_text(span: datetime.timedelta) -> str:
    """A duration as a spreadsheet shows it, such as 26:30:00."""
    hours, rest = divmod(abs(span), datetime.timedelta(hours=1))
    return f"{'-' * (span.days < 0)}{hours}:{(datetime.datetime.min + rest).time().isoformat()[3:]}"


def as_mask(flags: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return np.asarray(flags.fill_null(False))


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    return as_mask(pc.match_substring_regex(text, f"^(?:{pattern})$"))
