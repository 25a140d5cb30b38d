"""An individual that is yet to be trained."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from evoens.inputs.dataset import Fold
from evoens.members.family import Check, Family, Lesson, Model
from evoens.members.genes import MemberGenes
from evoens.members.individual import Individual


@dataclass(frozen=True)
class Child:
    """An individual to be trained."""

    genes: Any
    starts: tuple[Model, ...] = ()  # per fold, the twin whose weights and genes it starts from
    operator: str = "new"
    parents: tuple[int, ...] = ()
    penalty: float = 0.0  # λ of negative correlation against `peers`, which stay as they are
    peers: tuple[Individual, ...] = ()
    tag: int = -1  # for the scheme's own use; the trained individual keeps it

    folds = ()

    def lesson(self, fold: int) -> Lesson:
        start = self.starts[fold] if self.starts else None
        peers = [peer.twins[fold] for peer in self.peers if self.penalty]
        return partial(
            _train_child, start.genes if start else self.genes, start, self.penalty, peers
        )


def _train_child(
    genes: MemberGenes,
    start: Model | None,
    penalty: float,
    peers: Sequence[Model],
    fold: Fold,
    families: Mapping[str, Family],
    rng: np.random.Generator,
    check: Check,
) -> Model:
    examples = genes.examples(fold.data)
    if peers:
        others = np.zeros_like(examples.goals)
        for peer in peers:
            others[fold.train] += peer.outputs(fold.data.X, fold.train).T
        penalties = examples.weight * np.float32(penalty)
        examples = examples._replace(penalty=penalties, others=others, n_others=len(peers))
    return families[genes.family].train(genes, fold, rng, start, examples, check)
