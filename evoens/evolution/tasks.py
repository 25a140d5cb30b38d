"""The unit of work, the same for a thread and for a cluster: training one twin."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from evoens.networks.correcting import fit_correction
from evoens.networks.correction import CORRECTION
from evoens.networks.dataset import Fold
from evoens.networks.family import Family, Model
from evoens.networks.genes import Genes
from evoens.networks.network import Network
from evoens.operators.breeder import Child

LARGEST_OUTPUT = 1e6  # in logits or standard scores; beyond it a network has diverged


class Stopped(Exception):
    """Raised inside training when time is up or the user asked to stop."""


@dataclass(frozen=True)
class Workbench:
    """What all tasks of a run share."""

    folds: Sequence[Fold]
    families: Mapping[str, Family]


@dataclass(frozen=True)
class Task:
    genes: Genes
    fold: int
    seed: tuple[int, ...]
    start: Model | None = None
    penalty: float = 0.0
    peers: tuple[Model, ...] = ()

    @classmethod
    def of(cls, child: Child, fold: int, seed: tuple[int, ...]) -> Task:
        start = child.starts[fold] if child.starts else None
        peers = tuple(peer.twins[fold] for peer in child.peers)
        genes = start.genes if start and child.genes.family != CORRECTION else child.genes
        return cls(genes, fold, seed, start, child.penalty, peers)


# A trained twin with its outputs for the fold's test rows, or None if it diverged.
Result = tuple[Model, np.ndarray] | None


def train_twin(workbench: Workbench, task: Task, check: Callable[[], None]) -> Result:
    """A pure function of the workbench and the task. `check` raises Stopped to give up."""
    check()
    fold = workbench.folds[task.fold]
    with np.errstate(all="ignore"):
        try:
            twin = _train(workbench, task, check)
        except np.linalg.LinAlgError:
            return None
        outputs = twin.outputs(fold.data.X, fold.test if len(fold.test) else fold.train[-256:])
        sound = np.abs(outputs).max() < LARGEST_OUTPUT and np.isfinite(twin.regularization)
    return (twin, outputs[:, : len(fold.test)]) if sound else None


def _train(workbench: Workbench, task: Task, check: Callable[[], None]) -> Model:
    fold, rng = workbench.folds[task.fold], np.random.default_rng(task.seed)
    if task.genes.family == CORRECTION:
        assert isinstance(task.start, Network)
        return fit_correction(task.genes, fold, rng, task.start, task.peers, check)
    examples = fold.data.examples(task.genes)
    if task.penalty and task.peers:
        peers = np.zeros_like(examples.targets)
        for peer in task.peers:
            peers[fold.train] += peer.outputs(fold.data.X, fold.train).T
        penalty = examples.weight * np.float32(task.penalty)
        examples = examples._replace(penalty=penalty, peers=peers, n_peers=len(task.peers))
    family = workbench.families[task.genes.family]
    return family.train(task.genes, fold, rng, task.start, examples, check)
