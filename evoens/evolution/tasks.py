"""The unit of work, the same for a thread and for a cluster: training one twin."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from evoens.inputs.dataset import Fold
from evoens.members.family import Check, Family, Lesson, Model

LARGEST_OUTPUT = 1e6  # in logits or standard scores; beyond it a network has diverged


class Stopped(Exception):
    """Raised inside training when time is up or the user asked to stop."""


@dataclass(frozen=True)
class Workbench:
    """What all tasks of a run share."""

    folds: Sequence[Fold]
    families: Mapping[str, Family]


class Request(Protocol):
    """An individual that a stage wants trained."""

    @property
    def operator(self) -> str: ...

    @property
    def parents(self) -> tuple[int, ...]: ...

    @property
    def tag(self) -> int: ...

    @property
    def folds(self) -> tuple[int, ...]:
        """Those of its twins; none stand for the folds that members train on."""

    def lesson(self, place: int, /) -> Lesson: ...


@dataclass(frozen=True)
class Task:
    lesson: Lesson
    fold: int
    seed: tuple[int, ...]


# A trained twin with its outputs for the fold's test rows, or None if it diverged.
Result = tuple[Model, np.ndarray] | None


def train_twin(workbench: Workbench, task: Task, check: Check) -> Result:
    """A pure function of the workbench and the task. `check` raises Stopped to give up."""
    check()
    fold, rng = workbench.folds[task.fold], np.random.default_rng(task.seed)
    with np.errstate(all="ignore"):
        try:
            twin = task.lesson(fold, workbench.families, rng, check)
        except np.linalg.LinAlgError:
            return None
        outputs = twin.outputs(fold.data.X, fold.test if len(fold.test) else fold.train[-256:])
        sound = np.abs(outputs).max() < LARGEST_OUTPUT and np.isfinite(twin.regularization)
    return (twin, outputs[:, : len(fold.test)]) if sound else None
