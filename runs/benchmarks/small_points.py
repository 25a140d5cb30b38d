"""A 3,000-parameter point's files and batch speed, against the pick and default LightGBM.

Each predicts from the raw table, so LightGBM's time includes turning text into categories.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from evoens.storage.onnx_export import export_onnx
from runs.benchmarks.common import (
    Parser,
    best_seconds,
    evolved,
    installed,
    load_split,
    predictions,
    show,
    sized,
    summarise,
    tabulate,
)
from runs.benchmarks.peers import lightgbm


def file_sizes(point):
    writers = {"file": point.save}
    if installed("onnx"):
        writers["onnx"] = lambda path: export_onnx(point, path)
    with TemporaryDirectory() as folder:
        for kind, write in writers.items():
            write(path := Path(folder) / kind)
            yield kind, path.stat().st_size / 1000


def lightgbm_seconds(parts, batch):
    texts = dict.fromkeys(parts.X.select_dtypes(exclude="number"), "category")

    def plain(X):
        return X.astype(texts).set_axis(map(str, range(X.shape[1])), axis=1)

    model = lightgbm(parts.classify).fit(plain(parts.X), parts.y)
    return best_seconds(lambda: predictions(model, plain(batch), parts.classify))


def measure(name, options):
    parts = load_split(name)
    model = evolved(parts.classify).fit(parts.X, parts.y)
    small, pick = model.select(where=f"n_parameters <= {options.size}"), model.select()
    batch = parts.X_test.sample(sized(options.rows, 100), replace=True, random_state=0)
    row = {"table": name, "parameters": small.tradeoffs_["n_parameters"].iloc[0]}
    row |= {f"{kind} kB": size for kind, size in file_sizes(small)}
    row |= {f"pick's {kind} kB": size for kind, size in file_sizes(pick)}
    own, whole = (best_seconds(predictions, each, batch, parts.classify) for each in (small, pick))
    row |= {"rows per second": len(batch) / own, "speed over pick": whole / own}
    if installed("lightgbm"):
        row["speed over lightgbm"] = lightgbm_seconds(parts, batch) / own
    return row


def main():
    arguments = Parser(__doc__, "suite")
    arguments.add_argument("--size", type=int, default=3000)
    arguments.add_argument("--rows", type=int, default=50_000, help="in the batch")
    options = arguments.parse_args()
    table = tabulate("small_points", (measure(name, options) for name in options.tables))
    show(table.filter(like="kB").agg(["median", "max"]).T)
    summarise(table)


if __name__ == "__main__":
    main()
