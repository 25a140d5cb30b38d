"""Sparse Bayesian pruning: each weight has its own prior precision, chosen by the evidence."""

import numpy as np

from evoens.diversity.formulas import ratio
from evoens.diversity.pool import Pool
from evoens.pruning.greedy import class_margins
from evoens.pruning.propagation import GaussianLikelihood, Posterior, ProbitLikelihood

MIN_GAIN = 0.01  # in log evidence
MIN_ALPHA = 1e-6  # on separable rows the evidence would let the weights grow without end
MAX_PROBITS = 300_000
MAX_ROUNDS = 200
SWEEPS_PER_ROUND = 3


def ep_weights(pool: Pool, limit: int) -> np.ndarray:
    """Chen, Tiňo and Yao's pruning, whose truncated Gaussian prior forbids negative weights."""
    return _sparse_weights(pool, limit, positive=True)


def ard_weights(pool: Pool, limit: int) -> np.ndarray:
    """Automatic relevance determination, with the plain Gaussian prior."""
    return _sparse_weights(pool, limit, positive=False)


def _likelihood(pool: Pool) -> ProbitLikelihood | GaussianLikelihood:
    if not pool.n_classes:
        return GaussianLikelihood(pool.error_products, len(pool.y))
    # A probit sets each row's true class against each other class. Where that is too many,
    # each row gets a fixed sample of the other classes.
    n_rows, n_others = len(pool.y), pool.n_classes - 1
    n_rivals = np.clip(MAX_PROBITS // n_rows, 1, n_others)
    offsets = np.random.default_rng(0).integers(n_others, size=n_rows)
    steps = 1 + (offsets + np.arange(n_rivals)[:, None]) % n_others
    margins = class_margins(pool, (pool.y + steps) % pool.n_classes)
    counts = np.tile(pool.row_weights * n_rows, n_rivals)
    return ProbitLikelihood(margins.reshape(len(pool), -1), counts)


def _sparse_weights(pool: Pool, limit: int, positive: bool) -> np.ndarray:
    posterior = Posterior(_likelihood(pool), np.full(len(pool), np.inf), positive)
    visited = set()
    for _ in range(MAX_ROUNDS):
        gram, linear = posterior.likelihood.gaussian(np.arange(len(pool)))
        # The likelihood's sites cost a pass over the rows, so one fit serves several steps.
        n_steps = 1 + len(posterior.active) // 2
        changed = [_improve_prior(posterior, gram, linear, limit) for _ in range(n_steps)]
        # The evidence is approximate, so a borderline member can go in and out for ever.
        state = tuple(np.log(posterior.alpha).round(2))
        if not any(changed) or state in visited:
            break
        visited.add(state)
        posterior.propagate(SWEEPS_PER_ROUND)
    posterior.propagate()

    weights = np.zeros(len(pool))
    weights[posterior.active] = posterior.mean.clip(min=0) if positive else posterior.mean
    if weights.sum() <= 0:  # the evidence supports no member, so keep the least bad one
        return np.eye(len(pool))[pool.error_products.diagonal().argmin()]
    return weights / weights.sum()


def _improve_prior(posterior: Posterior, gram: np.ndarray, linear: np.ndarray, limit: int) -> bool:
    """Add, delete or re-estimate the one member that raises the evidence most, if any does."""
    active, alpha, cuts = posterior.active, posterior.alpha, posterior.cuts
    posterior.solve(gram[np.ix_(active, active)], linear[active])
    # Tipping's s and q: with the others integrated out, a weight's likelihood is exp(qw - sw²/2).
    cross, variance = gram[:, active], posterior.covariance.diagonal()
    sparsity = gram.diagonal() - np.sum(cross @ posterior.covariance * cross, axis=1)
    quality = linear - cross @ posterior.mean
    sparsity[active] = 1 / variance - alpha[active] - cuts.precision[active]
    quality[active] = posterior.mean / variance - cuts.shift[active]
    sparsity = sparsity.clip(min=1e-12 * gram.diagonal())
    if posterior.positive:
        quality = quality.clip(min=0)

    def log_evidence(precision: np.ndarray) -> np.ndarray:
        return (quality**2 / (precision + sparsity) - np.log1p(sparsity / precision)) / 2

    best = ratio(sparsity**2, quality**2 - sparsity, np.inf).clip(min=MIN_ALPHA)
    gain = log_evidence(best) - log_evidence(alpha)
    gain[np.isinf(best) & np.isfinite(alpha)] += MIN_GAIN  # no deletion is too small to make
    # Adding a copy of a member gains as much as widening that member's prior: prefer to widen.
    gain[np.isinf(alpha)] *= 0.9 if len(active) < limit else 0
    member = gain.argmax()
    if gain[member] < MIN_GAIN:
        return False
    alpha[member] = best[member]
    cuts.precision[member] = cuts.shift[member] = 0
    return True
