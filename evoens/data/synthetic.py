"""Small seeded problems with one or two inputs, whose fitted boundaries can be drawn."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

Problem = tuple[pd.DataFrame, pd.Series]
Seed = int | np.random.Generator | None


def _problem(inputs: np.ndarray, target: np.ndarray) -> Problem:
    names = [f"x{index + 1}" for index in range(inputs.shape[1])]
    return pd.DataFrame(inputs, columns=names), pd.Series(target, name="target")


def _balanced_labels(n_samples: int, rng: np.random.Generator) -> np.ndarray:
    if n_samples < 2:
        raise ValueError(f"n_samples must be 2 or more, not {n_samples}.")
    return rng.permutation(np.arange(n_samples) % 2)


def _gaussians(centres: ArrayLike, spread: ArrayLike, n_samples: int, seed: Seed) -> Problem:
    """Two classes, each an even mixture of Gaussians; `centres` is (class, component, input)."""
    rng, means = np.random.default_rng(seed), np.asarray(centres)
    labels = _balanced_labels(n_samples, rng)
    components = rng.integers(means.shape[1], size=n_samples)
    return _problem(rng.normal(means[labels, components], np.asarray(spread)), labels)


def synth(n_samples: int = 250, random_state: Seed = 0) -> Problem:
    """Two Gaussians a class, after Ripley's synthetic problem."""
    centres = [[(-0.7, 0.3), (0.3, 0.3)], [(-0.3, 0.7), (0.4, 0.7)]]
    return _gaussians(centres, np.sqrt(0.03), n_samples, random_state)


def overlap(n_samples: int = 250, random_state: Seed = 0) -> Problem:
    """Two overlapping Gaussians of one shape: the best boundary is the line x1 + x2 = 0."""
    return _gaussians([[(-0.75, -0.75)], [(0.75, 0.75)]], 1.0, n_samples, random_state)


def bumpy(n_samples: int = 250, random_state: Seed = 0) -> Problem:
    """Two classes on either side of the wave x2 = 0.5 sin(pi x1), blurred across it."""
    rng = np.random.default_rng(random_state)
    labels = _balanced_labels(n_samples, rng)
    along = rng.uniform(-2, 2, n_samples)
    across = 0.5 * np.sin(np.pi * along) + rng.normal(labels - 0.5, 0.4)
    return _problem(np.column_stack([along, across]), labels)


def relevance(n_samples: int = 250, random_state: Seed = 0) -> Problem:
    """Only x1 tells the classes apart; x2 is clustered alike in both."""
    centres = [[(-0.6, -1.0), (-0.6, 1.0)], [(0.6, -1.0), (0.6, 1.0)]]
    return _gaussians(centres, 0.45, n_samples, random_state)


def banana(n_samples: int = 400, random_state: Seed = 0) -> Problem:
    """Two noisy, interlocking arcs."""
    rng = np.random.default_rng(random_state)
    labels = _balanced_labels(n_samples, rng)
    angle = rng.uniform(-0.1 * np.pi, 1.1 * np.pi, n_samples)
    arc = np.column_stack([np.cos(angle) - 0.5, np.sin(angle) - 0.2])
    return _problem(rng.normal(arc * (1 - 2 * labels)[:, None], 0.3), labels)


def sinc(n_samples: int = 250, random_state: Seed = 0, noise: float = 0.1) -> Problem:
    """Regression on sin(x) / x over [-10, 10], with Gaussian noise of that deviation."""
    rng = np.random.default_rng(random_state)
    x = rng.uniform(-10, 10, n_samples)
    return _problem(x[:, None], rng.normal(np.sinc(x / np.pi), noise))


SYNTHETIC: dict[str, Callable[..., Problem]] = {
    problem.__name__: problem for problem in (synth, overlap, bumpy, relevance, banana, sinc)
}
