"""Latency for one row, batches against the same networks in PyTorch, start-up and compile time."""

import os
import subprocess
import sys
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import pandas as pd
import torch
from common import best_seconds, evolved, load_table, parser, show, split

from evoens.kernels.passes import LOWEST_EXPONENT
from evoens.stages.corrections.correction import Correction

TABLES = ["credit-g", "phoneme", "spambase", "california-housing", "letter", "splice"]
BATCH, CHUNK = 50_000, 2048  # PyTorch is quickest in chunks that stay in cache


def reader(inputs):
    columns, sources = torch.tensor(inputs.columns), torch.tensor(inputs.columns[inputs.cut_source])
    centre, slope = torch.tensor(inputs.cut_centre), torch.tensor(inputs.cut_slope)

    def read(X):
        ramps = X.index_select(1, sources).sub_(centre).mul_(slope).clamp_(-1, 1)
        return torch.cat([X.index_select(1, columns), ramps], 1)

    return read


def correction_in_torch(correction):
    """Distances come from one float32 product: less exact than evoens's, but PyTorch's quickest."""
    read, lens = reader(correction.lens.inputs), torch.tensor(correction.lens.matrix)
    centres, n_outputs = torch.tensor(correction.centres), len(correction.residuals)
    centres = torch.cat([-2 * centres, torch.ones_like(centres[:1])]), (centres**2).sum(0) + 1
    votes = torch.tensor(correction.votes.T)

    def run(X):
        points = torch.addmm(lens[-1], read(X), lens[:-1])
        points = torch.cat([points, (points**2).sum(1, keepdim=True)], 1)
        near = (torch.addmm(centres[1], part, centres[0]) for part in points.split(128))
        sums = torch.cat([far.reciprocal_().pow_(correction.power) @ votes for far in near])
        return sums[:, :n_outputs] / (sums[:, n_outputs:] + correction.floor)

    return run


def in_torch(network):
    """The same layers, with PyTorch's own fused GELU for our near-GELU."""
    if isinstance(network, Correction):
        return correction_in_torch(network)
    wiring, flat, layers = network.wiring, torch.tensor(network.dense_weights), []
    for n_in, n_out in zip(wiring.sizes, wiring.sizes[1:], strict=False):
        layer, flat = flat[: (n_in + 1) * n_out].view(n_in + 1, n_out), flat[(n_in + 1) * n_out :]
        layers.append((layer[-1], layer[:-1]))
    read = reader(network.inputs)

    def run(X):
        values = read(X)
        values = torch.cat([values, values * values], 1) if network.radial else values
        for bias, weights in layers[:-1]:
            values = torch.addmm(bias, values, weights)
            if network.radial:
                values = values.clamp_(min=LOWEST_EXPONENT).exp_()
            else:
                values = torch.nn.functional.gelu(values)
        return torch.addmm(layers[-1][0], values, layers[-1][1])

    return run


def measure(X, y, classify):
    X, X_test, y, _ = split(X, y, classify)
    model = evolved(classify).fit(X, y)
    one_frame, one_array = X_test.iloc[:1], X_test.to_numpy()[:1]
    batch = X_test.sample(BATCH, replace=True, random_state=0)
    encoded = torch.from_numpy(model._encode(batch))
    networks = [in_torch(network) for network in model.ensemble_.models]

    @torch.inference_mode()
    def with_torch():  # it gets the rows encoded; evoens encodes them inside its timing
        return [sum(network(chunk) for network in networks) for chunk in encoded.split(CHUNK)]

    def median_ms(row):
        return 1000 * np.median([best_seconds(lambda: model.predict(row), 1) for _ in range(100)])

    ours = best_seconds(lambda: model.predict(batch))
    return {
        "networks": len(networks),
        "array row ms": median_ms(one_array),
        "frame row ms": median_ms(one_frame),
        "batch rows/s": BATCH / ours,
        "speed-up over torch": best_seconds(with_torch) / ours,
    }


def python(*arguments, **environment):
    command = [sys.executable, *arguments]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)


def main():
    options = parser(__doc__).parse_args()
    rows = {name: measure(*load_table(options.data, f"suite/{name}")) for name in TABLES}
    show(pd.DataFrame(rows).T, "prediction_speed")
    print(f"evoens --help: {best_seconds(lambda: python('-m', 'evoens', '--help')):.2f} s")
    with TemporaryDirectory() as cache:
        start = perf_counter()
        python("-c", "import evoens.stages as r; r.load_kernels()", NUMBA_CACHE_DIR=cache)
        print(f"Compiling the kernels, with imports: {perf_counter() - start:.1f} s")


if __name__ == "__main__":
    main()
