"""Train 64 one-layer MLPs with Adam: evoens against a jitted JAX scan and batched PyTorch.

All three do the same work in float32: biases, shuffled batches of each network's own, a smooth
activation, squared loss and Adam. evoens also builds its networks and learns a gain per input
inside the timing.
"""

from concurrent.futures import ThreadPoolExecutor
from os import cpu_count

import numpy as np

from evoens.inputs.dataset import Dataset, Fold
from evoens.members.networks.genes import Genes
from evoens.members.networks.training import train
from evoens.targets import of_codes
from runs.benchmarks.common import Parser, best_seconds, installed, sized, summarise, tabulate

N_NETWORKS, RATE = 64, 0.01
SHAPES = [(512, 8, 16, 40, 64), (4096, 20, 32, 10, 128), (16384, 64, 64, 2, 128)]


def starting_weights(n_inputs, n_units):
    rng = np.random.default_rng(0)
    shapes = [(n_inputs, n_units), (1, n_units), (n_units, 1), (1, 1)]
    return [rng.standard_normal((N_NETWORKS, *shape), np.float32) * 0.1 for shape in shapes]


def batches(n_rows, epochs, batch_size):
    """(steps, networks, batch): each network has its own order, made outside the timing."""
    rows = np.tile(np.arange(n_rows), (N_NETWORKS, epochs, 1))
    order = np.random.default_rng(0).permuted(rows, axis=2).reshape(N_NETWORKS, -1, batch_size)
    return np.ascontiguousarray(order.swapaxes(0, 1))


def with_evoens(X, y, n_units, epochs, batch_size):
    fold = Fold.whole(
        Dataset(X, y, of_codes(0), np.ones(len(y), np.float32), np.arange(X.shape[1]))
    )
    genes = Genes("mlp", (n_units,), epochs=epochs, batch_size=batch_size, learning_rate=RATE)

    def work():
        with ThreadPoolExecutor(cpu_count()) as pool:
            seeds = map(np.random.default_rng, range(N_NETWORKS))
            return list(pool.map(lambda rng: train(genes, fold, rng), seeds))

    return work, lambda networks: networks[0].outputs(X, fold.test)[0]


def with_jax(X, y, n_units, epochs, batch_size):
    import jax
    import jax.numpy as jnp

    def outputs(w, rows):
        return (jax.nn.hard_swish(rows @ w[0] + w[1]) @ w[2] + w[3])[..., 0]

    @jax.jit
    def run(weights, X, y, order):
        def step(state, rows):
            w, m, v, t = state
            g = jax.grad(lambda w: ((outputs(w, X[rows]) - y[rows]) ** 2).mean(axis=1).sum())(w)
            m = [0.9 * a + 0.1 * b for a, b in zip(m, g, strict=True)]
            v = [0.95 * a + 0.05 * b * b for a, b in zip(v, g, strict=True)]
            rate = RATE * jnp.sqrt(1 - 0.95**t) / (1 - 0.9**t)
            w = [a - rate * b / (jnp.sqrt(c) + 1e-8) for a, b, c in zip(w, m, v, strict=True)]
            return (w, m, v, t + 1), None

        zeros = [jnp.zeros_like(w) for w in weights]
        return jax.lax.scan(step, (weights, zeros, zeros, 1.0), order)[0][0]

    order = jnp.asarray(batches(len(X), epochs, batch_size))

    def work():
        return jax.block_until_ready(run(starting_weights(X.shape[1], n_units), X, y, order))

    return work, lambda weights: np.asarray(outputs(weights, X)[0])


def with_torch(X, y, n_units, epochs, batch_size):
    import torch

    X, y, order = map(torch.from_numpy, (X, y, batches(len(X), epochs, batch_size)))

    def outputs(w, rows):
        hidden = torch.baddbmm(w[1], rows.expand(N_NETWORKS, -1, -1), w[0])
        return torch.baddbmm(w[3], torch.nn.functional.hardswish(hidden), w[2])[..., 0]

    def work():
        w = [torch.tensor(a, requires_grad=True) for a in starting_weights(X.shape[1], n_units)]
        optimiser = torch.optim.Adam(w, RATE, (0.9, 0.95), fused=True)
        for rows in order:
            optimiser.zero_grad()
            ((outputs(w, X[rows]) - y[rows]) ** 2).mean(dim=1).sum().backward()
            optimiser.step()
        return w

    return work, lambda weights: outputs(weights, X)[0].detach().numpy()


def measure(shape, peers):
    n_rows, n_inputs, *settings = shape
    X = np.random.default_rng(0).standard_normal((n_rows, n_inputs), np.float32)
    y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] / 2
    row = {"shape": " x ".join(map(str, shape[:3]))}
    for name, prepare in {"evoens": with_evoens, **peers}.items():
        work, predict = prepare(X, y, *settings)
        row[f"{name} ms"] = 1000 * best_seconds(work, repeats=7)
        row[f"{name} mse"] = float(np.mean((predict(work()) - y) ** 2))
    return row | {f"speed over {peer}": row[f"{peer} ms"] / row["evoens ms"] for peer in peers}


def main():
    Parser(__doc__).parse_args()
    peers = {
        name: own for name, own in [("jax", with_jax), ("torch", with_torch)] if installed(name)
    }
    rows = (measure(shape, peers) for shape in sized(SHAPES, [(128, 4, 8, 10, 32)]))
    summarise(tabulate("training_speed", rows, "shape"))


if __name__ == "__main__":
    main()
