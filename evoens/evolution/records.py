"""What is written down about each generation."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import Any, cast

import numpy as np

from evoens.ensemble.decision import Decision
from evoens.ensemble.out_of_fold import Blend
from evoens.ensemble.shelf import Point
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
        **({"feasible": scorer.feasible(scores).tolist()} if scorer.conditions else {}),
    }


def recorded_scores(state: State, scorer: Scorer) -> Scores:
    """The population's."""
    last = state.trace[-1]  # an earlier format may lack a column
    values = np.column_stack([last.get(name, last["error"]) for name in scorer.measured]).astype(
        float
    )
    return Scores(tuple(scorer.measured), np.nan_to_num(values), np.array(state.violation))


def point_columns(points: Sequence[Point], scorer: Scorer) -> dict[str, list[Any]]:
    names, blends = scorer.ensemble_names, [point.blend for point in points]
    values = {name: [float(point.values[at]) for point in points] for at, name in enumerate(names)}
    return {
        "id": [point.id for point in points],
        **{name: values[name] for name in ("error", "n_parameters", *names)},
        "n_members": [len(blend.members) for blend in blends],
        "n_twins": [blend.n_twins for blend in blends],
        "n_corrections": [len(blend.corrections) for blend in blends],
        **(_rule_columns(blends) if scorer.deciding else {}),
        **({"feasible": [not point.violation for point in points]} if scorer.conditions else {}),
        "generation": [point.generation for point in points],
    }


def _rule_columns(blends: Sequence[Blend]) -> dict[str, list[Any]]:
    rules = [cast(Decision, blend.decision) for blend in blends]
    return {
        "threshold": [rule.threshold for rule in rules],
        "varies_with": [rule.varies_with for rule in rules],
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
    kept = {
        *state.population,
        *chain(*(own for name, own in state.stock.items() if name != "front")),
        *chain(*(p.blend.members for p in state.points if p.blend.n_twins > 1)),
    }
    survived = Counter(each.operator for each in kept if each.generation == state.generation)
    counts = {}
    for name in dict.fromkeys([*breeder.crossovers, *breeder.mutations, *made]):
        counts[f"made_{name}"], counts[f"survived_{name}"] = made[name], survived[name]
    return counts
