"""polars and Arrow beside the table: as y, weights, groups and context."""

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

from evoens import OnlineBaggingClassifier
from evoens.estimators.validation import as_context, as_groups, as_target, as_weights
from tests.support.models import assert_same_run, classifier, people

X, Y, CONTEXT = people(60)
WEIGHTS, GROUPS = 1.0 + np.arange(60) % 3, np.arange(60) // 5
COLUMNS = [pl.Series, pa.array, lambda values: pa.chunked_array([values[:1], values[1:]])]
TABLES = [pl.DataFrame, pa.table, pa.record_batch]


@pytest.mark.parametrize(("column", "table"), list(zip(COLUMNS, TABLES, strict=True)))
def test_the_model_is_that_of_pandas(column, table):
    model, context = classifier(objectives=["error", "parity_gap"]), CONTEXT.to_dict("list")
    given = [column(values.tolist()) for values in (Y, WEIGHTS, GROUPS)]
    expected = classifier(**model.get_params()).fit(X, Y, WEIGHTS, GROUPS, CONTEXT)
    assert_same_run(model.fit(X, *given, table(context)), expected, X)
    stream = OnlineBaggingClassifier(n_members=2).fit(X, *given[:2])
    assert stream.partial_fit(X, given[0], column(["no", "yes"]), given[1]).score(X, Y) > 0.6


@pytest.mark.parametrize("table", TABLES)
def test_names_and_axes_are_kept(table):
    square = {"sex": ["f", "m"], "town": ["Ayr", "Ayr"]}
    assert as_context(table(square), 2).to_dict("list") == square
    assert as_groups(table({"a": [1, 1, 1], "b": ["x", None, "x"]}), 3).tolist() == [0, 1, 0]
    assert list(as_context(pl.Series("sex", ["f", "m"]), 2)) == ["sex"]


@pytest.mark.parametrize("column", COLUMNS)
def test_missing_values_are_named_as_such(column):
    assert as_context({"sex": column(["f", None])}, 2)["sex"].isna().tolist() == [False, True]
    with pytest.raises(ValueError, match="missing"):
        as_target(column(["a", None]), 2, True)
    with pytest.raises(ValueError, match="finite"):
        as_weights(column([1, None]), 2)
