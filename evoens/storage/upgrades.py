"""From what formats 1 and 2 stored to today's objects."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

import numpy as np

from evoens.data.frames import TypedTable, held_kind
from evoens.ensemble.learned import Gate, Regions
from evoens.ensemble.rules import WeightedMean
from evoens.ensemble.voting import Vote
from evoens.evolution.state import State
from evoens.inputs.block import Cells
from evoens.inputs.encoder import Encoder
from evoens.inputs.labels import Labels, label_counts
from evoens.inputs.numbers import Number, Numbers, numbers_part, read_numbers, statistics_of
from evoens.inputs.parts import DATE_PARTS
from evoens.inputs.ramps import Inputs
from evoens.kernels.scaling import MARK, SCALED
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
    shared = {
        each.name: genes[each.name] for each in fields(MemberGenes) if each.name in genes
    } | settings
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


def _encoder(
    names: Any,
    kinds: Any,
    number_source: np.ndarray,
    statistics: np.ndarray,
    marked: np.ndarray,
    levels: dict[int, Any],
    needed: Any = (),
) -> Encoder:
    """Scaled numbers, four for a date, then missing marks, then one-hot labels."""
    parts = np.arange(len(number_source)) - np.searchsorted(number_source, number_source)
    dates = {index: kind for index, kind in enumerate(kinds) if kind == "date"}
    numbers: list[Number] = [
        (index, list(DATE_PARTS)[part] * (index in dates), SCALED, own)
        for index, part, own in zip(number_source.tolist(), parts, statistics.T, strict=True)
    ]
    numbers += [(index, "", MARK, (0, 1, 0, 0)) for index in number_source[marked].tolist()]
    labels = [
        Labels(at, own, tuple(range(len(own))), has_rare=len(own) == 1)
        for at, own in levels.items()
    ]
    return Encoder(names, (Numbers.of(numbers, dates), *labels) if numbers else tuple(labels))


# By stored name: takes the stored fields.
FORMER_CLASSES: dict[str, Callable[..., Any]] = {
    "Encoder": _encoder,
    "FittedEstimator": _evolved_member,
    "FittedMember": _baseline_member,
    "Gate": lambda network, classify: Gate(network, max(network.n_outputs, 2)),
    "Genes": _genes,
    "Inputs": lambda cut_rank, **others: Inputs(**others, cut_bin=cut_rank % 256),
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
    numbers: list[tuple[float, ...]] = []
    cells, kinds, levels, marked = Cells.of(TypedTable(table, names)), [], {}, []
    for index in range(len(names)):
        kinds.append(kind := held_kind(cells[index]).replace("boolean", "number"))
        if kind in ("text", "category") or cells[index].dtype.name.startswith("period"):
            ranked = list(counts := label_counts(*cells.texts(index)))
            least = 1 if len(ranked) <= 16 else 2 if len(ranked) <= 256 else 5
            kept = [label for label in ranked[:256] if counts[label] >= least]
            levels[index] = tuple(ranked[1:] if len(ranked) <= 2 else kept)
            continue
        values = read_numbers(cells, index, kind)
        parts = list(DATE_PARTS)[:4] if kind == "date" else [""]
        own = [statistics_of(numbers_part(values, part)) for part in parts]
        has_gaps = bool(np.isnan(values).any() and not np.isnan(values).all())
        if has_gaps or any(low < high for *_, low, high in own):
            marked += [len(numbers)] * has_gaps
            numbers += [(index, *each) for each in own]
    columns = np.reshape(numbers, (-1, 5)).T
    used = {index: own for index, own in levels.items() if own}
    return _encoder(names, kinds, columns[0].astype(int), columns[1:], np.array(marked, int), used)
