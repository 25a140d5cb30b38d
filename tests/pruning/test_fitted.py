import numpy as np
import pandas as pd
import pytest
import skops.io
from scipy.sparse import csr_array
from sklearn import ensemble as sk
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from evoens.pruning import METHODS, prune
from tests.support.models import classifier

pytestmark = pytest.mark.filterwarnings("error")

ROWS, CODES = make_classification(400, 6, n_informative=4, n_classes=3, random_state=0)
X = pd.DataFrame(ROWS, columns=list("abcdef"))
LABELS = np.array(["low", "mid", "high"])[CODES]
VALUES = ROWS[:, 0] * 3 + np.sin(ROWS[:, 1])
VOTERS = [
    ("linear", LogisticRegression()),
    ("gone", "drop"),
    ("bayes", GaussianNB()),
    ("tree", DecisionTreeClassifier(max_depth=3)),
]


def forest(rows=X):
    return sk.RandomForestClassifier(20, random_state=0).fit(rows[:200], LABELS[:200])


@pytest.mark.parametrize(
    "ensemble",
    [
        sk.BaggingClassifier(max_features=3, bootstrap_features=True, random_state=0),
        sk.BaggingClassifier(KNeighborsClassifier(1), max_samples=3, random_state=0),
        sk.BaggingClassifier(RidgeClassifier(), n_estimators=7, random_state=0),
        sk.BaggingRegressor(max_features=0.5, random_state=0),
        sk.RandomForestClassifier(8, max_depth=3, random_state=0),
        sk.ExtraTreesRegressor(8, random_state=0),
        sk.AdaBoostClassifier(n_estimators=10, random_state=0),
        sk.AdaBoostClassifier(DecisionTreeClassifier(), random_state=0),  # stops after one
        sk.VotingClassifier(VOTERS, voting="soft", weights=[1, 9, 2, 4]),
        sk.VotingClassifier(VOTERS, weights=[2, 9, 3, 4]),
        sk.VotingRegressor([("linear", Ridge()), ("tree", DecisionTreeRegressor())]),
    ],
    ids=lambda ensemble: type(ensemble).__name__,
)
def test_keeping_everyone_reproduces_the_ensemble(ensemble):
    y = LABELS if is_classifier(ensemble) else VALUES
    ensemble.fit(X[:200], y[:200])
    pruned = prune(ensemble, X[200:], y[200:], "greedy", n_members=len(ensemble.estimators_))
    if not is_classifier(ensemble):
        assert pruned.predict(X) == pytest.approx(ensemble.predict(X))
    elif hasattr(ensemble, "predict_proba") and not isinstance(ensemble, sk.AdaBoostClassifier):
        assert pruned.predict_proba(X) == pytest.approx(ensemble.predict_proba(X))
    else:
        assert (pruned.predict(X) == ensemble.predict(X)).all()


@pytest.mark.parametrize("method", METHODS)
def test_only_the_kept_members_remain(method):
    original = forest()
    pruned = prune(original, X[200:], LABELS[200:], method, random_state=0)
    assert len(original.estimators_) == 20
    assert pruned.estimators_ == [original.estimators_[index] for index in pruned.kept_]
    assert len(pruned.kept_) < 20 or method in ("optimal", "least_squares")
    probabilities = pruned.predict_proba(X)
    assert probabilities.min() >= 0 and probabilities.sum(axis=1) == pytest.approx(1)
    assert pruned.score(X[200:], LABELS[200:]) > original.score(X[200:], LABELS[200:]) - 0.1


def test_a_list_whose_members_know_different_classes():
    rows = [LABELS != "high", LABELS != "low"]
    members = [LogisticRegression().fit(X[some], LABELS[some]) for some in rows]
    pruned = prune(members, X, LABELS, "greedy", n_members=2)
    assert pruned.classes_.tolist() == ["high", "low", "mid"]
    assert pruned.predict_proba(X)[:, 1] == pytest.approx(members[0].predict_proba(X)[:, 0] / 2)


def test_a_pipeline_keeps_its_preprocessing():
    model = make_pipeline(StandardScaler(), sk.AdaBoostRegressor(random_state=0)).fit(X, VALUES)
    pruned = prune(model, X, VALUES, n_members=5)
    assert len(pruned[-1].estimators_) <= 5 < len(model[-1].estimators_)
    assert pruned.score(X, VALUES) > 0.95


def test_sparse_rows_missing_values_and_renamed_columns():
    gaps = np.where(ROWS > 2, np.nan, ROWS)
    for rows in (csr_array(ROWS), gaps):
        model = sk.BaggingRegressor(max_features=4, random_state=0).fit(rows, VALUES)
        pruned = prune(model, rows, VALUES, "greedy", n_members=10)
        assert pruned.predict(rows) == pytest.approx(model.predict(rows))
    with pytest.raises(ValueError, match="feature names"):
        prune(forest(), X, LABELS).predict(X[list("bacdef")])


def test_the_result_can_be_calibrated_and_saved_without_pickle():
    pruned = prune(forest(), X[200:], LABELS[200:])
    assert (clone(pruned).predict(X) == pruned.predict(X)).all()
    assert CalibratedClassifierCV(pruned).fit(X[200:], LABELS[200:]).score(X, LABELS) > 0.7
    saved = skops.io.dumps(pruned)
    loaded = skops.io.loads(saved, trusted=skops.io.get_untrusted_types(data=saved))
    assert (loaded.predict_proba(X) == pruned.predict_proba(X)).all()


def test_an_evolved_model_keeps_the_members_that_count():
    model = classifier(population_size=8).fit(X[:200], LABELS[:200])
    pruned = prune(model, X[200:300], LABELS[200:300], "greedy", n_members=2)
    assert len(pruned.members_of()) == 2 and len(model.population_) == 8
    assert pruned.score(X[300:], LABELS[300:]) > model.score(X[300:], LABELS[300:]) - 0.08


def test_what_cannot_be_pruned_is_named():
    regressor = Ridge().fit(X, VALUES)
    two_targets = sk.RandomForestRegressor(2).fit(X, ROWS[:, :2])
    for ensemble, y, error, message in [
        (sk.GradientBoostingRegressor(), VALUES, TypeError, "corrects those before it"),
        (regressor, VALUES, TypeError, "Cannot prune a Ridge"),
        ([regressor, GaussianNB().fit(X, LABELS)], VALUES, TypeError, "all classifiers or all"),
        ([], VALUES, ValueError, "empty"),
        (sk.RandomForestRegressor(), VALUES, NotFittedError, "not fitted"),
        (two_targets, VALUES, ValueError, "several targets"),
        (forest(), CODES, ValueError, "not among the classes"),
    ]:
        with pytest.raises(error, match=message):
            prune(ensemble, X, y)
