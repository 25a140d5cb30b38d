"""What a search state of format 1 or 2 lacks, worked out again from its training table."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from evoens.data.encoding import Encoder, label_counts
from evoens.data.frames import TypedTable, held_kind


def former_encoder(table: Any, names: tuple[str, ...]) -> Encoder:
    """The one that its networks read: all text is labels as written, and no column has logs."""
    frame, levels = pd.DataFrame(table).set_axis(range(len(names)), axis=1), {}
    for index, column in frame.items():
        if held_kind(column) in ("text", "category") or column.dtype.name.startswith("period"):
            ranked = list(counts := label_counts(column))
            least = 1 if len(ranked) <= 16 else 2 if len(ranked) <= 256 else 5
            kept = [label for label in ranked[:256] if counts[label] >= least]
            levels[index], frame[index] = ranked[1:] if len(ranked) <= 2 else kept, np.nan
    numbers = Encoder.fit(TypedTable(frame, names), True, [])
    logs = np.searchsorted(numbers.number_source, list(numbers.finest)) + 1
    used = {index: tuple(labels) for index, labels in levels.items() if labels}
    return replace(
        numbers,
        kinds=tuple("category" if at in levels else kind for at, kind in enumerate(numbers.kinds)),
        number_source=np.delete(numbers.number_source, logs),
        statistics=np.delete(numbers.statistics, logs, axis=1),
        marked=numbers.marked - np.searchsorted(logs, numbers.marked),
        levels=used,
        needed=tuple(sorted({*numbers.needed, *used})),
        finest={},
    )
