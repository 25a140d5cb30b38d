import csv
import io

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evoens.data.tables import write_csv


def written(frames, **options):
    stream = io.StringIO(newline="")
    write_csv(frames, stream, **options)
    return list(csv.reader(io.StringIO(stream.getvalue(), newline="")))


@pytest.mark.parametrize("dtype", [object, str, "category"])
@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1"])
def test_formulas_stay_text_in_cells_and_names(text, dtype):
    frame = pd.DataFrame({text: pd.Series([text], dtype=dtype)})
    assert written(frame) == [[f"'{text}"]] * 2
    assert frame.iloc[0, 0] == text


def test_numbers_and_ordinary_labels_stay_as_they_are():
    labels = ["-1", "+1", "<=50K", ">50K", "007", "-1.5e-3", "+", "-", "None"]
    rows = written(pd.DataFrame({"label": labels, "x": -2.5}))
    assert rows[1:] == [[label, "-2.5"] for label in labels]


def test_chunks_share_one_header_and_the_index_is_guarded():
    frame = pd.DataFrame({"x": [1]}, index=pd.Index(["=a"], name="id"))
    assert written([frame, frame], index=True) == [["id", "x"], ["'=a", "1"], ["'=a", "1"]]


def test_a_failure_leaves_the_old_file(tmp_path):
    def chunks():
        yield pd.DataFrame({"x": [2]})
        raise ValueError("bad row")

    path = tmp_path / "out.csv"
    assert write_csv(pd.DataFrame({"x": ["ö"]}), path) == 1
    with pytest.raises(ValueError, match="bad row"):
        write_csv(chunks(), path)
    assert path.read_bytes() == "x\nö\n".encode()
    assert list(tmp_path.iterdir()) == [path]


@given(st.lists(st.text("=+-@1a,\"'\r\n\t "), min_size=1))
def test_any_text_keeps_its_row_and_starts_no_formula(texts):
    rows = written(pd.DataFrame({"text": [*texts, "a\r=1"], "x": 1}))[1:-1]
    for (cell, _), text in zip(rows, texts, strict=True):
        assert cell in (text, f"'{text}")
        assert not cell.lstrip().startswith(("=", "@"))
