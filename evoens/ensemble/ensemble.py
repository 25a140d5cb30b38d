"""A fitted ensemble: members, and the rule that joins their outputs."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from evoens.ensemble.rules import Rule
from evoens.inputs.encoder import Encoder
from evoens.members.family import Model
from evoens.onnx_graph import Encoded, Tensor, total
from evoens.stored import stored
from evoens.targets.base import Target


@stored
@dataclass(frozen=True, eq=False)
class Ensemble:
    member_ids: tuple[int, ...]
    members: tuple[tuple[Model, ...], ...]  # per member, the twins that ship
    shares: np.ndarray  # the members' weights as users see them; they sum to 1
    rule: Rule
    bias: np.ndarray  # float32 (outputs,): moves the decision threshold
    corrections: tuple[tuple[Model, ...], ...] = ()  # the rule takes them after the members

    @property
    def models(self) -> list[Model]:
        return [twin for twins in (*self.members, *self.corrections) for twin in twins]

    @cached_property
    def columns(self) -> np.ndarray:
        """The encoded columns that it reads."""
        readers: list[Model | Rule] = [*self.models, self.rule]
        return np.unique(np.concatenate([reader.columns for reader in readers]))

    def compacted(self, encoder: Encoder) -> tuple[Ensemble, Encoder]:
        """With an encoder that does only what it needs."""
        fewer, position = encoder.keeping(self.columns)

        def moved(parts: tuple[tuple[Model, ...], ...]) -> tuple[tuple[Model, ...], ...]:
            return tuple(tuple(twin.moved(position) for twin in twins) for twins in parts)

        try:
            members, corrections = moved(self.members), moved(self.corrections)
        except NotImplementedError:
            return replace(self), encoder
        return replace(
            self, members=members, corrections=corrections, rule=self.rule.moved(position)
        ), fewer

    def outputs(self, X: np.ndarray, target: Target) -> np.ndarray:
        parts = (mean_outputs(twins, X) for twins in (*self.members, *self.corrections))
        return self.rule.combine(parts, X, target) + self.bias[:, None]

    def export(self, encoded: Encoded, target: Target) -> Tensor:
        parts = (*self.members, *self.corrections)
        means = [total(twin.export(encoded) for twin in twins) / len(twins) for twins in parts]
        return self.rule.export(means, target) + self.bias.astype(np.float32)


def mean_outputs(twins: tuple[Model, ...], X: np.ndarray) -> np.ndarray:
    rows = np.arange(len(X), dtype=np.int32)
    total = twins[0].outputs(X, rows)
    for twin in twins[1:]:
        total += twin.outputs(X, rows)
    return total / np.float32(len(twins))
