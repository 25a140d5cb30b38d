"""Times pairwise diversity for 100 members in evoens and DESlib, on one thread.

Both start from predicted labels and end with each member's mean over its 99 peers.
"""

import argparse
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from deslib.util import diversity, diversity_batch
from threadpoolctl import threadpool_limits

from evoens.diversity import diversity_by_member

N_MEMBERS = 100
DESLIB_NAMES = {
    "q_statistic": "Q_statistic",
    "correlation_coefficient": "correlation_coefficient",
    "disagreement": "disagreement_measure",
    "double_fault": "double_fault",
}


def deslib_pairwise(labels: np.ndarray, y: np.ndarray, measure: str) -> np.ndarray:
    function = getattr(diversity, DESLIB_NAMES[measure])
    return diversity.compute_pairwise_diversity(y, labels.T, function) / (N_MEMBERS - 1)


def deslib_batch(labels: np.ndarray, y: np.ndarray, measure: str) -> np.ndarray:
    """DESlib's vectorised measures at their best: each pair is computed once."""
    function = getattr(diversity_batch, DESLIB_NAMES[measure])
    matrix = np.zeros((N_MEMBERS, N_MEMBERS))
    for member in range(N_MEMBERS - 1):
        matrix[member, member + 1 :] = function(y, labels[member], labels[member + 1 :])
    return (matrix + matrix.T).sum(axis=1) / (N_MEMBERS - 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    rng = np.random.default_rng(0)
    y = rng.integers(3, size=options.rows)
    guesses = rng.integers(3, size=(N_MEMBERS, options.rows))
    labels = np.where(rng.random(guesses.shape) < rng.random(options.rows), y, guesses)
    records = []
    for measure in DESLIB_NAMES:
        expected, seconds = diversity_by_member(labels, y, measure), {}
        for function in (diversity_by_member, deslib_pairwise, deslib_batch):
            call = partial(function, labels, y, measure)
            np.testing.assert_allclose(call(), expected)
            seconds[function.__name__] = min(timeit.repeat(call, number=1, repeat=options.repeats))
        own = seconds.pop("diversity_by_member")
        speedups = {f"speedup_over_{name}": peer / own for name, peer in seconds.items()}
        records.append({"measure": measure, "evoens": own, **seconds, **speedups})

    table = pd.DataFrame(records)
    out = Path(__file__).parent / "out"
    out.mkdir(exist_ok=True)
    table.to_csv(out / "diversity_speed.csv", index=False)
    print(f"Seconds, best of {options.repeats}, {N_MEMBERS} members, {options.rows} rows")
    print(table.to_string(index=False, float_format="{:.4g}".format))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
