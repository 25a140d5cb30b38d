"""The measures themselves, as functions of how often members are right and wrong together."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

# Shares are differences of sums, so a true zero can come out as rounding error.
ROUNDING = 1e-12


def ratio(top: np.ndarray, bottom: np.ndarray, undefined: np.ndarray | float) -> np.ndarray:
    """top / bottom, and `undefined` where bottom is zero."""
    return np.where(bottom > 0, top / np.where(bottom > 0, bottom, 1), undefined)


def _snap(share: np.ndarray) -> np.ndarray:
    return np.where(share < ROUNDING, 0.0, share)


@dataclass(frozen=True)
class Pairs:
    """The members picked by `left`, each paired with every member."""

    wrong: np.ndarray  # (members, rows) bool
    labels: np.ndarray  # (members, rows) class codes
    row_weights: np.ndarray
    left: slice = field(default_factory=lambda: slice(None))

    def overlap(self, marked: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Shares of the rows marked by both members, by the left one and by the right one."""
        if np.ptp(self.row_weights) == 0 and len(self.row_weights) <= 2**24:
            # Plain counts are exact in float32, and twice as fast.
            scaled, unit = marked.astype(np.float32), self.row_weights[:1]
        else:
            scaled, unit = marked * np.sqrt(self.row_weights), np.ones(1)
        shares = np.vecdot(scaled, scaled) * unit
        return scaled[self.left] @ scaled.T * unit, shares[self.left, None], shares[None, :]

    @cached_property
    def table(self) -> tuple[np.ndarray, ...]:
        """Shares a, b, c, d: both right, only the left right, only the left wrong, both wrong."""
        both, left, right = self.overlap(self.wrong)
        return tuple(map(_snap, (1 - left - right + both, right - both, left - both, both)))


def q_statistic(pairs: Pairs) -> np.ndarray:
    a, b, c, d = pairs.table
    return ratio(a * d - b * c, a * d + b * c, b + c == 0)


def correlation_coefficient(pairs: Pairs) -> np.ndarray:
    a, b, c, d = pairs.table
    return ratio(a * d - b * c, np.sqrt((a + b) * (c + d) * (a + c) * (b + d)), b + c == 0)


def disagreement(pairs: Pairs) -> np.ndarray:
    _, b, c, _ = pairs.table
    return b + c


def double_fault(pairs: Pairs) -> np.ndarray:
    return pairs.table[3]


def pairwise_failure_crediting(pairs: Pairs) -> np.ndarray:
    _, b, c, d = pairs.table
    return ratio(b + c, b + c + 2 * d, 0)


def kappa(pairs: Pairs) -> np.ndarray:
    """Cohen's kappa between predicted labels, so two different mistakes do not agree."""
    overlaps = [pairs.overlap(pairs.labels == code) for code in range(pairs.labels.max() + 1)]
    observed = np.sum([both for both, _, _ in overlaps], axis=0)
    chance = np.sum([left * right for _, left, right in overlaps], axis=0)
    return ratio(observed - chance, _snap(1 - chance), 1)


@dataclass(frozen=True)
class Failures:
    """For each row, how many of the members fail on it."""

    count: np.ndarray
    n_members: int
    row_weights: np.ndarray

    def mean(self, per_row: np.ndarray) -> np.ndarray:
        return self.row_weights @ per_row

    @property
    def successes(self) -> np.ndarray:
        return self.n_members - self.count


def entropy(failures: Failures) -> np.ndarray:
    minority = np.minimum(failures.count, failures.successes)
    return failures.mean(minority) / (failures.n_members // 2)


def kohavi_wolpert(failures: Failures) -> np.ndarray:
    return failures.mean(failures.count * failures.successes) / failures.n_members**2


def interrater_agreement(failures: Failures) -> np.ndarray:
    chance = failures.mean(failures.count) * failures.mean(failures.successes)
    scale = failures.n_members / (failures.n_members - 1)
    return 1 - scale * ratio(failures.mean(failures.count * failures.successes), chance, 0)


def difficulty(failures: Failures) -> np.ndarray:
    share = failures.count / failures.n_members
    return failures.mean(np.square(share - failures.mean(share)))


def generalized_diversity(failures: Failures) -> np.ndarray:
    count = failures.count
    twice = failures.mean(count * (count - 1)) / (failures.n_members - 1)
    return 1 - ratio(twice, failures.mean(count), 1)


def coincident_failure(failures: Failures) -> np.ndarray:
    failed = failures.count > 0
    spared = failures.mean(failed * failures.successes) / (failures.n_members - 1)
    return ratio(spared, failures.mean(failed), 0)


def _by_name(*formulas: Callable) -> dict[str, Callable[..., np.ndarray]]:
    return {formula.__name__: formula for formula in formulas}


PAIRWISE = _by_name(
    q_statistic,
    kappa,
    correlation_coefficient,
    disagreement,
    double_fault,
    pairwise_failure_crediting,
)
SETWISE = _by_name(
    entropy,
    kohavi_wolpert,
    interrater_agreement,
    difficulty,
    generalized_diversity,
    coincident_failure,
)
# These fall as diversity rises.
SIMILARITIES = _by_name(
    q_statistic, kappa, correlation_coefficient, double_fault, interrater_agreement, difficulty
)
