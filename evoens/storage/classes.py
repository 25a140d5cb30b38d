"""The only classes that a file can ask for. Stored names never change; homes may."""

from functools import cache
from importlib import import_module

from evoens.homes import BASELINE_HOMES

HOMES = {
    **BASELINE_HOMES,
    "BoostedTrees": "evoens.networks.boosting",
    "CNNE": "evoens.selection.cnne",
    "Column": "evoens.data.tables.schema",
    "Correction": "evoens.networks.correction",
    "DIVACE": "evoens.selection.divace",
    "DIVACEHybrid": "evoens.selection.divace",
    "Encoder": "evoens.data.encoding",
    "Ensemble": "evoens.ensemble.ensemble",
    "EvoEnsembleClassifier": "evoens.estimators.evolved",
    "EvoEnsembleRegressor": "evoens.estimators.evolved",
    "Gate": "evoens.ensemble.learned",
    "FittedEstimator": "evoens.networks.foreign",
    "FittedMember": "evoens.baselines.members",
    "Genes": "evoens.networks.genes",
    "Individual": "evoens.ensemble.individual",
    "Inputs": "evoens.networks.inputs",
    "Learner": "evoens.baselines.stream",
    "Lens": "evoens.networks.correction",
    "MLP": "evoens.networks.mlp",
    "Member": "evoens.pruning.predictors",
    "MNCL": "evoens.selection.mrncl",
    "MRNCL": "evoens.selection.mrncl",
    "PrunedClassifier": "evoens.pruning.predictors",
    "PrunedRegressor": "evoens.pruning.predictors",
    "RBF": "evoens.networks.rbf",
    "Regions": "evoens.ensemble.learned",
    "State": "evoens.evolution.state",
    "Target": "evoens.data.target",
    "Vote": "evoens.ensemble.voting",
    "WeightedMean": "evoens.ensemble.ensemble",
    "WeightedSum": "evoens.ensemble.ensemble",
    "WinnerTakesAll": "evoens.ensemble.voting",
    "Writing": "evoens.data.frames",
}


def is_storable(kind: type) -> bool:
    return HOMES.get(kind.__name__) == kind.__module__


@cache
def stored_class(name: str) -> type:
    return getattr(import_module(HOMES[name]), name)
