"""Times pairwise diversity for 100 members in evoens and DESlib, on one thread.

Both start from predicted labels and end with each member's mean over its 99 peers.
"""

import numpy as np
from threadpoolctl import threadpool_limits

from evoens.diversity import diversity_by_member
from runs.benchmarks.common import Parser, best_seconds, installed, sized, summarise, tabulate

N_MEMBERS = 100
DESLIB_NAMES = {
    "q_statistic": "Q_statistic",
    "correlation_coefficient": "correlation_coefficient",
    "disagreement": "disagreement_measure",
    "double_fault": "double_fault",
}


def deslib_pairwise(labels: np.ndarray, y: np.ndarray, measure: str) -> np.ndarray:
    from deslib.util import diversity

    function = getattr(diversity, DESLIB_NAMES[measure])
    return diversity.compute_pairwise_diversity(y, labels.T, function) / (len(labels) - 1)


def deslib_batch(labels: np.ndarray, y: np.ndarray, measure: str) -> np.ndarray:
    """DESlib's vectorised measures at their best: each pair is computed once."""
    from deslib.util import diversity_batch

    function = getattr(diversity_batch, DESLIB_NAMES[measure])
    matrix = np.zeros((len(labels), len(labels)))
    for member in range(len(labels) - 1):
        matrix[member, member + 1 :] = function(y, labels[member], labels[member + 1 :])
    return (matrix + matrix.T).sum(axis=1) / (len(labels) - 1)


def timings(labels: np.ndarray, y: np.ndarray, measure: str, peers: tuple) -> dict:
    own = best_seconds(diversity_by_member, labels, y, measure)
    row = {"measure": measure, "evoens seconds": own}
    for peer in peers:
        np.testing.assert_allclose(
            peer(labels, y, measure), diversity_by_member(labels, y, measure)
        )
        row[f"speed over {peer.__name__}"] = best_seconds(peer, labels, y, measure) / own
    return row


def main() -> None:
    arguments = Parser(__doc__)
    arguments.add_argument("--rows", type=int, default=2000)
    n_rows, rng = arguments.parse_args().rows, np.random.default_rng(0)
    y = rng.integers(3, size=n_rows)
    guesses = rng.integers(3, size=(sized(N_MEMBERS, 5), n_rows))
    labels = np.where(rng.random(guesses.shape) < rng.random(n_rows), y, guesses)
    peers = (deslib_pairwise, deslib_batch) if installed("deslib") else ()
    with threadpool_limits(1):
        rows = (timings(labels, y, measure, peers) for measure in DESLIB_NAMES)
        summarise(tabulate("diversity_speed", rows, "measure"))


if __name__ == "__main__":
    main()
