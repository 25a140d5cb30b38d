"""Breeds corrections: children that are fitted to cancel the current ensemble's errors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from evoens.ensemble.individual import Individual
from evoens.networks.correction import CORRECTION
from evoens.networks.genes import Genes
from evoens.operators.breeder import Child

TEAM_SIZE = 4  # the heaviest members stand in for the ensemble, with equal weights
_CENTRES_FOR_CLASSES, _CENTRES_FOR_VALUES = 4096, 8192  # of classified rows, most have no residual
_MOST_VOTES = 131_072  # centres times classes
# `axes`: where the lens comes from; `steps`: how long it trains; `doubt`: a factor on the logits.
_GUESSES: dict[str, dict[str, Any]] = {
    "hidden": dict(n_axes=20, power=3, doubt=0.75, steps=0),
    "columns": dict(n_axes=12, power=2, doubt=0.5, steps=30),
}
_DONORS = {"hidden": ("mlp",), "columns": ("mlp", "rbf")}


def breed_corrections(
    members: Sequence[Individual],
    weights: np.ndarray,
    n_classes: int,
    explore: bool,
    rng: np.random.Generator,
) -> list[Child]:
    """One for each kind of lens, for the ensemble that gives the members these `weights`.

    The lens comes from the heaviest network, or with `explore` from one drawn by its weight.
    """
    team = np.argsort(-weights, kind="stable")[: min(np.count_nonzero(weights), TEAM_SIZE)]
    peers = tuple(members[place] for place in team)
    widths = (
        min(_CENTRES_FOR_CLASSES, _MOST_VOTES // n_classes) if n_classes else _CENTRES_FOR_VALUES,
    )
    children = []
    for axes, guess in _GUESSES.items():
        waits = (rng.exponential(size=len(weights)) if explore else 1) / (weights + 1e-9)
        ranked = (members[place] for place in np.argsort(waits, kind="stable"))
        if donor := next((each for each in ranked if each.genes.family in _DONORS[axes]), None):
            settings = {"axes": axes, **(_varied(guess, rng) if explore else guess)}
            genes = Genes(CORRECTION, widths, batch_size=128, learning_rate=0.6, settings=settings)
            children.append(Child(genes, donor.twins, CORRECTION, (donor.id,), peers=peers))
    return children


def _varied(guess: dict[str, Any], rng: np.random.Generator) -> dict[str, Any]:
    return guess | {
        "n_axes": int(rng.choice([4, 8, 16] if guess["steps"] else [12, 20, 24])),
        "power": guess["power"] + int(rng.random() < 0.3),
        "doubt": rng.uniform(0.4, 1),
    }
