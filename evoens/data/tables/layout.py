"""Finding the header and the first data row among a file's first rows."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from evoens.data.tables.cells import MISSING_VALUE
from evoens.data.tables.names import fold, listing
from evoens.data.tables.options import ReadOptions

SAMPLE_ROWS, _CELLS_TO_JUDGE = 200, 10_000
Row = Sequence[str]
_VALUE = re.compile(r"[-+\u2212($€£]*[.,]?\d[-+\d.,:/'\seEtTzZ%)$€£]*|(?i:true|false|-?inf)")


@dataclass(frozen=True)
class Layout:
    header: Row | None
    width: int
    first_data_row: int
    titles: list[str]


def usual_width(rows: Sequence[Row]) -> int:
    """The row length that accounts for the most cells; a tie goes to the later rows."""
    counts = Counter(len(row) for row in reversed(rows))
    return max(counts, key=lambda width: counts[width] * min(width, 3))


def is_word(cell: str) -> bool:
    return cell.lower() not in MISSING_VALUE and not _VALUE.fullmatch(cell)


def find_layout(sample: Sequence[Row], options: ReadOptions, known: Collection[str]) -> Layout:
    """`known` holds names that the header is expected to have, if there is a header."""
    rows = {
        index: ["?" if cell.strip().lower() in options.missing else cell.strip() for cell in row]
        for index, row in enumerate(sample)
        if index >= (options.skip_rows or 0) and "".join(row).strip()
    }
    if not rows:
        raise ValueError("The file holds no table: it is empty.")
    width = usual_width(list(rows.values()))
    start, has_header = _find_start(rows, width, {fold(name) for name in known})
    if options.skip_rows is not None and start != min(rows):
        start, has_header = min(rows), any(map(is_word, rows[min(rows)]))
    if options.header is not None:
        has_header = options.header
    if has_header is None:
        raise ValueError(
            f"Row {start + 1} ({listing(rows[start], 4)}) could be a header, or a record with "
            "text among its numbers. Set the option header to true or false."
        )

    # A header of the wrong length must not pass for a title.
    above = rows.get(start - 1, [])
    is_comment = "".join(above).startswith("#")
    if not has_header and sum(map(bool, above)) > 1 and not is_comment:
        _refuse_width(above, start - 1, width)
    if any(rows[start][width:]) or (has_header and _lacks_names(rows, start, width)):
        _refuse_width(rows[start], start, width)
    titles = [" ".join(filter(None, row)) for index, row in rows.items() if index < start]
    header = [*sample[start], *[""] * width][:width] if has_header else None
    return Layout(header, width, start + has_header, titles)


def _lacks_names(rows: dict[int, list[str]], start: int, width: int) -> bool:
    return any(any(row[len(rows[start]) : width]) for index, row in rows.items() if index > start)


def _refuse_width(row: Row, index: int, width: int) -> None:
    raise ValueError(
        f"Row {index + 1} ({listing(row, 4)}) has {len(row)} cells, but the rows below it have "
        f"{width}. Give each column one name and quote cells that hold the separator, "
        "or set the option separator or skip_rows."
    )


def _find_start(rows: dict[int, list[str]], width: int, known: set[str]) -> tuple[int, bool | None]:
    """The table's first row, and whether that row names the columns (None if unclear)."""
    body = [row for row in rows.values() if len(row) == width]
    columns = [[cell for cell in column if cell] for column in zip(*body, strict=True)]
    used = [position for position, column in enumerate(columns) if column]
    # Titles are at the top, so the lower rows tell best which columns hold values.
    n_lower = max(_CELLS_TO_JUDGE // width, 10)
    typed = [
        position
        for position in used
        if (lower := columns[position][len(columns[position]) // 2 :][-n_lower:])
        and 2 * sum(bool(_VALUE.fullmatch(cell)) for cell in lower) > sum(map(is_word, lower))
    ]

    unclear, lone_values = set(), []
    candidates: dict[int, tuple[int, int, bool]] = {}
    for index, row in rows.items():
        filled = [cell for cell in row if cell]
        fits = len(row) == width or (len(row) > max(used) and not any(row[width:]))
        words = sum(map(is_word, filled))
        # An unnamed index leaves a two-column header half empty.
        is_sparse = 2 * (len(filled) + (not row[0])) <= len(used)
        is_record = len(typed) > 1 and any(_VALUE.fullmatch(cell) for cell in filled[2:])
        if not fits or (is_sparse and words and not is_record):
            continue
        if is_sparse and len(filled) == 1 and not candidates:
            lone_values.append(index)  # above a header, a date or a year is a title
            continue
        hits = len(known.intersection(map(fold, filled)))
        if typed:
            names_columns = any(is_word(row[position]) for position in typed)
        else:
            repeats = sum(columns[position].count(row[position]) > 1 for position in used)
            names_columns = not (candidates or lone_values) and 2 * repeats < len(used)
        is_numbered = len(filled) > 2 and filled[:-1] == list(map(str, range(len(filled) - 1)))
        is_numbered &= is_word(filled[-1]) or filled[-1] == str(len(filled) - 1)
        is_named = hits > 0 and (words > 0 or hits == len(known))
        is_numbered &= not candidates
        if names_columns or is_named or is_numbered:
            values = sum(bool(_VALUE.fullmatch(row[position])) for position in typed)
            if 0 < len(typed) <= 2 * values and not (is_named or is_numbered):
                unclear.add(index)
            candidates[index] = (hits, words, index - 1 not in rows)
        elif candidates:
            break
        else:
            return min([*lone_values, index]), False
    if not candidates:
        return (lone_values[0], False) if lone_values else (min(rows), True)
    start = max(candidates, key=candidates.__getitem__)
    return start, None if start in unclear else True
