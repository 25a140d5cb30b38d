"""The estimators as scikit-learn and its users meet them."""

import datetime as dt
import pickle
import random
import warnings
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from joblib import Parallel, delayed
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection as selection
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_info, threadpool_limits

from evoens import load
from evoens.data.splits import make_splits
from evoens.estimators.base import EXPECTED_FAILED_CHECKS
from evoens.estimators.validation import as_groups
from evoens.threads import single_threaded_blas
from tests.support.models import assert_same_run, classifier, people, regressor

X, Y, CONTEXT = people()
HIGH = np.arange(60) % 2 == 1
STEPS = HIGH * 10 + np.arange(60) % 3
DAYS = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(STEPS, "D"))
QUICK = dict(members="mlp", population_size=2, n_generations=0)


@parametrize_with_checks(
    [classifier(**QUICK), regressor(**QUICK)],
    expected_failed_checks=lambda _: EXPECTED_FAILED_CHECKS,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_pipeline_cross_validation_and_grid_search():
    pipeline = make_pipeline(FunctionTransformer(lambda table: table.iloc[:, ::-1]), classifier())
    assert selection.cross_val_score(pipeline, X, Y, cv=2).mean() > 0.75
    grid = {"algorithm": ["nsga2", "moead", "random"]}
    search = selection.GridSearchCV(regressor(), grid, cv=2, error_score="raise")
    assert search.fit(X, X["pay"] + 2 * X["age"]).best_score_ > 0.8


COLUMNS = {
    "uint8": STEPS.astype(np.uint8),
    "float16": STEPS.astype(np.float16),
    "large offset": STEPS + 1_700_000_000_000,
    "tiny": STEPS * 1e-30,
    "huge": STEPS * 1e290,
    "sentinel": np.r_[-3.4e38, STEPS[1:]],
    "largest float": np.r_[np.array([-1, 1]) * np.finfo(float).max, STEPS[2:]],
    "bool": HIGH,
    "only gaps tell": np.where(HIGH, np.nan, 1.0),
    **{
        str(dtype): pd.Series(values, dtype=dtype).mask(np.arange(60) == 4)
        for values, dtypes in [
            (STEPS, ["Int64", "Float32", "category", object, "int64[pyarrow]", "Sparse[float]"]),
            (HIGH, ["boolean", "bool[pyarrow]"]),
            (STEPS.astype(str), ["string", "str", pd.ArrowDtype(pa.string())]),
            (DAYS, ["datetime64[s]", "datetime64[ns]", "timestamp[us][pyarrow]"]),
            (DAYS.dt.date, ["date32[pyarrow]"]),
            (DAYS - DAYS[0], ["timedelta64[ns]", "duration[s][pyarrow]"]),
            (list(map(Decimal, STEPS.tolist())), [pd.ArrowDtype(pa.decimal128(5, 1))]),
        ]
        for dtype in dtypes
    },
    "zoned": DAYS.dt.tz_localize("Asia/Tokyo"),
    "far dates": [dt.date(9999 if high else 1500, 12, 31) for high in HIGH],
    "python timedelta": pd.Series([dt.timedelta(int(step)) for step in STEPS], dtype=object),
    "time": [dt.time(step) for step in STEPS],
    "period": DAYS.dt.to_period("D"),
    "interval": pd.cut(STEPS, 2),
    "decimal": [None, *map(Decimal, STEPS[1:].tolist())],
    "bytes": [b"\xff" if high else b"a" for high in HIGH],
    "mixed": pd.Series(["n/a" if high else 1.5 for high in HIGH], dtype=object),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", COLUMNS)
def test_every_column_type_is_learned_from_and_saved(name, tmp_path):
    if name == "far dates":
        pytest.importorskip("pandas", "3")  # earlier ones refuse them
    table = pd.DataFrame({"x": COLUMNS[name], "constant": 1, "empty": None})
    model = classifier(**QUICK).fit(table, HIGH)
    assert model.score(table, HIGH) > 0.95 and model.features_ == ("x",)
    model.save(tmp_path / "m")
    loaded = load(tmp_path / "m")
    rows = [loaded.predict_proba(table.iloc[[row]])[0] for row in range(6)]
    assert_array_equal(rows, model.predict_proba(table)[:6])


LABELS = {
    "bool": HIGH,
    "negative": np.where(HIGH, 7, -1),
    "large": np.where(HIGH, np.uint64(2**63 + 1), np.uint64(2**63 + 2)),
    "halves": np.where(HIGH, 0.5, 1.5),
    "list": ["nan" if high else "é\n" for high in HIGH],
    "bytes": np.where(HIGH, b"a", b"b").astype(object),
    "nullable": pd.Series(HIGH, dtype="boolean"),
    "Int64": pd.Series(HIGH, dtype="Int64"),
    "string": pd.Series(HIGH, dtype="string"),
    "StringDType": HIGH.astype(np.dtypes.StringDType()),
    "category": pd.Categorical(np.where(HIGH, "hi", "lo"), ["unused", "lo", "hi"], ordered=True),
    "interval": pd.Series(pd.cut(STEPS, 2)),
    "decimal": [Decimal(int(high)) / 4 for high in HIGH],
    "datetime": DAYS[HIGH * 1],
    "zoned": DAYS.dt.tz_localize("Asia/Tokyo")[HIGH * 1],
    "date": DAYS.dt.date[HIGH * 1],
    "time": [dt.time(int(high)) for high in HIGH],
    "timedelta": [dt.timedelta(int(high)) for high in HIGH],
    "period": DAYS.dt.to_period("D")[HIGH * 1],
}


@pytest.mark.parametrize("name", LABELS)
def test_every_label_type_comes_back_also_from_a_file(name, tmp_path):
    table, y = STEPS[:, None], LABELS[name]
    model = classifier(**QUICK, cv=selection.StratifiedKFold(2)).fit(table, y)
    model.save(tmp_path / "m")
    for each in (model, load(tmp_path / "m")):
        assert pd.Series(each.predict(table)).tolist() == list(y)


@pytest.mark.parametrize(
    "columns",
    [["a", "b", "c"], [0, 1, 2], [2021, "b", 0.5], pd.MultiIndex.from_product([["a"], [1, 2, 3]])],
)
def test_columns_go_by_name_and_rows_by_position(columns):
    table = X.set_axis(columns, axis=1).set_axis(["same"] * 120)
    model = classifier(**QUICK).fit(table, pd.Series(Y, index=np.arange(120)[::-1]))
    expected = classifier(**QUICK).fit(X, Y).predict_proba(X)
    assert_array_equal(model.predict_proba(table.iloc[:, ::-1]), expected)
    assert_array_equal(model.predict_proba(table.to_numpy()), expected)
    with pytest.raises(ValueError, match="lacks columns"):
        model.predict(table.iloc[:, 1:])


@pytest.fixture(scope="module")
def model():
    return classifier(population_size=6, n_generations=3).fit(X, Y)


def test_new_rows_may_hold_new_categories_gaps_and_extra_columns(model):
    rows = pd.DataFrame({"id": [1, 2], "town": ["Oslo", None], "age": [np.nan, 1e30], "pay": None})
    assert_allclose(model.predict_proba(rows).sum(axis=1), 1)
    for age, message in [("old", "not a number"), (np.inf, "infinity"), (DAYS[0], "held numbers")]:
        for table in (rows, X):
            with pytest.raises(ValueError, match=f"'age'.*{message}"):
                model.predict(table.assign(age=age))


def test_masked_cells_are_missing():
    values = np.ma.masked_array(np.ones((60, 1)), HIGH)
    assert classifier(**QUICK).fit(values, HIGH).score(values, HIGH) == 1


def test_a_row_gets_one_answer_alone_in_a_batch_and_in_threads(model):
    many = pd.concat([X] * 6)
    threaded = pickle.loads(pickle.dumps(model)).set_params(n_jobs=3).predict_proba(many)
    assert_array_equal(threaded, np.tile(model.predict_proba(X), (6, 1)))
    assert_array_equal(model.predict_proba(X.iloc[[7]])[0], threaded[7])


def test_history_counts_children_per_operator(model):
    made, survived = (model.history_.filter(regex=f"^{kind}_") for kind in ("made", "survived"))
    assert model.history_["generation"].tolist() == [0, 1, 2, 3]
    assert made.iloc[0].sum() == len(model.trace_.query("generation == 0"))
    assert (survived.to_numpy() <= made.to_numpy()).all()
    survived = survived.drop(columns=survived.filter(regex="student|correction"))
    assert survived.iloc[-1].sum() == (model.population_["generation"] == 3).sum()


@pytest.mark.parametrize("algorithm", ["nsga2", "moead", "random"])
def test_a_seed_gives_one_model_for_any_n_jobs(algorithm):
    settings = dict(algorithm=algorithm, n_generations=2)
    first, second = (classifier(**settings, n_jobs=n_jobs).fit(X, Y) for n_jobs in (1, 3))
    assert_same_run(first, second, X)


def test_fits_in_threads_and_joblib_workers_give_their_serial_results():
    def fit(model):
        return model.fit(X, Y)

    serial = [fit(classifier(random_state=seed)) for seed in range(2)]
    assert not np.array_equal(serial[0].predict_proba(X), serial[1].predict_proba(X))
    models = [classifier(random_state=seed, n_jobs=2) for seed in range(2)]
    in_workers = Parallel(2)(delayed(model.fit)(X, Y) for model in models)
    with ThreadPoolExecutor(2) as pool:
        in_threads = list(pool.map(fit, models))
    for expected, found in zip(serial * 2, in_workers + in_threads, strict=True):
        assert_same_run(expected, found, X)


@pytest.mark.parametrize("seed", [0, None])
def test_global_state_and_the_inputs_are_left_alone(seed):
    def snapshot():
        numpy_state = pickle.dumps(np.random.get_state())
        return numpy_state, random.getstate(), [*warnings.filters], np.geterr(), threadpool_info()

    classifier().fit(X, Y)  # whatever is imported on first use
    table = X.copy()
    with threadpool_limits(2):
        before = snapshot()
        classifier(random_state=seed, n_jobs=2).fit(table, Y).predict(table)
        assert snapshot() == before
    pd.testing.assert_frame_equal(table, X)


def test_the_blas_limit_is_lifted_by_whichever_fit_ends_last():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    first, second = single_threaded_blas(), single_threaded_blas()
    with threadpool_limits(2), ThreadPoolExecutor(1) as other:
        other.submit(first.__enter__).result()
        with second:
            other.submit(first.__exit__, None, None, None).result()
            assert threads() == {1}
        assert threads() == {2}


def test_a_weight_of_zero_drops_a_row_and_weights_move_predictions():
    weights = np.arange(120) % 4 > 0
    weighted = classifier().fit(X, np.where(weights, Y, "ghost"), sample_weight=weights)
    assert_same_run(weighted, classifier().fit(X[weights], Y[weights]), X)
    blank = np.zeros((60, 1))
    share = classifier().fit(blank, HIGH, sample_weight=1 + 8 * HIGH).predict_proba(blank)[0, 1]
    assert share == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize(
    "groups", [np.arange(60) // 6, [None, "a", "b"] * 20, pd.DataFrame({"a": HIGH, "b": STEPS})]
)
def test_a_group_stays_in_one_fold(groups):
    codes, names = as_groups(groups, 60), pd.DataFrame(groups).to_numpy().tolist()
    splits = make_splits(3, STEPS, HIGH, codes, np.ones(60, bool), True, 0)
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(60))
    for train, test in splits:
        assert not {str(names[row]) for row in train} & {str(names[row]) for row in test}


@pytest.mark.parametrize(
    "cv",
    [
        selection.TimeSeriesSplit(3),
        selection.ShuffleSplit(2, random_state=0),
        selection.RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=0),
        selection.LeaveOneGroupOut(),
        selection.PredefinedSplit([-1, -1, 0] * 40),
        [(list(range(80)), list(range(80, 120)))],
    ],
)
def test_any_splitter(cv):
    groups = X["town"] if isinstance(cv, selection.LeaveOneGroupOut) else None
    model = classifier(cv=cv).fit(X, Y, np.arange(120) > 2, groups)
    assert set(model.members_of()["n_twins"]) == {1} and model.score(X, Y) > 0.75


@pytest.mark.parametrize("make", [classifier, regressor])
def test_a_folds_own_labels_do_not_reach_its_predictions(make):
    def out_of_fold(y):
        seen = []

        def spy(c):
            if c.position is not None:
                seen.append((c.y_pred if c.classes is None else c.y_proba[:, 1])[:40])
            return 0.0

        settings = dict(cv=selection.KFold(3), population_size=8, n_generations=0)
        make(objectives=["error", spy], **settings).fit(X, y)
        first = next(at for at, each in enumerate(seen) if not np.allclose(each, seen[0]))
        return np.array(seen[first : first + 8])  # past the trial calls before training

    y = (Y == "yes") * 1
    changed = np.r_[y[:40][::-1], y[40:]]  # keeps the mean and the scale
    assert (changed != y).sum() > 10
    assert_allclose(out_of_fold(changed), out_of_fold(y), atol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (dict(y=["a"] * 120), "only one class"),
        (dict(y=[None, *Y[1:]]), "missing"),
        (dict(y=pd.Series([1, "a"] * 60)), "mixes types"),
        (dict(y=X["pay"]), "continuous"),
        (dict(X=X[:0], y=Y[:0]), "empty"),
        (dict(X=X.assign(age=[np.inf, 1] * 60)), "infinity"),
        (dict(X=X.set_axis([*"aab"], axis=1)), "'a' is repeated"),
        (dict(X=X.assign(town=[[1]] * 120)), "must be a string, a number"),
        (dict(sample_weight=-np.ones(120)), "not negative"),
        (dict(groups=[1] * 120), "two groups"),
        (dict(context=CONTEXT[1:]), "context has 119"),
        (dict(context="sex"), "the columns themselves"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        classifier().fit(**dict(X=X, y=Y) | arguments)


@pytest.mark.parametrize("setting", ["algorithm", "members", "combiner", "metric", "mutations"])
def test_a_misspelt_setting_is_named(setting):
    with pytest.raises(ValueError, match=r"Unknown \w+ 'typo'"):
        classifier(**{setting: "typo"}).fit(X, Y)


def test_a_row_alone_gives_what_it_gives_in_a_batch():
    X, y, _ = people()
    model, rows = classifier().fit(X, y), X[:5].assign(town=["Ayr", "Cork", "new", None, "Bath"])
    alone = [model.predict_proba(rows[at : at + 1])[0] for at in range(5)]
    np.testing.assert_array_equal(alone, model.predict_proba(rows))
