"""Negative correlation learning."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from evoens.baselines.base import Baseline, equal_weights, network_genes
from evoens.ensemble.rules import WeightedSum
from evoens.estimators.base import TableClassifier, TableRegressor
from evoens.inputs.dataset import Dataset, Fold
from evoens.members.networks.training import NETWORKS, Trainer, train
from evoens.threads import single_threaded_blas, thread_count


def check_penalty(penalty: float) -> None:
    if not 0 <= penalty <= 1:
        raise ValueError(
            f"penalty={penalty} is outside the stable range, 0 to 1. Above the bound 1 the summed "
            "loss has no minimum, and below 0 it rewards members for agreeing."
        )


@dataclass(eq=False, repr=False)
class NCL(Baseline):
    """Networks trained together, each on (1 - penalty) · own loss + penalty · the ensemble's.

    For squared error that is ½(f_i - y)² - ½λ(f_i - f̄)². Classifiers use cross-entropy and
    average logits.

    Parameters
    ----------
    n_members : the number of networks
    hidden_units, epochs, batch_size, learning_rate, alpha : of each network; see `MLPClassifier`
    penalty : λ, from 0 (independent members) to 1 (only the ensemble's loss counts)
    family : "mlp" or "rbf"
    n_jobs : threads, used if `penalty` is 0. The model does not depend on it.
    random_state : a seed
    """

    n_members: int = 10
    _: KW_ONLY
    hidden_units: Any = (32,)
    epochs: float | str = "auto"
    batch_size: int | str = "auto"
    penalty: float = 0.5
    learning_rate: float = 0.02
    alpha: float = 2.0
    family: str = "mlp"
    n_jobs: int | None = -1
    random_state: Any = 0

    def _learn(self, data: Dataset, rng: np.random.Generator) -> None:
        check_penalty(self.penalty)
        sizes = (self.hidden_units, data.X.shape, self.epochs, self.batch_size)
        genes = network_genes(self.family, *sizes, self.alpha, learning_rate=self.learning_rate)
        fold, streams = Fold.whole(data), rng.spawn(self.n_members)
        self.rule_ = WeightedSum(equal_weights(self.n_members))
        if not self.penalty:
            train_alone = single_threaded_blas()(lambda own: train(genes, fold, own))
            with ThreadPoolExecutor(thread_count(self.n_jobs)) as pool:
                self.members_ = tuple(pool.map(train_alone, streams))
            return
        # Members exchange outputs at every step, far too often to share the work among threads.
        trainer = Trainer([NETWORKS[self.family].initialise(genes, fold, s) for s in streams], rng)
        examples = genes.examples(data)._replace(penalty=data.weight * np.float32(self.penalty))
        trainer.run(examples, fold.train, trainer.schedule(len(data.X), genes.epochs))
        self.members_ = tuple(trainer.networks)


class NCLClassifier(NCL, TableClassifier):
    __doc__ = NCL.__doc__


class NCLRegressor(NCL, TableRegressor):
    __doc__ = NCL.__doc__
