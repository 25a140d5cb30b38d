"""A mixture of experts, fitted by expectation-maximisation."""

from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.cluster import kmeans_plusplus
from sklearn.metrics import pairwise_distances_argmin
from sklearn.utils._param_validation import Interval

from evoens.baselines.base import CONSTRAINTS, Baseline, network_genes
from evoens.ensemble.learned import Gate
from evoens.estimators.base import TableClassifier, TableRegressor
from evoens.inputs.dataset import Dataset, Fold
from evoens.members.networks.mlp import MLP
from evoens.members.networks.training import Trainer
from evoens.targets import of_codes

FIRST_SHARING = 0.5  # the part of each row that all experts share at the start
LEAST_VARIANCE = 1e-4  # an expert that fits a few rows exactly would otherwise claim them for ever


@dataclass(eq=False, repr=False)
class MixtureOfExperts(Baseline):
    """MLPs that divide the rows among themselves, and a gate that learns who answers where.

    Parameters
    ----------
    n_members : the number of experts, two or more
    hidden_units, epochs, batch_size : of each expert and of the gate; see `MLPClassifier`
    n_updates : how often during those epochs the rows are shared out again
    random_state : a seed
    """

    _parameter_constraints = CONSTRAINTS | {
        "n_members": [Interval(Integral, 2, None, closed="left")]
    }

    n_members: int = 4
    _: KW_ONLY
    hidden_units: Any = (32,)
    epochs: float | str = "auto"
    batch_size: int | str = "auto"
    n_updates: int = 10
    random_state: Any = 0

    def gate_weights(self, X: Any) -> np.ndarray:
        """(rows, experts): how much each expert counts on each row."""
        encoded = self._encode(X)
        return self.gate_.weights_at(encoded).T

    def _learn(self, data: Dataset, rng: np.random.Generator) -> None:
        X, n_experts, fold = data.X, self.n_members, Fold.whole(data)
        genes = network_genes("mlp", self.hidden_units, X.shape, self.epochs, self.batch_size)
        seed = int(rng.integers(2**31))
        centres, _ = kmeans_plusplus(X, min(n_experts, len(X)), random_state=seed)
        regions = replace(data, y=pairwise_distances_argmin(X, centres), target=of_codes(n_experts))
        claims = (1 - FIRST_SHARING) * np.eye(n_experts)[:, regions.y] + FIRST_SHARING / n_experts
        gate = Trainer([MLP.initialise(replace(genes, focus=0), Fold.whole(regions), rng)], rng)
        experts = [Trainer([MLP.initialise(genes, fold, own)], own) for own in rng.spawn(n_experts)]
        rates = gate.schedule(len(X), genes.epochs)
        for part in np.array_split(rates, min(self.n_updates, len(rates))):
            for expert, claim in zip(experts, claims, strict=True):
                weight = (data.weight * claim).astype(np.float32)
                expert.run(genes.examples(data)._replace(weight=weight), fold.train, part)
            targets = np.ascontiguousarray(claims[-regions.goals.shape[1] :].T, np.float32)
            gate.run(genes.examples(regions)._replace(goals=targets), fold.train, part)
            self.members_ = tuple(expert.networks[0] for expert in experts)
            self.rule_ = self.gate_ = Gate(gate.networks[0], n_experts)
            fits = self._log_likelihoods(data, claims)
            claims = softmax(np.log(self.gate_.weights_at(X)) + fits, axis=0)

    def _log_likelihoods(self, data: Dataset, claims: np.ndarray) -> np.ndarray:
        """(experts, rows). In regression each expert has a noise variance of its own."""
        outputs, rows = self._member_outputs(data.X), np.arange(len(data.X))
        if self._classify:
            return np.log([self._target.predictions(each)[rows, data.y] for each in outputs])
        squares, weights = np.square([each[0] - data.y for each in outputs]), claims * data.weight
        variance = np.average(squares, 1, weights + 1e-12, keepdims=True) + LEAST_VARIANCE
        return -(squares / variance + np.log(variance)) / 2


class MixtureOfExpertsClassifier(MixtureOfExperts, TableClassifier):
    __doc__ = MixtureOfExperts.__doc__


class MixtureOfExpertsRegressor(MixtureOfExperts, TableRegressor):
    __doc__ = MixtureOfExperts.__doc__
