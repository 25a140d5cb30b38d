"""A fitted ensemble: members, and the rule that joins their outputs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from evoens.ensemble.decision import Decision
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
    bias: np.ndarray  # float32 (outputs,)
    corrections: tuple[tuple[Model, ...], ...] = ()  # the rule takes them after the members
    decision: Decision | None = None  # None: the likeliest class

    @property
    def models(self) -> list[Model]:
        parts = (*self.members, *self.corrections, (self.decision,))
        return [twin for twins in parts for twin in twins if twin]

    @cached_property
    def columns(self) -> np.ndarray:
        """The encoded columns that it reads."""
        readers: list[Model | Rule] = [*self.models, self.rule]
        return np.unique(np.concatenate([reader.columns for reader in readers]))

    def compacted(self, encoder: Encoder, also: Any = ()) -> tuple[Ensemble, Encoder, np.ndarray]:
        """With an encoder of only its columns and `also` these, and where each column has moved."""
        fewer, position = encoder.keeping(np.append(self.columns, also).astype(int))

        def moved(parts: tuple[tuple[Model, ...], ...]) -> tuple[tuple[Model, ...], ...]:
            return tuple(tuple(twin.moved(position) for twin in twins) for twins in parts)

        try:
            own = replace(self, members=moved(self.members), corrections=moved(self.corrections))
        except NotImplementedError:
            return replace(self), encoder, np.arange(encoder.width, dtype=np.int32)
        decision = self.decision and self.decision.moved(position)
        return replace(own, rule=self.rule.moved(position), decision=decision), fewer, position

    def outputs(self, X: np.ndarray, target: Target) -> np.ndarray:
        parts = (mean_outputs(twins, X) for twins in (*self.members, *self.corrections))
        return self.rule.combine(parts, X, target) + self.bias[:, None]

    def deciding(self, X: np.ndarray, target: Target) -> np.ndarray:
        """The outputs as the decision rule shifts them."""
        shifts = mean_outputs((self.decision,), X) if self.decision else 0
        return self.outputs(X, target) + shifts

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
