"""From what formats 1 and 2 stored to today's objects."""

from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

import numpy as np
import pandas as pd

from evoens.data.frames import TypedTable, held_kind
from evoens.ensemble.learned import Gate, Regions
from evoens.ensemble.rules import WeightedMean
from evoens.ensemble.voting import Vote
from evoens.evolution.state import State
from evoens.inputs.encoder import Encoder, label_counts
from evoens.members.genes import MemberGenes
from evoens.members.networks.genes import Genes
from evoens.members.scikit.adapter import Adapted, codes_of
from evoens.members.trees.boosting import BoostingGenes
from evoens.members.trees.family import ForestGenes
from evoens.stages.corrections.correction import CorrectionGenes
from evoens.stages.corrections.stage import CORRECTION
from evoens.targets import of_classes, of_codes
from evoens.targets.values import SquaredError


def _genes(family: str, settings: dict[str, Any], **genes: Any) -> Any:
    """One class held every family's genes."""
    if family in ("mlp", "rbf"):
        return Genes(family, **genes)
    if family == "correction":
        sharpness = settings.pop("doubt")
        return CorrectionGenes(**settings, sharpness=sharpness, n_centres=genes["widths"][0])
    shared = {each.name: genes[each.name] for each in fields(MemberGenes)[1:]} | settings
    if (kind := shared.pop("kind", None)) == "boosting":
        return BoostingGenes(
            family, learning_rate=genes["learning_rate"], focus=genes["focus"], **shared
        )
    return (ForestGenes if kind else MemberGenes)(family, **shared)


def _codes(n_classes: int) -> np.ndarray | None:
    return codes_of(of_codes(n_classes))


def _baseline_member(estimator: Any, n_classes: int, features: Any) -> Adapted:
    return Adapted(estimator, features, _codes(n_classes))


def _evolved_member(genes: Any, estimator: Any, columns: Any, n_classes: int, **_: Any) -> Adapted:
    return Adapted(estimator, columns, _codes(n_classes), False, 0.05, 1e-3, genes)


# By stored name: takes the stored fields.
FORMER_CLASSES: dict[str, Callable[..., Any]] = {
    "FittedEstimator": _evolved_member,
    "FittedMember": _baseline_member,
    "Gate": lambda network, classify: Gate(network, max(network.n_outputs, 2)),
    "Genes": _genes,
    "Member": Adapted,
    "Regions": lambda anchors, weights, classify: Regions(anchors, weights),
    "State": lambda corrections=(), **state: State(**state, stock={CORRECTION: corrections}),
    "Target": lambda classes, **units: (
        SquaredError(**units) if classes is None else of_classes(classes)
    ),
    "Vote": lambda weights, doubt: Vote(weights, doubt),
    "WeightedMean": lambda weights, classify: WeightedMean(weights),
}


def former_encoder(table: Any, names: tuple[str, ...]) -> Encoder:
    """The one that a stored search read: all text is labels as written, and no column has logs."""
    frame, levels = pd.DataFrame(table).set_axis(range(len(names)), axis=1), {}
    for index, column in frame.items():
        if held_kind(column) in ("text", "category") or column.dtype.name.startswith("period"):
            ranked = list(counts := label_counts(column))
            least = 1 if len(ranked) <= 16 else 2 if len(ranked) <= 256 else 5
            kept = [label for label in ranked[:256] if counts[label] >= least]
            levels[index], frame[index] = ranked[1:] if len(ranked) <= 2 else kept, np.nan
    numbers = Encoder.fit(TypedTable(frame, names), True, [])
    logs = np.searchsorted(numbers.number_source, list(numbers.finest)) + 1
    used = {index: tuple(labels) for index, labels in levels.items() if labels}
    return replace(
        numbers,
        kinds=tuple("category" if at in levels else kind for at, kind in enumerate(numbers.kinds)),
        number_source=np.delete(numbers.number_source, logs),
        statistics=np.delete(numbers.statistics, logs, axis=1),
        marked=numbers.marked - np.searchsorted(logs, numbers.marked),
        levels=used,
        needed=tuple(sorted({*numbers.needed, *used})),
        finest={},
    )
