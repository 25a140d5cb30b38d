"""The decision rules of one ensemble, as vectors of genes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from evoens.ensemble.decision import Decision
from evoens.objectives.candidate import Candidate
from evoens.objectives.scorer import Scorer
from evoens.stages.decisions.guides import Guides

_MOST_AXES = 12


@dataclass(frozen=True)
class Space:
    """A rule is a vector of genes: a level per output, then slopes along the guides' main axes.

    For two classes the level is the logit of the share of rows called positive. A cap on that
    share, or a gap between groups, then depends on few genes, and the search can follow its edge.
    """

    guides: Guides
    n_outputs: int

    @cached_property
    def centre(self) -> np.ndarray:
        return self.guides.features.mean(axis=1)

    @cached_property
    def axes(self) -> np.ndarray:
        """(axes, features). A step along a minor one shifts the logits less."""
        if not len(features := self.guides.features):
            return np.empty((0, 0))
        values, vectors = np.linalg.eigh(np.atleast_2d(np.cov(features)))
        kept = np.flatnonzero(values > 1e-3 * values[-1] + 1e-9)[::-1][:_MOST_AXES]
        return (vectors[:, kept] / (values[kept] * values[-1]) ** 0.25).T

    def plain(self, outputs: np.ndarray) -> np.ndarray:
        """The genes of the rule that takes the likeliest class."""
        genes = np.zeros(self.n_outputs * (1 + len(self.axes)))
        genes[0] = logit(np.clip((outputs[0] > 0).mean(), 0.01, 0.99)) * (self.n_outputs == 1)
        return genes

    def decision(self, genes: np.ndarray, outputs: np.ndarray, features: np.ndarray) -> Decision:
        rule = Decision(genes[: self.n_outputs].astype(np.float32))
        if (shape := genes[self.n_outputs :]).any():
            slopes = (shape.reshape(self.n_outputs, -1) @ self.axes).astype(np.float32)
            rule = Decision(rule.shift, self.guides.guides, self.centre, slopes, self.guides.names)
        if self.n_outputs > 1:
            return rule
        scores = (outputs + rule.shifts(features))[0] - rule.shift[0]
        at = int(np.clip(np.ceil(len(scores) * (1 - expit(genes[0])) - 1e-6), 1, len(scores) - 1))
        low, high = np.partition(scores, [at - 1, at])[[at - 1, at]]
        return replace(rule, shift=np.array([-(low + high) / 2 - 1e-5 * (low == high)], np.float32))


@dataclass(frozen=True)
class Rules:
    """Scores rules for one ensemble, on some rows."""

    space: Space
    scorer: Scorer
    candidate: Candidate
    features: np.ndarray

    def decision(self, genes: np.ndarray) -> Decision:
        return self.space.decision(genes, self.candidate.outputs, self.features)

    def under(self, decision: Decision) -> Candidate:
        return replace(self.candidate, shifts=decision.shifts(self.features))

    def values(self, genes: np.ndarray, names: Sequence[str]) -> np.ndarray:
        candidate = self.under(self.decision(genes))
        values = {name: self.scorer.measured[name](candidate) for name in dict.fromkeys(names)}
        return np.array([values[name] for name in names])
