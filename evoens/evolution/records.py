"""What is written down about each generation."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from evoens.evolution.pool import Batch
from evoens.evolution.state import State
from evoens.members.individual import Individual
from evoens.objectives.scorer import Scorer, Scores
from evoens.operators.breeder import Breeder


def population_columns(
    population: Sequence[Individual], scores: Scores, weights: np.ndarray, scorer: Scorer
) -> dict[str, list[Any]]:
    columns = {name: scores[name].tolist() for name in scores.names}
    columns["n_parameters"] = [int(size) for size in columns["n_parameters"]]
    return {
        "id": [member.id for member in population],
        **columns,
        "family": [member.genes.family for member in population],
        "widths": [member.genes.layout for member in population],
        "operator": [member.operator for member in population],
        "weight": weights.tolist(),
        "on_front": scorer.first_front(scores).tolist(),
        **({"feasible": (scores.violation == 0).tolist()} if scorer.conditions else {}),
    }


def objective_summary(scores: Scores, scorer: Scorer) -> dict[str, float]:
    """Per objective, the population's best value under its own name, and the mean."""
    summary = {}
    for name in scores.names:
        values = scores[name][scores.defined]
        summary[name] = float(values.max() if scorer.measured[name].maximize else values.min())
        summary[f"mean_{name}"] = float(values.mean())
    return summary


def operator_counts(breeder: Breeder, batch: Batch, state: State) -> dict[str, int]:
    made = Counter(request.operator for request in batch.requests[: len(batch.results)])
    kept = chain(state.population, *state.stock.values())
    survived = Counter(each.operator for each in kept if each.generation == state.generation)
    counts = {}
    for name in dict.fromkeys([*breeder.crossovers, *breeder.mutations, *made]):
        counts[f"made_{name}"], counts[f"survived_{name}"] = made[name], survived[name]
    return counts
