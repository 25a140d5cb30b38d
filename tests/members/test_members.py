import io
import json
import time
import warnings
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification, make_friedman1
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
)
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.multiclass import OutputCodeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeRegressor
from threadpoolctl import threadpool_info, threadpool_limits

from evoens import EvoEnsembleClassifier, EvoEnsembleRegressor, load
from evoens.inputs.dataset import Dataset, Fold
from evoens.kernels.trees import NO_CUT, choose_cuts
from evoens.members import to_families
from evoens.members.family import Shape
from evoens.storage.foreign import estimator_from_bytes, estimator_to_bytes
from evoens.targets import of_codes

QUICK = dict(population_size=4, n_generations=1, cv=2, n_jobs=1)
BOOSTING, EXTRA = ("trees", 0), ("trees", 2)
CLASSIFIERS = [BOOSTING, EXTRA, (LogisticRegression(), 0), (KNeighborsClassifier(25), 0)]


def fold_of(X, y, n_classes, train=None, groups=None):
    X = np.ascontiguousarray(X, np.float32)
    data = Dataset(
        X, y, of_codes(n_classes), np.ones(len(X), np.float32), np.arange(X.shape[1]), groups
    )
    rows = np.arange(len(X), dtype=np.int32)
    return Fold(data, rows if train is None else rows[train], rows)


def trained(member, fold, check=lambda: None, **changes):
    (family,) = to_families([member[0]], fold.data.target.n_classes > 0).values()
    rng, shape = np.random.default_rng(0), Shape(len(fold.train), fold.data.X.shape[1], 0)
    genes = replace(family.draw(shape, rng, member[1]), **changes)
    return family.train(genes, fold, rng, None, genes.examples(fold.data), check)


def predictions(model, fold):
    return fold.data.target.predictions(model.outputs(fold.data.X, fold.test))


def classes(n_rows=300, n_classes=2):
    return make_classification(
        n_rows, 6, n_informative=4, n_classes=n_classes, flip_y=0.1, random_state=0
    )


@given(st.integers(0, 999))
def test_the_first_cut_is_the_one_that_scikit_learn_chooses(seed):
    rng = np.random.default_rng(seed)
    codes, y = rng.integers(9, size=(3, 80), dtype=np.uint8), rng.normal(size=80)
    tree, offers = np.int32([[0, 0], [NO_CUT] * 2]), np.array([[[c, 9, 0, 0] for c in range(3)]])
    moments = np.float32([np.ones(80), y])
    choose_cuts(
        tree, codes, np.arange(80, dtype=np.uint32), moments, offers, True, np.float32(1e-6)
    )
    stump = DecisionTreeRegressor(max_depth=1).fit(codes.T, y).tree_
    expected = codes[stump.feature[0]] > stump.threshold[0]
    assert np.array_equal(codes[tree[0, 1]] > tree[1, 1], expected)


def test_boosting_is_as_accurate_as_scikit_learns():
    train, test = slice(800), slice(800, None)
    X, y = make_friedman1(1600, noise=1, random_state=0)
    y = (y - y.mean()) / y.std()
    fold = fold_of(X, y, 0, train)
    with threadpool_limits(1):
        theirs = HistGradientBoostingRegressor().fit(X[train], y[train]).predict(X)
    ours = predictions(trained(BOOSTING, fold), fold)[:, 0]
    assert np.std((ours - y)[test]) < np.std((theirs - y)[test])
    X, y = classes(1600, 4)
    fold = fold_of(X, y, 4, train)
    with threadpool_limits(1):
        rival = HistGradientBoostingClassifier(max_iter=30).fit(X[train], y[train])
        theirs = rival.predict_proba(X)
    ours = predictions(trained(BOOSTING, fold), fold)
    assert log_loss(y[test], ours[test]) < log_loss(y[test], theirs[test])


def test_boosting_stops_early_on_noise():
    rng = np.random.default_rng(0)
    model = trained(BOOSTING, fold_of(rng.normal(size=(1500, 5)), rng.normal(size=1500), 0))
    assert len(model.leaves) < model.genes.rounds / 5


@pytest.mark.parametrize("member", CLASSIFIERS)
def test_members_never_read_test_labels_or_masked_columns(member):
    X, y = classes()
    fold = fold_of(X, y, 2, slice(200))
    model = trained(member, fold, excluded=(0, 3))
    assert not {0, 3} & set(model.columns)
    other = fold_of(X * [0, 1, 1, 0, 1, 1], y, 2)
    assert np.array_equal(predictions(model, fold), predictions(model, other))
    flipped = fold_of(X, np.r_[y[:200], 1 - y[200:]], 2, slice(200))
    again = trained(member, flipped, excluded=(0, 3))
    assert np.array_equal(predictions(model, fold), predictions(again, fold))


@pytest.mark.parametrize("member", CLASSIFIERS)
def test_class_weights_cost_shifts_and_bootstrap_move_predictions(member):
    X, y = classes()
    groups = np.arange(len(y)) % 2
    fold = fold_of(np.c_[X, 5 * groups], y, 2, groups=groups)

    def positive(**changes):
        return predictions(trained(member, fold, **changes), fold)[:, 1]

    plain = positive()
    assert positive(class_weights=(0.2, 1.8)).mean() > plain.mean() + 0.02
    shift = positive(cost_shifts=((0, 0.6), (0.6, 0))) - plain
    assert shift[groups == 0].mean() > 0.05 > -0.05 > shift[groups == 1].mean()
    assert np.abs(positive(bootstrap=1) - plain).mean() > 0.005


@pytest.mark.parametrize(
    "member",
    [
        *CLASSIFIERS,
        (SVC(decision_function_shape="ovo"), 0),
        (OutputCodeClassifier(LogisticRegression(), code_size=4), 0),
    ],
)
@pytest.mark.parametrize("seen", [(2,), (0, 3), (0, 2, 3)])
def test_classes_missing_from_a_fold_keep_their_places(member, seen):
    y = np.arange(200) % 4
    X = np.eye(4)[y] + np.random.default_rng(0).normal(0, 0.05, (200, 4))
    fold = fold_of(X, y, 4, np.isin(y, seen))
    shares = predictions(trained(member, fold), fold)
    assert shares.shape == (200, 4)
    assert np.array_equal(shares.argmax(axis=1)[fold.train], y[fold.train])


def test_an_estimator_predicts_as_it_would_alone_and_counts_its_numbers():
    X, y = make_friedman1(100, random_state=0)
    fold = fold_of(X, y, 0)
    model = trained((Ridge(), 0), fold)
    assert predictions(model, fold)[:, 0] == pytest.approx(Ridge().fit(X, y).predict(X), rel=1e-4)
    assert model.n_parameters == 11
    assert trained((DecisionTreeRegressor(max_depth=2), 0), fold).n_parameters == 3 * 2 + 4
    assert trained(BOOSTING, fold, depth=1, rounds=8).n_parameters == 8 * (2 + 2) + 1


@pytest.mark.parametrize("member", [BOOSTING, EXTRA])
def test_trees_look_often_whether_to_stop(member):
    fold, looks = fold_of(*classes(3000), 2), []
    trained(member, fold, lambda: looks.append(time.thread_time()))
    assert len(looks) > 5
    assert np.diff(looks).max() < 0.3


def test_threads_change_neither_the_model_nor_the_process():
    X, y = classes(150, 3)
    members = ("trees", LinearSVC(dual=True, max_iter=10**5), RandomForestClassifier(5))
    model = EvoEnsembleClassifier(members=members, **QUICK | dict(population_size=7))
    alone = model.fit(X, y).member_predictions(X)
    before = list(warnings.filters), threadpool_info()
    assert np.array_equal(model.set_params(n_jobs=3).fit(X, y).member_predictions(X), alone)
    assert (warnings.filters, threadpool_info()) == before
    assert not hasattr(members[1], "coef_")


@pytest.mark.parametrize(
    ("member", "error", "message"),
    [
        (Ridge(), ValueError, "must be classifiers, and Ridge is not"),
        (StandardScaler(), ValueError, "StandardScaler is not"),
        (SVC, TypeError, "an instance of"),
        ("tree", ValueError, "Did you mean 'trees'"),
    ],
)
def test_unfit_members_are_refused(member, error, message):
    with pytest.raises(error, match=message):
        EvoEnsembleClassifier(members=["mlp", member]).fit(*classes())


def test_a_mixed_model_saves_loads_and_goes_on(tmp_path):
    X, y = classes(120, 3)
    members = ("trees", make_pipeline(StandardScaler(), SVC()), KNeighborsClassifier())
    settings = QUICK | dict(members=members, population_size=9, warm_start=True)
    model = EvoEnsembleClassifier(**settings | dict(n_generations=0)).fit(X, y)
    model.save(tmp_path / "model.evoens")
    loaded = load(tmp_path / "model.evoens")
    assert np.array_equal(loaded.member_predictions(X), model.member_predictions(X))
    unbroken = EvoEnsembleClassifier(**settings).fit(X, y)
    loaded.set_params(n_generations=1).fit(X, y)
    assert np.array_equal(loaded.predict_proba(X), unbroken.predict_proba(X))


class Homemade(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.mean_ = y.mean()
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_)


@pytest.mark.parametrize(
    "member", [Homemade(), make_pipeline(FunctionTransformer(lambda X: X), Ridge())]
)
def test_what_could_not_be_loaded_is_not_saved(member, tmp_path):
    model = EvoEnsembleRegressor(members=member, **QUICK).fit(*make_friedman1(60, random_state=0))
    with pytest.raises(TypeError, match="without pickle"):
        model.save(tmp_path / "model.evoens")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "estimator",
    [HistGradientBoostingClassifier(max_iter=3), CalibratedClassifierCV(LinearSVC(), cv=2)],
)
def test_estimators_survive_as_bytes(estimator):
    X, y = classes(100, 3)
    with threadpool_limits(1):
        loaded = estimator_from_bytes(estimator_to_bytes(estimator.fit(X, y)))
        assert np.array_equal(loaded.predict_proba(X), estimator.predict_proba(X))


def rewritten(
    change=lambda parts, files: None, compression=zipfile.ZIP_STORED, kind=LinearRegression
):
    X = np.random.default_rng(0).normal(size=(3, 5000))
    source = zipfile.ZipFile(io.BytesIO(estimator_to_bytes(kind().fit(X, X[:, 0]))))
    files = {name: source.read(name) for name in source.namelist()}
    schema, stream = json.loads(files["schema.json"]), io.BytesIO()
    change(schema["content"]["content"], files)
    with zipfile.ZipFile(stream, "w", compression) as archive:
        for name, content in (files | {"schema.json": json.dumps(schema)}).items():
            archive.writestr(name, content)
    return stream.getvalue()


def names_a_function(parts, files):
    parts["tol"] = {"__class__": "getcwd", "__module__": "os", "__loader__": "FunctionNode"}


def claims_a_huge_array(parts, files):
    name = parts["coef_"]["file"]
    files[name] = files[name].replace(b"(5000,), }      ", b"(5000000000,), }")


def repeats_an_array(parts, files):
    parts["tol"] = {"__class__": "list", "__module__": "builtins", "__loader__": "ListNode"}
    parts["tol"]["content"] = [parts["coef_"] | {"__id__": n + 1} for n in range(100)]


def hides_a_repeat(parts, files):
    parts["tol"]["__id__"] = parts["coef_"]["__id__"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (names_a_function, "os.getcwd"),
        (claims_a_huge_array, "larger than the file"),
        (repeats_an_array, "unfolds"),
        (hides_a_repeat, "share an id"),
    ],
)
def test_altered_estimators_are_refused(change, message):
    with pytest.raises((TypeError, ValueError), match=message):
        estimator_from_bytes(rewritten(change))


@pytest.mark.parametrize(("n_arguments", "message"), [(4, "not plain data"), (3, "unfolds")])
def test_a_tree_cannot_claim_more_columns_than_the_file_holds(n_arguments, message):
    def change(parts, files):
        arguments = parts["tree_"]["__reduce__"]["args"]["content"]
        del arguments[n_arguments:]  # with three, it is a tree of an earlier scikit-learn
        for count in (arguments[0], parts["n_features_in_"]):
            count.update(content=str(10**11), __id__=1)

    with pytest.raises(ValueError, match=message):
        estimator_from_bytes(rewritten(change, kind=DecisionTreeRegressor))


def test_compressed_estimators_are_refused():
    assert estimator_from_bytes(rewritten()).coef_.shape == (5000,)
    with pytest.raises(ValueError, match="compressed"):
        estimator_from_bytes(rewritten(compression=zipfile.ZIP_DEFLATED))
