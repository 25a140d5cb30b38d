"""Reduce-error pruning: forward selection without replacement, and back-fitting."""

import numpy as np

from evoens.diversity.pool import Pool

TIE = 1e-5  # a lead this small, in units of the mean member's vote, is float32 rounding
MAX_SWEEPS = 100


def class_margins(pool: Pool, rivals: np.ndarray) -> np.ndarray:
    """Each member's lead for the true class over `rivals` (r, rows), as (members, r, rows)."""
    rows = np.arange(len(pool.y))
    margins = np.empty((len(pool), *rivals.shape), dtype=np.float32)
    for margin, outputs in zip(margins, pool.outputs, strict=True):
        margin[:] = outputs[rows, pool.y] - outputs[rows, rivals]
    return margins


class _Search:
    """Finds the best member to add: by error rate, then by squared error."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self.votes = pool.member_weights * len(pool)
        if pool.n_classes:
            rivals = (pool.y + np.arange(1, pool.n_classes)[:, None]) % pool.n_classes
            self.margins = class_margins(pool, rivals)
            self.margins *= self.votes[:, None, None]

    def best_addition(self, kept: list[int], incumbent: int | None = None) -> int:
        """The best member outside `kept`; an incumbent stays unless it is beaten."""
        candidates = np.setdiff1d(np.arange(len(self.pool)), kept)
        if self.pool.n_classes:
            rates = self._error_rates(kept, candidates)
            candidates = candidates[rates <= rates.min() + 1e-12]
        products = self.pool.error_products * np.outer(self.votes, self.votes)
        sums = products[np.ix_(kept, kept)].sum() + 2 * products[kept].sum(0) + products.diagonal()
        errors = (sums / (self.votes[kept].sum() + self.votes) ** 2)[candidates]
        best = candidates[errors <= errors.min() + 1e-12 * abs(errors.min())].tolist()
        return incumbent if incumbent is not None and incumbent in best else best[0]

    def _error_rates(self, kept: list[int], candidates: np.ndarray) -> np.ndarray:
        """Error rates up to a constant; a tie for first place is half an error."""
        total = np.zeros_like(self.margins[0])
        for member in kept:
            total += self.margins[member]
        # One more vote can turn only the close rows, which soon are few.
        close = np.flatnonzero(np.abs(total.min(axis=0)) <= self.votes[candidates].max() + 2 * TIE)
        total, weights = total.take(close, axis=1), self.pool.row_weights[close]
        leads = ((total + self.margins[c].take(close, axis=1)).min(axis=0) for c in candidates)
        return np.array([weights @ (lead < -TIE) + weights @ (lead <= TIE) for lead in leads]) / 2


def greedy_members(pool: Pool, size: int) -> np.ndarray:
    """Add, one at a time, the member that leaves the lowest ensemble error."""
    search = _Search(pool)
    kept: list[int] = []
    for _ in range(size):
        kept.append(search.best_addition(kept))
    return np.array(kept)


def backfitted_members(pool: Pool, size: int) -> np.ndarray:
    """After each greedy addition, swap earlier members for better ones until none changes."""
    search = _Search(pool)
    kept: list[int] = []
    for _ in range(size):
        kept.append(search.best_addition(kept))
        settled = 1  # how many of the latest choices are known to be best for the others
        for _ in range(MAX_SWEEPS * len(kept)):
            if settled == len(kept):
                break
            oldest = kept.pop(0)
            kept.append(search.best_addition(kept, incumbent=oldest))
            settled = settled + 1 if kept[-1] == oldest else 1
    return np.array(kept)
