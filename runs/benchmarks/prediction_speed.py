"""Latency for one row, batches against the same networks in PyTorch, start-up and compile time."""

import os
import subprocess
import sys
from tempfile import TemporaryDirectory

from runs.benchmarks.common import (
    Parser,
    best_seconds,
    evolved,
    installed,
    load_split,
    one_row_ms,
    sized,
    summarise,
    tabulate,
    timed,
)

TABLES = ["credit-g", "phoneme", "spambase", "california-housing", "letter", "splice"]


def measure(name):
    parts = load_split(name)
    model = evolved(parts.classify).fit(parts.X, parts.y)
    batch = parts.X_test.sample(sized(50_000, 100), replace=True, random_state=0)
    ours = best_seconds(model.predict, batch)
    row = {
        "table": name,
        "networks": len(model.ensemble_.models),
        "array row ms": one_row_ms(model.predict, parts.X_test.to_numpy()[:1]),
        "frame row ms": one_row_ms(model.predict, parts.X_test[:1]),
        "batch rows/s": len(batch) / ours,
    }
    if installed("torch"):
        from runs.benchmarks.in_torch import batch_predictor

        row["speed over torch"] = best_seconds(batch_predictor(model, batch)) / ours
    return row


def python(*arguments, **environment):
    command = [sys.executable, *arguments]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)


def main():
    options = Parser(__doc__, TABLES).parse_args()
    summarise(tabulate("prediction_speed", map(measure, options.tables)))
    if not options.quick:
        print(f"evoens --help: {best_seconds(python, '-m', 'evoens', '--help'):.2f} s")
        with TemporaryDirectory() as cache:
            compiling = "from evoens.stages import load_kernels; load_kernels()"
            seconds = timed(python, "-c", compiling, NUMBA_CACHE_DIR=cache)[1]
        print(f"Compiling the kernels, with imports: {seconds:.1f} s")


if __name__ == "__main__":
    main()
