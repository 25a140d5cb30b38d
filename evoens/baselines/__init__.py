"""The established methods to set beside an evolved ensemble. Each is importable from `evoens`."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from evoens.catalogue import BASELINE_MODULES


def _baseline(stem: str, **settings: Any) -> Callable[[bool, int], Any]:
    def make(classify: bool, seed: int) -> Any:
        name = stem + ("Classifier" if classify else "Regressor")
        if name not in BASELINE_MODULES:
            raise ValueError(f"{stem}Classifier is for classification only.")
        return getattr(import_module(BASELINE_MODULES[name]), name)(random_state=seed, **settings)

    return make


# name: a function of (classify, seed) that gives an unfitted estimator
BASELINES = {
    "mlp": _baseline("MLP"),
    "rbf": _baseline("RBF"),
    "ncl": _baseline("NCL"),
    "rncl": _baseline("RNCL"),
    "semi_ncl": _baseline("SemiNCL"),
    "bagging": _baseline("Bagging"),
    "random_subspaces": _baseline("Bagging", bootstrap=False, max_features=0.5),
    "random_forest": _baseline("RandomForest"),
    "adaboost": _baseline("AdaBoost"),
    "arcing": _baseline("Arcing"),
    "stacking": _baseline("Bagging", combiner="stacking"),
    "regionboost": _baseline("Bagging", combiner="regionboost"),
    "mixture_of_experts": _baseline("MixtureOfExperts"),
    "online_bagging": _baseline("OnlineBagging"),
    "online_boosting": _baseline("OnlineBoosting"),
    "online_ncl": _baseline("OnlineNCL"),
    "oversampling": _baseline("Rebalanced", method="over"),
    "undersampling": _baseline("Rebalanced", method="under"),
    "smote": _baseline("Rebalanced", method="smote"),
    "cost_sensitive": _baseline("Rebalanced", method="cost"),
    "smoteboost": _baseline("SMOTEBoost"),
    "rareboost": _baseline("RareBoost"),
}
