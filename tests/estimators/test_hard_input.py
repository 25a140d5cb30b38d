"""Odd tables, and jobs past the limits."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import LeaveOneOut

from evoens import limits
from tests.support.commands import ROOT
from tests.support.models import classifier, regressor

NUMBERS = st.sampled_from([0.0, 1.0, -2.5, 1e30, -1e30, 1e-30, 1.7e18, 1.7e18 + 512])
CELLS = [NUMBERS | st.just(np.nan), st.sampled_from(["a", "b", "", None]), st.booleans()]
WEIGHTS = st.sampled_from([0.0, 1.0, 1.0, 1.0, 1e-30, 1e30])


@st.composite
def odd_problems(draw, targets):
    n_rows = draw(st.integers(2, 12))

    def column(cells):
        return draw(st.lists(cells, min_size=n_rows, max_size=n_rows))

    kinds = draw(st.lists(st.sampled_from(CELLS), min_size=1, max_size=3))
    table = pd.DataFrame({f"c{at}": column(cells) for at, cells in enumerate(kinds)})
    choices = dict(
        cv=draw(st.sampled_from([None, 2, 5])),
        algorithm=draw(st.sampled_from(["nsga2", "moead"])),
        combiner=draw(st.sampled_from(["greedy", "mean"])),
    )
    weights = np.array(column(WEIGHTS if draw(st.booleans()) else st.just(1.0)))
    return table, np.array(column(targets)), weights, choices


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=40)
@given(odd_problems(st.sampled_from("aaabbc")))
def test_odd_tables_give_probabilities(problem):
    table, y, weights, choices = problem
    if len(set(y[weights > 0])) < 2:
        with pytest.raises(ValueError, match=r"one class|1 sample|weight is zero"):
            classifier(**choices).fit(table, y, weights)
    else:
        probabilities = classifier(**choices).fit(table, y, weights).predict_proba(table)
        np.testing.assert_allclose(probabilities.sum(axis=1), 1)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=40)
@given(odd_problems(NUMBERS))
def test_odd_tables_give_finite_values(problem):
    table, y, weights, choices = problem
    if np.count_nonzero(weights) < 2:
        with pytest.raises(ValueError, match=r"1 sample|weight is zero"):
            regressor(**choices).fit(table, y, weights)
    else:
        assert np.isfinite(regressor(**choices).fit(table, y, weights).predict(table)).all()


@pytest.mark.parametrize(("scale", "offset"), [(1e-30, 0), (1e30, 0), (1, 1.7e12)])
def test_the_targets_units_do_not_matter(scale, offset):
    x = np.linspace(-1, 1, 60)[:, None]
    predicted = regressor().fit(x, x[:, 0] * scale + offset).predict(x)
    np.testing.assert_allclose((predicted - offset) / scale, x[:, 0], atol=0.15)


def ones(n_rows, n_columns):
    return np.broadcast_to(1.0, (n_rows, n_columns))


@pytest.mark.parametrize(
    ("choices", "shape", "n_classes", "message"),
    [
        ({}, (5000, limits.MAX_COLUMNS + 1), 2, "columns, not"),
        ({}, (50_000, 2), 20_000, "classes, not 20,000"),
        (dict(population_size=10**9), (20, 2), 2, "networks in a population"),
        (dict(cv=LeaveOneOut()), (50_000, 2), 2, "folds, not 50,000"),
        (dict(population_size=5_000, cv=200), (400, 2), 2, "the limit is 32 GB"),
    ],
)
def test_jobs_past_a_limit_are_refused_before_allocating(choices, shape, n_classes, message):
    model = classifier(n_generations=0).fit(ones(4, 1), [0, 1, 0, 1]).set_params(**choices)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            model.fit(ones(*shape), np.arange(shape[0]) % n_classes)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def test_the_memory_limit_can_be_set(monkeypatch):
    monkeypatch.setenv(limits.MEMORY_VARIABLE, "0.001")
    with pytest.raises(ValueError, match=r"the limit is 0\.001 GB"):
        classifier().fit(ones(20, 2), np.arange(20) % 2)


def test_the_memory_estimate_covers_what_a_fit_takes(monkeypatch):
    X, estimates = np.random.default_rng(0).normal(size=(20_000, 60)), []
    classifier().fit(X[:20], X[:20, 0] > 0)
    monkeypatch.setattr(limits, "require_memory", lambda n_bytes, *_: estimates.append(n_bytes))
    tracemalloc.start()
    classifier(population_size=8).fit(X, X[:, 0] > 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak / 3 < sum(estimates) < 3 * peak


CAPPED = """
import resource
import numpy as np
from tests.support.models import classifier

rows = np.arange(400_000)
classifier().fit(rows[:20, None], rows[:20] % 2)
pages = int(open("/proc/self/statm").read().split()[0])
resource.setrlimit(resource.RLIMIT_AS, (pages * resource.getpagesize() + 10**9,) * 2)
for n_rows, n_classes, size in [(400_000, 1000, 4), (100_000, 2, 4000)]:
    try:
        classifier(population_size=size).fit(rows[:n_rows, None], rows[:n_rows] % n_classes)
    except ValueError as error:
        print(error)
print(classifier().fit(rows[:20, None], rows[:20] > 9).predict([[19]]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_an_address_space_cap_is_respected():
    script = f"import sys; sys.path[:0] = {[str(ROOT), str(ROOT / 'tests')]}{CAPPED}"
    lines = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert ["more than this process may have" in line for line in lines] == [True, True, False]
    assert lines[2] == "[ True]"
