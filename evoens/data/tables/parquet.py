"""Parquet files, and the index that pandas saves in them."""

from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from evoens.data.tables.grid import BATCH_CELLS, Grid
from evoens.data.tables.options import ReadOptions


def read_parquet(path: Path, options: ReadOptions, known: Collection[str]) -> Grid:
    with pyarrow.parquet.ParquetFile(path) as file:
        schema, n_rows = file.schema_arrow, file.metadata.num_rows
    stored, levels = schema.names, (schema.pandas_metadata or {}).get("index_columns", [])
    order = sorted(range(len(stored)), key=lambda position: stored[position] in levels)
    # An evenly spaced index is only described, and the description outlives a filter of the rows.
    ranges = {
        str(level["name"]): steps
        for level in levels
        if isinstance(level, dict) and level["name"] not in (None, *stored)
        if len(steps := range(level["start"], level["stop"], level["step"])) == n_rows
    }
    names = [*(stored[position] for position in order), *ranges]

    def batches() -> Iterator[pa.Table]:
        start = 0
        with pyarrow.parquet.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
            for batch in file.iter_batches(max(1, BATCH_CELLS // max(1, len(names)))):
                table = pa.Table.from_batches([batch]).select(order)
                for name, steps in ranges.items():
                    rows = np.arange(start, start + len(batch))
                    table = table.append_column(name, pa.array(steps.start + steps.step * rows))
                yield table
                start += len(batch)

    index = [name for name in names if name in levels or name in ranges]
    return Grid(names, batches(), aside=dict.fromkeys(index, "saved index"))
