"""Chooses what each column of the training table is encoded as. It never sees the target."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from evoens.data.frames import TypedTable, held_kind
from evoens.data.tables.labels import Spellings
from evoens.data.tables.wording import first_numbers, holds_measures, is_free_text, shapes_of
from evoens.inputs.block import Block, Cells
from evoens.inputs.encoder import Encoder
from evoens.inputs.formulas import Formulas
from evoens.inputs.labels import Label, Labels, label_counts
from evoens.inputs.numbers import (
    Number,
    Numbers,
    infinity_error,
    numbers_for,
    read_numbers,
    statistics_of,
)
from evoens.inputs.texts import Texts, Vocabulary
from evoens.kernels.scaling import SCALED, write_numbers
from evoens.limits import FEW_LABELS, LEAST_ROWS

MOST_HOT, MOST_HOT_ALONE = 24, 256  # one-hot inputs for a column of many labels; without look-ups
_MOST_RAW_COLUMNS, _MOST_DATES = 160, 4
_TOO_RARE = (
    f" A model stores no label that fewer than {LEAST_ROWS} training rows have, unless it is "
    "fitted with keep_rows=True (--keep-rows)."
)


def fit_encoder(table: TypedTable, least_rows: int, deriving: bool, notes: list[str]) -> Encoder:
    """With `deriving` it also has hidden columns, of codes and raw values, to derive others from.

    `notes` gains a sentence on each column that loses most of what it holds.
    """
    cells = Cells.of(table)
    numbers: list[Number] = []
    others: list[Block] = []
    kinds, origin = {}, None
    raw = deriving and len(table.names) <= _MOST_RAW_COLUMNS
    for index, name in enumerate(table.names):
        if (kind := held_kind(cells[index]).replace("boolean", "number")) == "category":
            blocks, kind = _for_labels(table, cells, index, least_rows, deriving, notes)
            others += blocks
        if kind != "category":
            if np.isinf(values := read_numbers(cells, index, kind)).any():
                raise infinity_error(name)
            if kind == "date" and origin is None:  # one for all, so that their differences hold
                origin = statistics_of(values)[0]
            kinds[index] = kind
            numbers += numbers_for(index, values, kind, (origin or 0.0) if raw else None)
    special = {index: kind for index, kind in kinds.items() if kind != "number"}
    numbers.sort(key=lambda number: number[2])  # what members read lies together
    scaled = [Numbers.of(numbers, special)] if numbers else []
    encoder = Encoder(table.names, (*scaled, *others), table.writing)
    days = [at for at, number in enumerate(numbers) if number[1] == "days"][:_MOST_DATES]
    if spans := [("-", later, earlier) for earlier, later in combinations(days, 2)]:
        dates = Encoder(table.names, tuple(scaled), table.writing).transform(table.values)
        encoder = encoder.plus([Formulas.fit(spans, dates)])
    return encoder


def _for_labels(
    table: TypedTable, cells: Cells, index: int, least_rows: int, deriving: bool, notes: list[str]
) -> tuple[list[Block], str]:
    """Its blocks, and "measure" if it is to be read as numbers too, else "category"."""
    codes, texts = cells.texts(index)
    counts = label_counts(codes, texts)
    labels, lost = _kept(counts, least_rows)
    measures = holds_measures(texts)
    if measures and lost > 0.05:
        shapes = label_counts(codes, shapes_of(texts))
        block = _labels(index, shapes, _kept(shapes, least_rows)[0], False)
        return [replace(block, by_shape=True)] * (block.width > 0), "measure"
    block = _labels(index, counts, labels, deriving)
    if measures:
        values = first_numbers(labels, table.writing.decimal)
        amounts = np.zeros((len(labels), 1), np.float32)
        mode = np.array([SCALED], np.uint8)
        statistics = np.array(
            [statistics_of(values.repeat([counts[each] for each in labels]))]
        ).T.copy()
        write_numbers(amounts, 0, values[None].copy(), np.zeros(1, np.int64), mode, statistics)
        block = replace(block, amounts=amounts[:, 0])
    known = Spellings(filter(None, counts))
    code = {label: at for at, label in enumerate(labels)}
    others = {text: code.get(known[text]) for text in table.spellings.get(index, ())}
    block = replace(block, aliases={text: at for text, at in others.items() if at is not None})
    blocks: list[Block] = [block] * (block.width > 0 and any(labels))
    wordy = len(counts) > FEW_LABELS and len(counts) > len(codes) / 50 and is_free_text(texts)
    if wordy and (vocabulary := Vocabulary.fit(cells, index, least_rows)):
        blocks.append(Texts.topics(vocabulary, cells))
    elif lost > 0.5:
        unused = f"Column {table.names[index]!r} is unused in {lost:.0%} of its rows"
        notes.append(f"{unused}, whose labels are too rare." + _TOO_RARE * deriving)
    elif not deriving and len(labels) > MOST_HOT_ALONE:
        notes.append(
            f"Only the {MOST_HOT_ALONE} commonest labels of {table.names[index]!r} are used."
        )
    return blocks, "category"


def _kept(counts: dict[Label, int], least_rows: int) -> tuple[tuple[Label, ...], float]:
    """The labels that may be stored, and the share of filled rows that have another."""
    least = 1 if len(counts.keys() - {None}) <= FEW_LABELS else least_rows
    kept = tuple(label for label, count in counts.items() if count >= least)
    n_filled = sum(counts.values()) - counts.get(None, 0)
    return kept, 1 - sum(
        counts[label] for label in kept if label is not None
    ) / n_filled if n_filled else 0.0


def _labels(
    index: int, counts: dict[Label, int], labels: tuple[Label, ...], deriving: bool
) -> Labels:
    has_rare = len(labels) < len(counts)
    if not has_rare and len(labels) <= 2:  # one input tells two categories apart
        hot = range(1, len(labels))
    elif not has_rare and len(labels) <= FEW_LABELS + 1:
        hot = range(len(labels))
    else:
        common = sum(counts[label] > 1 for label in labels)
        hot = range(min(common, MOST_HOT if deriving else MOST_HOT_ALONE))
    return Labels(index, labels, tuple(hot), coded=deriving and len(labels) > 1, has_rare=has_rare)
