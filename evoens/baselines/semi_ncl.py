"""Semi-supervised negative correlation learning with RBF networks."""

import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy.linalg import block_diag, eigvalsh
from scipy.spatial.distance import pdist, squareform
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils._param_validation import StrOptions

from evoens.baselines.base import (
    AUTO,
    CONSTRAINTS,
    POSITIVE,
    Baseline,
    equal_weights,
    network_genes,
)
from evoens.ensemble.ensemble import mean_outputs
from evoens.ensemble.rules import WeightedSum
from evoens.estimators.base import ROWS_PER_CHUNK, TableClassifier, TableRegressor
from evoens.inputs.dataset import Dataset, Fold
from evoens.kernels.descent import IDENTITY
from evoens.members.networks.genes import Genes
from evoens.members.networks.network import Network
from evoens.members.networks.rbf import RBF
from evoens.members.networks.training import Trainer
from evoens.targets.base import Truth

MAX_SWEEPS, TOLERANCE = 2000, 1e-6


@dataclass(eq=False, repr=False)
class SemiNCL(Baseline):
    """RBF networks that fit the labelled rows and are rewarded for differing on all rows.

    Member i minimises the mean of (f_i - y)² over N labelled rows, less λ times the mean of
    (f_i - f̄)² over all rows, plus α/N · ‖w_i‖². Classes are fitted as ±1.

    Parameters
    ----------
    n_members, hidden_units : the number of networks, and of Gaussians in each
    penalty : λ. It must be below `penalty_bound_`; "auto" is half of that, and 0.5 at most.
    alpha : α
    solver : "inverse" solves for all output weights at once, "distributed" member by member.
        "gradient" starts from that solution and also moves the centres and widths.
    spread : the Gaussians' width, in mean distances between neighbouring centres
    epochs : for "gradient"
    random_state : a seed

    Attributes
    ----------
    penalty_ : the λ in use
    penalty_bound_ : the λ above which the loss has no minimum; it depends on the rows and on α
    """

    _parameter_constraints = CONSTRAINTS | {
        "alpha": [POSITIVE],
        "penalty": [AUTO, Real],
        "solver": [StrOptions({"inverse", "distributed", "gradient"})],
    }

    n_members: int = 10
    _: KW_ONLY
    hidden_units: Any = (50,)
    penalty: float | str = "auto"
    alpha: float = 0.03
    solver: str = "inverse"
    spread: float = 3.0
    epochs: float | str = "auto"
    random_state: Any = 0

    def fit(self, X: Any, y: Any, sample_weight: Any = None, X_unlabeled: Any = None) -> Self:
        """`X_unlabeled` has the columns of X, and is scaled by X's statistics."""
        with self._draft() as draft:
            data = draft._prepare(*draft._check_inputs(X, y, sample_weight))
            unlabelled = data.X[:0] if X_unlabeled is None else draft._encode(X_unlabeled)
            draft._learn_with(data, unlabelled, np.random.default_rng(draft._seed()))
        return self

    def _learn_with(self, data: Dataset, unlabelled: np.ndarray, rng: np.random.Generator) -> None:
        n_labelled, padding = len(data.X), (0, len(unlabelled))
        X, y = np.vstack([data.X, unlabelled]), np.pad(data.y, padding)
        both = Dataset(X, y, data.target, np.pad(data.weight, padding), data.source)
        if data.target.n_classes:
            both.goals = 2 * both.goals - 1
        # The weight of each row in the penalty, t = N / (N + V) included.
        reach = np.pad(data.weight, padding, constant_values=1) * np.float32(n_labelled / len(X))
        settings = dict(focus=0.0, l2=self.alpha, learning_rate=0.005)
        genes = network_genes("rbf", self.hidden_units, X.shape, self.epochs, **settings)
        fold = Fold.whole(both)
        members = [_placed(genes, fold, self.spread, own) for own in rng.spawn(self.n_members)]
        problem = Quadratic.of(members, both, reach, self.alpha)
        self.penalty_bound_ = bound = problem.bound()
        self.penalty_ = min(bound, 1) / 2 if self.penalty == "auto" else float(self.penalty)
        if not 0 <= self.penalty_ < bound:
            raise ValueError(
                f"penalty={self.penalty} is outside the stable range for these rows: from 0 to the "
                f"bound {bound:.4g}, where the loss ceases to have a minimum. A larger alpha "
                "raises the bound."
            )
        solve = problem.sweep if self.solver == "distributed" else problem.solve
        members = list(map(_with_output, members, solve(self.penalty_), strict=True))
        if self.solver == "gradient":
            trainer = Trainer(members, rng)
            examples = genes.examples(both)._replace(
                link=IDENTITY, penalty=reach * np.float32(self.penalty_)
            )
            trainer.run(examples, fold.train, trainer.schedule(len(X), genes.epochs))
            members = trainer.networks
        truth = Truth(data.y, data.weight / n_labelled, data.target)
        outputs = mean_outputs(tuple(members), data.X)
        scale = 2 * truth.best_scale(2 * outputs) if data.target.n_classes else 1.0
        self.members_ = tuple(_with_output(m, m.layers[2] * scale) for m in members)  # to logits
        self.rule_ = WeightedSum(equal_weights(self.n_members))


@dataclass(frozen=True, eq=False)
class Quadratic:
    """With the Gaussians fixed, the summed loss is wᵀ(fit - λ · ambiguity)w - 2 wᵀ pull."""

    fit: np.ndarray  # blockdiag(L_i L_iᵀ + αI)
    ambiguity: np.ndarray  # t · (blockdiag(Φ_i Φ_iᵀ) - Φ Φᵀ / M)
    pull: np.ndarray  # (members, weights, outputs): L_i y

    @classmethod
    def of(cls, members: Sequence[Network], data: Dataset, reach: np.ndarray, alpha: float) -> Self:
        n_members, size = len(members), len(members[0].layers[2])
        bases = [_with_output(member, np.eye(size)) for member in members]
        own = np.zeros((n_members, size, size))
        joint = np.zeros((n_members * size,) * 2)
        pull = np.zeros((n_members, size, data.goals.shape[1]))
        for start in range(0, len(data.X), ROWS_PER_CHUNK):
            rows = np.arange(start, min(start + ROWS_PER_CHUNK, len(data.X)), dtype=np.int32)
            values = np.array([basis.outputs(data.X, rows) for basis in bases], float)
            labelled = values * data.weight[rows]
            own += labelled @ values.mT
            pull += labelled @ data.goals[rows]
            reached = values.reshape(len(joint), -1) * np.sqrt(reach[rows], dtype=float)
            joint += reached @ reached.T
        same_member = block_diag(*np.ones_like(own))
        fit = block_diag(*own) + alpha * np.eye(len(joint))
        return cls(fit, joint * (same_member - 1 / n_members), pull)

    def bound(self) -> float:
        """The λ at which the matrix stops being positive definite."""
        largest = float(eigvalsh(self.ambiguity, self.fit)[-1])
        return 1 / largest if largest > 0 else np.inf

    def solve(self, penalty: float) -> np.ndarray:
        pull = self.pull.reshape(len(self.fit), -1)
        return np.linalg.solve(self.fit - penalty * self.ambiguity, pull).reshape(self.pull.shape)

    def sweep(self, penalty: float) -> np.ndarray:
        """Each member in turn solves for its own weights, given the others' outputs."""
        n_members, size, n_outputs = self.pull.shape
        rows = (self.fit - penalty * self.ambiguity).reshape(n_members, size, -1)
        inverses = [np.linalg.inv(rows[i, :, i * size : (i + 1) * size]) for i in range(n_members)]
        weights = np.zeros(self.pull.shape)
        for _ in range(MAX_SWEEPS):
            before = weights.copy()
            for i, inverse in enumerate(inverses):
                weights[i] = 0  # what remains of the product is λt/M · Φ_i Σ_{j≠i} f_j
                weights[i] = inverse @ (self.pull[i] - rows[i] @ weights.reshape(-1, n_outputs))
            if np.abs(weights - before).max() <= TOLERANCE * np.abs(weights).max():
                return weights
        message = f"The members had not settled after {MAX_SWEEPS} sweeps. Lower the penalty."
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
        return weights


def _placed(genes: Genes, fold: Fold, spread: float, rng: np.random.Generator) -> Network:
    """A network whose centres are pools of rows, and whose widths follow the gaps between them."""
    network = RBF.initialise(genes, fold, rng)
    centres = np.unique(network.layers[0].T * np.exp(network.log_gains), axis=0)
    gap = np.sort(squareform(pdist(centres)))[:, 1].mean() if len(centres) > 1 else 1.0
    return replace(network, log_gains=network.log_gains - np.float32(np.log(spread * gap)))


def _with_output(network: Network, weights: np.ndarray) -> Network:
    return replace(network, layers=(*network.layers[:2], weights.astype(np.float32)))


class SemiNCLClassifier(SemiNCL, TableClassifier):
    __doc__ = SemiNCL.__doc__


class SemiNCLRegressor(SemiNCL, TableRegressor):
    __doc__ = SemiNCL.__doc__
