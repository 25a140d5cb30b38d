import numpy as np
import pandas as pd
import pytest

from evoens.data.tables import TableStream, read_table

TRAINING = "size,label,code,city\n1.5,a,007,Bonn\n2.5,b,012,None\n3.5,a,007,Bonn\n"


@pytest.fixture
def stream(tmp_path):
    def stream(text, training=TRAINING, target="label", **options):
        (tmp_path / "train.csv").write_text(training)
        (tmp_path / "new.csv").write_text(text)
        schema = read_table(tmp_path / "train.csv", target=target).schema
        return TableStream(tmp_path / "new.csv", schema, **options)

    return stream


def rows(stream):
    return pd.concat([chunk.frame for chunk in stream]).to_numpy().tolist()


@pytest.mark.parametrize(
    "text",
    [
        "CITY ,extra,Code,size\nbonn,x,7,4\nNone,y,12.0,5\n",
        "4,a,007,Bonn\n5,b,012,None\n",
        "4,,007,Bonn\n5,,012,None\n",
        "4,007,Bonn\n5,012,None\n",
        "4,a,007,Bonn,\n5,b,012,None,\n",
    ],
)
def test_columns_and_labels_take_the_training_spelling(stream, text):
    assert rows(stream(text)) == [[4, "007", "Bonn"], [5, "012", "None"]]


def test_a_subset_and_an_untouched_id(stream):
    text = "ref,size,city\n001,1,\n NA,,\n,3,\n1e3,4,\n"
    chunks = list(stream(text, columns=["size"], id_column="REF", chunk_rows=3))
    assert [len(chunk.frame) for chunk in chunks] == [3, 1]
    assert pd.concat([chunk.ids for chunk in chunks]).tolist() == ["001", " NA", "", "1e3"]
    frame = pd.concat([chunk.frame for chunk in chunks])
    pd.testing.assert_frame_equal(frame, pd.DataFrame({"size": [1, np.nan, 3, 4]}))


def test_new_labels_are_kept_and_noted(stream):
    table = stream("size,code,city\n1,007,Paris\n")
    assert rows(table) == [[1, "007", "Paris"]]
    assert "'Paris'" in table.notes[-1]


def test_one_column_keeps_its_missing_cells_and_decimal_commas(stream):
    values = rows(stream('size\n1,5\n""\n2,5\n', columns=["size"]))
    np.testing.assert_array_equal(values, [[1.5], [np.nan], [2.5]])


def test_one_row_inherits_the_decimal_mark_and_the_date_order(stream):
    training = "x;day;label\n1,5;31/01/2024;a\n2,5;01/02/2024;b\n"
    assert rows(stream("x;day\n1.234;01/02/2024\n", training)) == [
        [1234, pd.Timestamp("2024-02-01")]
    ]
    with pytest.raises(ValueError, match="option decimal"):
        rows(stream("x,day\n1.234,01/02/2024\n", training))


def test_the_date_order_cannot_change_between_chunks(stream):
    training = "day,label\n31/01/2024,a\n01/02/2024,b\n"
    with pytest.raises(ValueError, match="row 2: '01/31/2024'"):
        rows(stream("day\n01/02/2024\n01/31/2024\n", training, chunk_rows=1))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sise,code,city\n1,007,Bonn\n", "needs the column 'size'.*Did you mean 'sise'"),
        ("1,007\n2,012\n", "the file has 2 and the training file had 4"),
        ("1,007,Bonn,\n2,012,Bonn,\n", "unclear whether the file holds the target"),
        ("size,code,city\n1,7,a\n2,7,a\nbig,7,a\n", "'size', data row 3: 'big'"),
        ("size,code,city\n", "no data rows"),
    ],
)
def test_a_file_that_does_not_fit_says_why(stream, text, message):
    with pytest.raises(ValueError, match=message):
        rows(stream(text, chunk_rows=2))


def test_names_that_differ_only_in_case_are_not_confused(stream):
    training = "x,X,label\n1,2,a\n3,4,b\n"
    assert rows(stream("X,x\n5,6\n", training)) == [[6, 5]]
    with pytest.raises(ValueError, match="needs the column 'X'"):
        rows(stream("x,other\n5,6\n", training))


def test_a_record_of_labels_is_not_lost_as_a_header(stream):
    training, text = "a,x,p\nb,y,q\na,y,p\nb,x,q\n", "a,x\nb,y\n"
    with pytest.raises(ValueError, match="option header"):
        rows(stream(text, training, -1))
    assert rows(stream(text, training, -1, header=False)) == [["a", "x"], ["b", "y"]]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_file_of_many_blocks_comes_in_order(tmp_path, suffix):
    path, count = tmp_path / f"long.{suffix}", 120_000
    frame = pd.DataFrame({"x": np.arange(count), "note": "two\nlines of a fairly long note"})
    getattr(frame, f"to_{suffix}")(path, index=False)
    schema = read_table(path).schema
    values = pd.concat([c.frame.x for c in TableStream(path, schema, ["x"], chunk_rows=50_000)])
    np.testing.assert_array_equal(values, np.arange(count))
    np.testing.assert_array_equal(values.index, np.arange(count))
