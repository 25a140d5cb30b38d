"""One MLP or RBF network as an estimator, alone or as a member of any ensemble."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from evoens.baselines.base import Baseline, equal_weights, network_genes
from evoens.ensemble.rules import WeightedSum
from evoens.estimators.base import TableClassifier, TableRegressor
from evoens.estimators.validation import Table
from evoens.inputs.dataset import Dataset, Fold
from evoens.members.networks.training import train


@dataclass(eq=False, repr=False)
class SingleNetwork(Baseline):
    """One network, trained by AdamW.

    Parameters
    ----------
    hidden_units : the width of each hidden layer; an RBF network has one
    epochs, batch_size : "auto" follows the number of rows
    learning_rate : the peak of a schedule that warms up and then decays
    alpha : the penalty alpha/2 · w² on the summed loss; for RBF, on the output weights
    random_state : a seed
    """

    _family = "mlp"

    hidden_units: Any = (64,)
    _: KW_ONLY
    epochs: float | str = "auto"
    batch_size: int | str = "auto"
    learning_rate: float = 0.02
    alpha: float = 2.0
    random_state: Any = 0

    def _prepare(self, table: Table, y: np.ndarray, weights: np.ndarray) -> Dataset:
        # Ensembles pass a bootstrap sample as weights, and it may miss a class or hold one row.
        # A trace of weight keeps `classes_` whole and the fit possible.
        traced = np.arange(min(len(y), 2) * (np.count_nonzero(weights) < 2))
        if self._classify and not weights.all():
            _, first, codes = np.unique(y, return_index=True, return_inverse=True)
            traced = np.r_[traced, first[np.bincount(codes, weights) == 0]]
        weights = weights.copy()
        weights[traced] += weights.max() * 1e-9
        return super()._prepare(table, y, weights)

    def _learn(self, data: Dataset, rng: np.random.Generator) -> None:
        sizes = (self.hidden_units, data.X.shape, self.epochs, self.batch_size)
        genes = network_genes(self._family, *sizes, self.alpha, learning_rate=self.learning_rate)
        self.members_ = (train(genes, Fold.whole(data), rng),)
        self.rule_ = WeightedSum(equal_weights(1))


class MLPClassifier(SingleNetwork, TableClassifier):
    __doc__ = SingleNetwork.__doc__


class MLPRegressor(SingleNetwork, TableRegressor):
    __doc__ = SingleNetwork.__doc__


class RBFClassifier(SingleNetwork, TableClassifier):
    __doc__ = SingleNetwork.__doc__
    _family = "rbf"


class RBFRegressor(SingleNetwork, TableRegressor):
    __doc__ = SingleNetwork.__doc__
    _family = "rbf"
