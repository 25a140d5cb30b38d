"""Where the search for RBF and MLP genes starts, and how it steps."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evoens.members.family import Family, Shape
from evoens.members.networks.genes import Genes
from evoens.members.networks.training import train

MAX_LAYERS = 3
MAX_WIDTH = {"mlp": 256, "rbf": 1024}

# Presets that complement one another, the most useful first. `effort` multiplies the standard
# number of epochs, and `steps` is the number of batches per epoch aimed for.
_MLP_PORTFOLIO: list[dict[str, Any]] = [
    dict(effort=0.15, steps=96, n_cuts=96, gain_decay=0.15, max_inputs=None),
    dict(effort=0.8, n_cuts=96, softness=0.5),
    dict(widths=(32, 32), effort=0.6, steps=96, gain_decay=0.15, dropout=0.3),
    dict(widths=(48, 48, 48), effort=1.1, steps=48, focus=0.25, weight_decay=0.1),
    dict(effort=0.8, n_cuts=160, softness=0.5, focus=1, weight_decay=0.3, l2=1, learning_rate=0.01),
    dict(widths=(32, 32, 32), effort=1, steps=48, focus=1, l2=1, gain_pace=0, weight_decay=0.1),
    dict(widths=(8,), effort=1, l2=4, gain_pace=0, weight_decay=0, max_inputs=None),  # linear
    dict(widths=(64,), effort=0.8, steps=96, n_cuts=96, focus=1, learning_rate=0.08),
    dict(widths=(32, 32), effort=0.8, n_cuts=48, focus=1, max_columns=12, l2=1, gain_decay=0.05),
    dict(effort=0.3, steps=48, n_cuts=96, softness=0.2, weight_decay=0.6, l2=1),
    dict(
        widths=(96, 96), effort=0.8, steps=48, focus=0.25, weight_decay=0.2, noise=0.1, gain_pace=1
    ),
    dict(effort=0.3, n_cuts=160, softness=0.3, focus=0.5, l2=5, learning_rate=0.005),
]
_RBF_PORTFOLIO: list[dict[str, Any]] = [
    dict(widths=(256,), effort=0.3, steps=16, learning_rate=0.08, spread=0.3, ridge=0.1),
    dict(widths=(48,), effort=0.12, n_cuts=64, focus=0.5, noise=0.2, spread=2, ridge=0.05),
    dict(widths=(128,), effort=0.3, steps=48, focus=1, max_columns=12, spread=0.5, l2=1, ridge=0.1),
    dict(widths=(320,), effort=0, focus=0.25, spread=0.4, ridge=0.03),
    dict(
        widths=(128,),
        effort=0.6,
        steps=32,
        focus=0.25,
        max_columns=6,
        learning_rate=0.08,
        spread=0.6,
        ridge=0.03,
    ),
    dict(widths=(384,), effort=0.12, steps=48, n_cuts=48, softness=0.5, focus=0.25, noise=0.08),
]
_SMALL_MLPS: list[dict[str, Any]] = [
    dict(
        widths=(4,), effort=0.15, steps=24, n_cuts=2, max_columns=5, focus=0.5, learning_rate=0.05
    ),
    dict(widths=(16, 16), effort=0.7, steps=24, n_cuts=16, focus=0.5, learning_rate=0.02, l2=0.5),
]
_SMALL_RBFS: list[dict[str, Any]] = [
    dict(widths=(4,), effort=0.15, steps=24, max_columns=5, focus=0.5),
]

# gene: (the smallest value above zero, the largest, whether it may be zero)
_RANGES = {
    "learning_rate": (0.002, 0.1, False),
    "weight_decay": (0.01, 2.0, True),
    "l2": (0.05, 30.0, True),
    "noise": (0.03, 0.6, True),
    "n_cuts": (12, 256, True),
    "softness": (0.1, 2.0, False),
    "gain_decay": (0.03, 0.3, True),
    "dropout": (0.05, 0.5, True),
    "focus": (0.15, 1.0, True),
    "spread": (0.15, 4.0, False),
    "ridge": (1e-4, 10.0, False),
}
_UNUSED = {"mlp": ("spread", "ridge"), "rbf": ("weight_decay", "dropout")}


def standard_epochs(n_rows: int) -> float:
    """Work grows with the square root of the rows."""
    return min(1400 / n_rows**0.5, 50.0)


def standard_batch_size(n_rows: int, steps: int = 24, least: int = 32) -> int:
    return int(np.clip(2 ** round(np.log2(n_rows / steps)), least, 256))


@dataclass(frozen=True)
class NetworkFamily(Family):
    name: str
    defaults: dict[str, Any]
    portfolio: list[dict[str, Any]]
    small_ones: list[dict[str, Any]]
    share: float = 1.0

    train = staticmethod(train)

    def draw(self, shape: Shape, rng: np.random.Generator, rank: int | None = None) -> Genes:
        if rank is not None and rank < len(self.portfolio):
            return self._scaled(self.portfolio[rank], shape)
        genes = self._scaled(self.portfolio[rng.integers(len(self.portfolio))], shape)
        widths = genes.widths
        if self.name == "mlp" and rng.random() < 0.3:
            widths = widths[:1] * int(rng.integers(1, MAX_LAYERS + 1))
        factor = np.exp(rng.normal(0, 0.3))
        genes = replace(genes, widths=tuple(self._width(w * factor, shape) for w in widths))
        return self.mutate(self.mutate(genes, shape, rng), shape, rng)

    def draw_small(self, shape: Shape, rank: int) -> Genes | None:
        known = rank < len(self.small_ones)
        return self._scaled(self.small_ones[rank], shape) if known else None

    def mutate(self, genes: Genes, shape: Shape, rng: np.random.Generator) -> Genes:
        names = [name for name in _RANGES if name not in _UNUSED[self.name]]
        changes: dict[str, Any] = {}
        for name in rng.choice(names, 2, replace=False).tolist():
            value = _step(getattr(genes, name), *_RANGES[name], rng)
            changes[name] = round(value) if name == "n_cuts" else value
        most = 4 * standard_epochs(shape.n_rows)
        epochs = np.clip(genes.epochs * np.exp(rng.normal(0, 0.3)), most / 100, most)
        return replace(genes, epochs=float(epochs), **changes)

    def _width(self, width: float, shape: Shape) -> int:
        most = min(
            MAX_WIDTH[self.name],
            max(shape.n_rows // shape.least_rows, 1) if self.name == "rbf" else np.inf,
        )
        return int(np.clip(round(width), 1, most))

    def _scaled(self, preset: dict[str, Any], shape: Shape) -> Genes:
        values = self.defaults | preset
        epochs = values.pop("effort") * standard_epochs(shape.n_rows)
        least = 64 if shape.n_rows >= 400 else 32  # below 64, updates cost more than the rows do
        batch_size = standard_batch_size(shape.n_rows, values.pop("steps"), least)
        widths = tuple(self._width(width, shape) for width in values.pop("widths"))
        return Genes(self.name, widths, epochs=epochs, batch_size=batch_size, **values)


def _step(
    value: float, low: float, high: float, may_be_zero: bool, rng: np.random.Generator
) -> float:
    """A log-normal step whose size follows the range's. Zero lies just below the range."""
    if not value:
        return float(low * (high / low) ** rng.uniform(0, 0.6))
    value *= (high / low) ** rng.normal(0, 0.22)
    return 0.0 if may_be_zero and value < low else float(np.clip(value, low, high))


_USUAL_MLP = dict(widths=(64, 64), steps=24, learning_rate=0.02, weight_decay=0.02, gain_pace=3)
_USUAL_RBF = dict(steps=24, learning_rate=0.03, weight_decay=0.0, l2=0.1, spread=1.0, gain_pace=1.5)
_NARROW = dict(max_inputs=160)  # two presets read all, in case the signal is spread thin
MLPS = NetworkFamily("mlp", _USUAL_MLP | _NARROW, _MLP_PORTFOLIO, _SMALL_MLPS, share=1.4)
RBFS = NetworkFamily("rbf", _USUAL_RBF | _NARROW, _RBF_PORTFOLIO, _SMALL_RBFS)
