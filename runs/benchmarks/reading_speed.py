"""`read_table` against `pandas.read_csv` on clean, uncompressed files.

pandas runs with its defaults, and so leaves dates as text where `read_table` parses them.
"""

import gzip
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from evoens.data.tables import read_table
from runs.benchmarks.common import Parser, best_seconds, summarise, table_path, tabulate

TABLES = ["adult", "diamonds", "airline_satisfaction", "diabetes130", "nyc_flights", "bioresponse"]


def measure(name):
    with TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        n_bytes = path.write_bytes(gzip.decompress(table_path(name).read_bytes()))
        ours = best_seconds(lambda: read_table(path, target="target").X)
        theirs = best_seconds(pd.read_csv, path)
    return {"table": name, "MB": n_bytes / 1e6, "seconds": ours, "time over pandas": ours / theirs}


def main():
    summarise(tabulate("reading_speed", map(measure, Parser(__doc__, TABLES).parse_args().tables)))


if __name__ == "__main__":
    main()
