"""Tables as people save them: read one to fit, stream one to predict, write CSV."""

from evoens.data.tables.names import find_column
from evoens.data.tables.options import ReadOptions
from evoens.data.tables.reading import Table, read_table, table_from_frame
from evoens.data.tables.schema import Column, Schema
from evoens.data.tables.streaming import Chunk, TableStream
from evoens.data.tables.writing import write_csv

__all__ = [
    "Chunk",
    "Column",
    "ReadOptions",
    "Schema",
    "Table",
    "TableStream",
    "find_column",
    "read_table",
    "table_from_frame",
    "write_csv",
]
