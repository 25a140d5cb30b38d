"""Zhang, Burer and Street's subset selection by semidefinite relaxation."""

import numpy as np

from evoens.diversity.formulas import double_fault, ratio
from evoens.diversity.measures import pair_up
from evoens.diversity.pool import Pool

N_ROUNDINGS = 1000


def overlap_costs(pool: Pool) -> np.ndarray:
    """Error rates on the diagonal; elsewhere the mean share of one's errors the other repeats."""
    both_wrong = double_fault(pair_up(pool))
    errors = both_wrong.diagonal()
    repeated = ratio(both_wrong, errors[:, None], 0)
    costs = (repeated + repeated.T) / 2
    np.fill_diagonal(costs, errors)
    return costs


def sdp_members(pool: Pool, size: int, generator: np.random.RandomState) -> np.ndarray:
    """Approximately minimise x @ costs @ x over 0/1 vectors x with `size` ones."""
    try:
        import cvxpy
    except ImportError as error:
        raise ImportError("Pruning by 'sdp' needs cvxpy: pip install 'evoens[sdp]'") from error

    costs = overlap_costs(pool)
    moments = cvxpy.Variable((len(pool) + 1, len(pool) + 1), PSD=True)  # relaxes [1, x][1, x]ᵀ
    first, second = moments[0, 1:], moments[1:, 1:]
    members, ones = np.arange(len(pool)), np.ones(len(pool))
    constraints = [
        moments[0, 0] == 1,
        second[members, members] == first,
        first @ ones == size,
        second @ ones == size * first,
        second >= 0,
    ]
    # Rounding needs no more accuracy than this.
    cvxpy.Problem(cvxpy.Minimize(cvxpy.vdot(costs, second)), constraints).solve("SCS", eps=1e-3)

    solution = np.asarray(moments.value)
    mean = solution[0, 1:]
    draws = generator.multivariate_normal(
        mean, solution[1:, 1:] - np.outer(mean, mean), N_ROUNDINGS, check_valid="ignore"
    )
    subsets = np.argsort(-np.vstack([mean, draws]), axis=1)[:, :size]
    return min(subsets, key=lambda subset: costs[np.ix_(subset, subset)].sum())
