"""Crossover and mutation.

A mutation is `f(network, rng)` and a crossover is `f(first, second, rng)`. Both return a changed
copy, or None where they do not apply. They are called once per twin, each time with an equally
seeded `rng`, and a crossover's parents are twins of the same fold, so nothing leaks across folds.
"""

from evoens.members.networks.genes import Genes
from evoens.members.networks.mlp import MLP
from evoens.members.networks.network import Network
from evoens.members.networks.rbf import RBF
from evoens.operators.breeder import Breeder
from evoens.operators.child import Child

__all__ = ["MLP", "RBF", "Breeder", "Child", "Genes", "Network"]
