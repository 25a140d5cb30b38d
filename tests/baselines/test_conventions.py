import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

import evoens
from evoens.baselines import BASELINES
from evoens.catalogue import BASELINE_MODULES
from evoens.estimators.base import EXPECTED_FAILED_CHECKS
from evoens.pruning import prune


def small(model):
    settings = {"n_members": 2, "hidden_units": (12,), "n_updates": 2, "n_jobs": 1}
    return model.set_params(**{k: v for k, v in settings.items() if k in model.get_params()})


def messy_table(classify, n_rows=300, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.normal(5e4, 1e3, n_rows), "b": rng.choice(list("xyz"), n_rows)})
    score = (X["a"] - 5e4) / 1e3 + 2 * (X["b"] == "x")
    X["gaps"] = np.where(rng.random(n_rows) < 0.1, np.nan, 1.0)
    return X, np.where(score > 1.2, "yes", "no") if classify else 100 + 10 * score.to_numpy()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", BASELINE_MODULES)
def test_scikit_learn_checks(name):
    check_estimator(small(getattr(evoens, name)()), expected_failed_checks=EXPECTED_FAILED_CHECKS)


@pytest.mark.parametrize("classify", [True, False])
@pytest.mark.parametrize("name", BASELINES)
def test_learns_saves_and_prunes(name, classify, tmp_path):
    if not classify and is_for_classes(name):
        with pytest.raises(ValueError, match="classification only"):
            BASELINES[name](classify, 0)
        return
    model, (X, y) = small(BASELINES[name](classify, 0)), messy_table(classify)
    if name == "random_subspaces":
        model.set_params(n_members=8, max_features=0.8)
    X_new, y_new = messy_table(classify, seed=1)
    assert model.fit(X, y).score(X_new, y_new) > 0.8
    answer = "predict_proba" if classify else "predict"
    expected = getattr(model, answer)(X_new)
    again = clone(model).set_params(**{"n_jobs": 2} if hasattr(model, "n_jobs") else {}).fit(X, y)
    model.save(tmp_path / "model.evoens")
    for twin in (again, evoens.load(tmp_path / "model.evoens")):
        np.testing.assert_array_equal(getattr(twin, answer)(X_new), expected)
    best = max(model.with_weights(w).score(X_new, y_new) for w in np.eye(len(model.members_)))
    assert prune(model, X_new, y_new, "greedy").score(X_new, y_new) > best - 0.05


def is_for_classes(name):
    return type(BASELINES[name](True, 0)).__name__[:-10] + "Regressor" not in BASELINE_MODULES


def test_a_failed_fit_leaves_the_earlier_model():
    X, y = messy_table(True)
    model = evoens.NCLClassifier(2).fit(X, y)
    before = model.predict_proba(X)
    with pytest.raises(ValueError, match="bound 1"):
        model.set_params(penalty=1.1).fit(X[["b"]], y)
    np.testing.assert_array_equal(model.predict_proba(X), before)


def test_networks_are_members_of_scikit_learns_ensembles():
    X = np.random.default_rng(0).normal(size=(40, 2))
    y = X[:, 0] == X[:, 0].max()  # many bootstrap samples miss the one rare row
    bagged = ensemble.BaggingClassifier(evoens.RBFClassifier(4), 6, random_state=0).fit(X, y)
    assert all(len(member.classes_) == 2 for member in bagged.estimators_)


def test_a_pruned_forest_is_saved(tmp_path):
    X = np.random.default_rng(0).normal(size=(100, 3))
    y = X[:, 0] > X[:, 1]
    forest = ensemble.RandomForestClassifier(4, random_state=0).fit(X[:50], y[:50])
    pruned = prune(forest, X[50:], y[50:], "greedy")
    pruned.save(tmp_path / "pruned.evoens")
    loaded = evoens.load(tmp_path / "pruned.evoens")
    np.testing.assert_array_equal(loaded.predict_proba(X), pruned.predict_proba(X))
