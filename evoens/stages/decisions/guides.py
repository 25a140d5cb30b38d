"""What a decision rule may depend on.

An objective sees only targets, decisions and context, so a rule needs only the context that the
objectives read. A context column that the table has too is read as it is. For the others a small
network learns the chance of each group from the table.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from evoens.data.splits import context_groups
from evoens.ensemble.decision import Guide, guided
from evoens.ensemble.out_of_fold import OutOfFold
from evoens.inputs.dataset import Fold
from evoens.inputs.ramps import Inputs
from evoens.members.networks.family import standard_epochs
from evoens.members.networks.genes import Genes
from evoens.members.networks.network import Network
from evoens.members.networks.training import train
from evoens.objectives.candidate import is_amount
from evoens.targets import of_codes

_KNOTS = np.array([0.005, 0.1, 0.25, 0.45, 0.65, 0.85, 0.995])
_BANDS, _MOST_ROWS, _TOO_MANY_TO_RECALL = 5, 30_000, 8000
_GENES = Genes("mlp", (12,), batch_size=128, learning_rate=0.03, l2=1, n_cuts=8, max_columns=10)


@dataclass(frozen=True)
class Guides:
    guides: tuple[Guide, ...]
    features: np.ndarray  # (features, scored rows), out of fold
    names: str

    @classmethod
    def of(cls, known: OutOfFold, names: Sequence[str]) -> Guides:
        data, guides = known.folds.data, []
        features, inferred = [np.empty((0, len(known.scored)), np.float32)], []
        for name in names:
            index = data.encoder.names.index(name) if name in data.encoder.names else -1
            if index not in data.monotone and (inputs := _as_it_is(known, index)):
                guides.append(inputs)
                features.append(guided(inputs, data.X, known.scored))
            elif index not in data.monotone:
                inferred.append(name)
        networks, chances = _inferring(known, inferred)
        return cls((*guides, *networks), np.vstack([*features, *chances]), ", ".join(names))


def _as_it_is(known: OutOfFold, index: int) -> Inputs | None:
    """A category's one-hot columns, or ramps from each quantile of a number to the next."""
    data = known.folds.data
    own = [
        at for at in data.readable() if data.source[at] == index and at not in data.encoder.parents
    ]
    if not len(columns := np.array(own, np.int32)):
        return None
    values = np.sort(data.X[known.scored, columns[0]])
    knots = np.unique(values[(_KNOTS * len(values)).astype(int)])
    if len(knots) < 3:
        return Inputs.plain(columns)
    source, centre = np.zeros(len(knots) - 1, np.int32), (knots[1:] + knots[:-1]) / 2
    return Inputs(columns[:1], source, centre, 2 / np.diff(knots), source)


def _inferring(known: OutOfFold, names: list[str]) -> tuple[list[Guide], list[np.ndarray]]:
    if not names or known.rows.context is None:
        return [], []
    context = known.rows.context[names].apply(
        lambda column: (
            pd.qcut(column, _BANDS, False, duplicates="drop") if is_amount(column) else column
        )
    )
    if (groups := context_groups(context)) is None:
        return [], []
    codes = np.zeros(len(known.folds.data.X), int)
    codes[known.scored] = groups
    data, twins, chances = known.folds.data.aimed_at(codes, of_codes(groups.max() + 1)), [], []
    excluded = tuple(known.folds.data.monotone)
    if np.isin(data.source[data.readable()], excluded).all():
        return [], []

    def trained(rows: np.ndarray) -> Network:
        rows = rows[:: len(rows) // _MOST_ROWS + 1].astype(np.int32)
        genes = replace(_GENES, epochs=0.4 * standard_epochs(len(rows)), excluded=excluded)
        return train(genes, Fold(data, rows, rows), np.random.default_rng(0))

    if len(known.scored) >= _TOO_MANY_TO_RECALL:
        return [network := trained(known.scored)], [guided(network, data.X, known.scored)]
    for fold in known.folds.all:
        if len(fold.test):  # only scored rows have context, so each part learns from the others
            others = np.setdiff1d(known.scored, fold.test)
            twins.append(trained(others if len(others) else fold.test))
            chances.append(guided(twins[-1], data.X, fold.test))
    order = np.argsort(np.concatenate(known.places))
    return [twins[-1]], [np.hstack(chances).take(order, axis=1)]
