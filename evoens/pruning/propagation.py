"""A Gaussian posterior over member weights, by expectation propagation (EP).

Each factor that is not Gaussian, a row's probit or a weight's cut at zero, is stood in for by a
Gaussian site exp(shift * t - precision * t² / 2) in its own scalar t.
"""

import numpy as np
from scipy.special import erfcx

DAMPING = 0.7  # all sites move at once, which overshoots at full steps
TOLERANCE = 1e-3  # in posterior standard deviations
MAX_SWEEPS = 100
SUM_PRECISION = 100.0  # per row: holds the sum of regression weights within about 1% of one


class Sites:
    """Stand-ins for factors P(t + e > 0), e ~ N(0, noise): probits at noise 1, cuts at 0."""

    def __init__(self, n_sites: int, noise: float) -> None:
        self.precision = np.zeros(n_sites)
        self.shift = np.zeros(n_sites)
        self.noise = noise

    def match(
        self,
        which: np.ndarray | slice,
        mean: np.ndarray,
        variance: np.ndarray,
        removed: np.ndarray | float = 1.0,
        step: float = DAMPING,
    ) -> None:
        """Take each site out of its marginal, and refit it to the true factor's two moments."""
        precision, shift = self.precision[which], self.shift[which]
        remainder = np.maximum(1 - removed * precision * variance, 1e-9)
        mean, variance = (mean - removed * shift * variance) / remainder, variance / remainder
        scale = np.sqrt(variance + self.noise)
        z = mean / scale
        hazard = np.sqrt(2 / np.pi) / erfcx(-z / np.sqrt(2))  # φ(z) / Φ(z), safe in both tails
        curvature = np.clip(hazard * (hazard + z), 0, 1 - 1e-6) / scale**2
        shrinkage = 1 - variance * curvature
        self.precision[which] += step * (curvature / shrinkage - precision)
        self.shift[which] += step * ((hazard / scale + mean * curvature) / shrinkage - shift)


class ProbitLikelihood:
    """Π Φ(w @ margins[:, n]) ** counts[n], for margins of shape (members, rows)."""

    def __init__(self, margins: np.ndarray, counts: np.ndarray) -> None:
        self.margins, self.counts = margins.astype(float), counts
        self.sites = Sites(len(counts), noise=1)
        self.sites.match(slice(None), np.zeros(len(counts)), np.zeros(len(counts)), step=1)

    def gaussian(self, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """G and b of the stand-in exp(b @ w - w @ G @ w / 2) over these members' weights."""
        margins = self.margins[members]
        linear = margins @ (self.counts * self.sites.shift)
        margins *= np.sqrt(self.counts * self.sites.precision)
        return margins @ margins.T, linear

    def update(self, members: np.ndarray, mean: np.ndarray, covariance: np.ndarray) -> None:
        margins = self.margins[members]
        variance = np.einsum("mr,mr->r", covariance @ margins, margins).clip(min=0)
        self.sites.match(slice(None), mean @ margins, variance, np.minimum(self.counts, 1))


class GaussianLikelihood:
    """Gaussian noise of unknown size around a weighted mean of regression members.

    The weights are held to a sum of one, so the result does not depend on the target's origin.
    """

    def __init__(self, error_products: np.ndarray, n_rows: int) -> None:
        self.products, self.n_rows = error_products, n_rows
        self.floor = 1e-8 * (float(np.median(error_products.diagonal())) or error_products.max())
        self.floor = self.floor or 1.0
        self.noise = max(error_products.diagonal().min(), self.floor)

    def gaussian(self, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        fit = self.products[np.ix_(members, members)] / self.noise
        pull = np.full(len(members), self.n_rows * SUM_PRECISION)
        return self.n_rows * fit + pull, pull

    def update(self, members: np.ndarray, mean: np.ndarray, covariance: np.ndarray) -> None:
        """Re-estimate the noise as the squared error expected under the posterior."""
        moments = (covariance + np.outer(mean, mean)) / mean.sum() ** 2
        self.noise = max(np.sum(self.products[np.ix_(members, members)] * moments), self.floor)


class Posterior:
    """Weights with priors N(0, 1 / alpha), cut at zero if `positive`; alpha = inf drops one."""

    def __init__(
        self, likelihood: ProbitLikelihood | GaussianLikelihood, alpha: np.ndarray, positive: bool
    ) -> None:
        self.likelihood, self.alpha, self.positive = likelihood, alpha, positive
        self.cuts = Sites(len(alpha), noise=0)
        self.mean, self.covariance = np.zeros(0), np.zeros((0, 0))  # over the active members

    @property
    def active(self) -> np.ndarray:
        return np.flatnonzero(np.isfinite(self.alpha))

    def solve(self, gram: np.ndarray, linear: np.ndarray) -> None:
        """Fit the prior's sites to a Gaussian likelihood over the active members."""
        active, previous = self.active, np.array(np.inf)
        for _ in range(MAX_SWEEPS):
            prior = self.alpha[active] + self.cuts.precision[active]
            self.covariance = np.linalg.inv(gram + np.diag(prior))
            self.mean = self.covariance @ (linear + self.cuts.shift[active])
            if not self.positive or self._is_near(previous):
                return
            previous = self.mean
            self.cuts.match(active, self.mean, self.covariance.diagonal())

    def propagate(self, max_sweeps: int = MAX_SWEEPS) -> None:
        """Refit all sites until the mean stops moving."""
        active, previous = self.active, np.array(np.inf)
        for _ in range(max_sweeps):
            self.solve(*self.likelihood.gaussian(active))
            if self._is_near(previous):
                return
            previous = self.mean
            self.likelihood.update(active, self.mean, self.covariance)

    def _is_near(self, mean: np.ndarray) -> bool:
        return bool(np.all((self.mean - mean) ** 2 <= TOLERANCE**2 * self.covariance.diagonal()))
