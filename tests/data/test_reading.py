import csv
import gzip
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evoens.data.tables import Schema, TableStream, read_table, table_from_frame

CLEAN = """amount,count,city,when,paid,label
1234.5,12000,Köln,2024-01-31,true,yes
-2.25,3,None,2024-02-13,false,no
,4,New York,2024-03-04,true,yes
17.5,7,Köln,2024-04-06,false,no
"""
EXPECTED = pd.DataFrame(
    {
        "amount": [1234.5, -2.25, np.nan, 17.5],
        "count": [12000.0, 3, 4, 7],
        "city": pd.Categorical(["Köln", "None", "New York", "Köln"]),
        "when": pd.to_datetime(["2024-01-31", "2024-02-13", "2024-03-04", "2024-04-06"]).as_unit(
            "us"
        ),
        "paid": pd.array([True, False, True, False], dtype="boolean"),
        "label": ["yes", "no", "yes", "no"],
    }
)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1234,5", "1.234,5").replace("12000", "12.000"),
    "thousands spaces": GERMAN.replace("12000", "12\u00a0000"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"').replace("12000", '"12,000"'),
    "separator line": "sep=;\n" + GERMAN,
    "brackets": CLEAN.replace("-2.25", "(2.25)"),
    "minus sign": CLEAN.replace("-2.25", "\u22122.25"),
    "question mark": CLEAN.replace("\n,4", "\n?,4"),
    "spreadsheet error": CLEAN.replace("\n,4", "\n#DIV/0!,4"),
    "title": "Sales, spring\n\n" + CLEAN,
    "padded title": "Sales,,,,,\nExported,2024-05-01,,,,\n,,,,,\n" + CLEAN,
    "title on two lines": '"Sales\nspring",,,,,\n' + CLEAN,
    "blank rows": CLEAN.replace("no\n", "no\n\n  \n,,,,,\n"),
    "totals": CLEAN + "1249.75,12014,Total,,,\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator on data": CLEAN.replace("\n", ",\n").replace("label,", "label"),
    "spaces": CLEAN.replace(",", " , "),
    "space before quote": CLEAN.replace("New York", ' "New York"'),
    "aligned": CLEAN.replace("\n,4", "\n?,4").replace(",", "   ").replace("New York", '"New York"'),
    "decomposed accent": CLEAN.replace("ö", "o\u0308", 1),
    "label case": CLEAN.replace("7,Köln", "7,köln").replace("true", "TRUE"),
    "day first": CLEAN.replace("2024-01-31", "31/01/2024").replace("2024-03-04", "4/3/24"),
    "month first": CLEAN.replace("2024-01-31", "1/31/2024").replace("2024-03-04", "3/4/2024"),
    "month name": CLEAN.replace("2024-03-04", "4 Mar 2024"),
    "time zone": CLEAN.replace("2024-03-04", "2024-03-04T01:00:00+01:00"),
}


@pytest.fixture
def save(tmp_path):
    def save(text, name="table.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


def column_file(save, cells, name="x"):
    return save(f"{name},y\n" + "".join(f'"{cell}",{i % 2}\n' for i, cell in enumerate(cells)))


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_give_the_clean_table_to_fit_and_to_predict(save, form):
    path = save(SAVED[form])
    pd.testing.assert_frame_equal(read_table(path, target=" Label").frame, EXPECTED)
    clean = read_table(save(CLEAN, "clean.csv"), target="label")
    (chunk,) = TableStream(path, clean.schema)
    pd.testing.assert_frame_equal(chunk.frame, clean.X)


def test_gzip_parquet_and_frames(tmp_path):
    (tmp_path / "t.CSV.GZ").write_bytes(gzip.compress(CLEAN.encode()))
    EXPECTED.to_parquet(tmp_path / "t.parquet")
    for name in ("t.CSV.GZ", "t.parquet"):
        pd.testing.assert_frame_equal(read_table(tmp_path / name, target=-1).frame, EXPECTED)
    pd.testing.assert_frame_equal(table_from_frame(EXPECTED, target=-1).frame, EXPECTED)


def test_workbook_with_a_notes_sheet_and_an_offset_table(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Notes": ["Spring sales"]}).to_excel(book, sheet_name="About", index=False)
        EXPECTED.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
    table = read_table(path, target="label")
    pd.testing.assert_frame_equal(table.frame, EXPECTED)
    assert "'Data'" in table.notes[0]
    assert read_table(path, sheet="about").schema.names == ["Notes"]
    with pytest.raises(ValueError, match="no sheet 'Sums' in 'About', 'Data'"):
        read_table(path, sheet="Sums")


def test_arff_keeps_its_declared_types(save):
    text = """% a comment
@relation r
@attribute 'the size' integer
@attribute grade {1,2,NA}
@attribute day date "yyyy-MM-dd"
@attribute class {'a b',None}
@data
1.5,1,2024-01-02,'a b'
?,NA,2024-01-03,None
"""
    table = read_table(save(text, "t.arff"), target="class")
    assert list(table.kinds.values()) == ["number", "category", "date", "category"]
    np.testing.assert_array_equal(table.frame["the size"], [1.5, np.nan])
    assert table.frame.grade.tolist() == ["1", "NA"]
    assert table.y.tolist() == ["a b", "None"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
@pytest.mark.parametrize("clean_rows", [0, 3000])
def test_another_encoding_is_asked_for(save, encoding, clean_rows):
    path = save("x,city\n" + "1,Bonn\n" * clean_rows + "2,Köln\n", encoding=encoding)
    with pytest.raises(ValueError, match="option encoding"):
        read_table(path)
    assert read_table(path, encoding=encoding).frame.city.iloc[-1] == "Köln"


@pytest.mark.parametrize(
    ("text", "target", "names", "rows"),
    [
        ("1,2,a\n3,4,b\n", -1, ["column_1", "column_2", "column_3"], 2),
        ("1,?,3\n3,4,5\n", "3", ["column_1", "column_2", "column_3"], 2),
        ("1,5;2,5\n3,5;4,5\n", 1, ["column_1", "column_2"], 2),
        ("# x y\n 1\t 2\n 3\t 4\n", 1, ["column_1", "column_2"], 2),
        ("a,x\nb,y\na,y\nb,x\n", 2, ["column_1", "column_2"], 4),
        ("colour,size\na,x\nb,y\na,y\n", 2, ["colour", "size"], 3),
        ("0,1,2\n5,6,7\n8,9,9\n", -1, ["0", "1", "2"], 2),
        ("land,2019,2020\na,1,2\nb,3,4\n", "2020", ["land", "2019", "2020"], 2),
        (",x\n0,1.5\n1,2.5\n", "x", ["column_1", "x"], 2),
        ("a,b,c,d\n,,,x\n1,2,3,y\n", "d", ["a", "b", "c", "d"], 2),
    ],
)
def test_header_or_none(save, text, target, names, rows):
    table = read_table(save(text), target=target)
    assert (table.schema.names, table.n_rows) == (names, rows)


@pytest.mark.parametrize(
    ("text", "message", "options", "first"),
    [
        ('x,y\n"1,234",a\n"2,500",b\n', "option decimal", {"decimal": ","}, 1.234),
        ("x;y\n1.234;a\n2.500;b\n", "option decimal", {"decimal": ","}, 1234),
        ("x,y\n01/02/2024,a\n", "day_first", {"day_first": True}, pd.Timestamp("2024-02-01")),
        ("x,y\n1,a\n2,b\nabout 3,a\n", "row 3: 'about 3'", {"missing": ["About 3"]}, 1),
        ("x,y\n1,a\n2,b\nabout 3,a\n", "not a number", {"numbers": ["x"]}, 1),
        ("x,y\n1,a\n2,b\nmany,a\n", "option categories", {"categories": ["x"]}, "1"),
        ("x,y\n1,a\n2,b\ninf,a\n", "infinite", {"missing": ["inf"]}, 1),
        ("x,400,500\n1,2,3\n4,5,6\n", "option header", {"header": True}, 1),
        ("my data set\n1 2\n3 4\n5 6\n", "skip_rows", {"skip_rows": 1}, 1),
    ],
)
def test_doubt_is_an_error_that_an_option_settles(save, text, message, options, first):
    with pytest.raises(ValueError, match=message):
        read_table(save(text))
    assert read_table(save(text), **options).frame.iloc[0, 0] == first


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("x,y\n", "no data rows"),
        ("x,y\n1,2\n3,4\n5\n6,7\n", r"Row 4 \('5'\) has 1 cells"),
        ("x y\n1 2\n3 4\n5\n6 7\n", r"Row 4 \('5'\) has 1 cells"),
        ("x,y\n1,5,2\n3,5,4\n", "Row 1 .* has 2 cells"),
        ('x,y\n1,a\n2,"b\n3,a\n4,b\n', "opens a quote"),
        ("x,x\n1,2\n", "More than one column"),
        ("x,y\nkg,m\n1,2\n3,4\n", "row 1: 'kg'"),
        ("x;y\n1,5;2\n1.5;3\n2,5;4\n", "another decimal mark"),
        ("x,y\n1 kg,2\n2 kg,3\n3 kg,3\n300 g,4\n", "'300 g' is not a number in 'kg'"),
        ("x,y\n31/01/2024,1\n30/01/2024,1\n01/13/2024,2\n", "'01/13/2024' is not a date"),
    ],
)
def test_broken_files_name_the_cause(save, text, message):
    with pytest.raises(ValueError, match=message):
        read_table(save(text))


@pytest.mark.parametrize(
    ("suffix", "message"),
    [("xlsx", "no Excel"), ("parquet", "damaged"), ("ods", "save .* as CSV"), ("arff", "damaged")],
)
def test_text_under_another_format_name_is_refused(save, suffix, message):
    with pytest.raises(ValueError, match=message):
        read_table(save(CLEAN, f"t.{suffix}"))


def test_a_quoted_cell_may_span_lines(save):
    table = read_table(save('x,address\n1,"Flat 2\n3 High St, Leeds\nUK"\n2,none\n'))
    assert table.frame.address.tolist() == ["Flat 2\n3 High St, Leeds\nUK", "none"]


def test_target_errors(save):
    with pytest.raises(ValueError, match="Did you mean 'label'"):
        read_table(save(CLEAN), target="lable")
    with pytest.raises(ValueError, match="from 1 to 6"):
        read_table(save(CLEAN), target=0)


@pytest.mark.parametrize(
    "labels",
    [
        ["007", "7", "012"],
        ["None", "none of these", "-"],
        ["None", "1", "2"],
        ["None", "Unknown"],
        ["NA", "EU", "AS"],
        ["a", "A", "b"],
        ["1st", "2nd", "3rd"],
        ["1", "2", "3+", "3+"],
        ["true", "false"],
        ["5%", "10%"],
        ["=1+1", "<script>", "$x^$", "[red]"],
    ],
)
def test_labels_survive(save, labels):
    assert read_table(column_file(save, labels), target="x").y.tolist() == labels


def test_rows_without_a_target_are_left_out_and_counted(save):
    table = read_table(column_file(save, ["yes", "NA", "no", "", "Yes", "yes"]), target="x")
    assert table.y.tolist() == ["yes", "no", "yes", "yes"]
    assert "missing: 2" in table.notes[-1]


@pytest.mark.parametrize(
    ("cells", "unit"),
    [(["$1,200.50", "-$3"], "$"), (["1200.5 kg", "-3 kg"], "kg"), (["1200.5%", "-3%"], "%")],
)
def test_one_unit_throughout_is_a_number(save, cells, unit):
    table = read_table(column_file(save, cells))
    assert (table.frame.x.tolist(), table.schema.columns[0].unit) == ([1200.5, -3], unit)


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("id", range(100, 130), "row id"),
        ("GameID", range(0, 90, 3), "row id"),
        ("No", range(1, 31), "row id"),
        ("", range(30), "row id"),
        ("name", [f"person {i}" for i in range(30)], "row id"),
        ("x", [5] * 30, "constant"),
        ("x", ["?"] * 30, "empty"),
        ("x", [5, ""] * 15, None),
        ("day", range(1, 31), None),
        ("year", range(1990, 2020), None),
        ("NO", range(10, 100, 3), None),
        ("acid", range(30), None),
        ("store_id", [1, 2, 3] * 10, None),
        ("ID", np.linspace(0.5, 3, 30), None),
        ("weight", [f"{i:04}" for i in range(30)], None),
    ],
)
def test_only_useless_columns_are_dropped(save, name, cells, reason):
    table = read_table(column_file(save, cells, name), target="y")
    assert [why[: len(reason or "")] for why in table.dropped.values()] == [reason] * bool(reason)
    assert len(table.features) == (reason is None)


def test_ignored_columns_are_not_parsed(save):
    table = read_table(column_file(save, ["1", "2", "oops"]), ignore=["X"])
    assert table.dropped == {"x": "ignored"}
    assert table.frame.x.tolist() == ["1", "2", "oops"]


def test_schema_survives_json(save):
    schema = read_table(save(GERMAN), target="label", missing=["-999"]).schema
    assert Schema.from_dict(json.loads(json.dumps(schema.to_dict()))) == schema


@given(
    st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 2), min_size=1),
    st.sampled_from([",.", ";,", "\t.", "\t,", "|.", " ."]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_numbers_come_back_exactly(tmp_path_factory, rows, marks, quoting):
    frame = pd.DataFrame([(0.5, 0.5), *rows], columns=["a", "b"])
    path = tmp_path_factory.mktemp("numbers") / "t.csv"
    text = frame.map(lambda value: repr(value).replace(".", marks[1]))
    text.to_csv(path, sep=marks[0], quoting=quoting, index=False)
    pd.testing.assert_frame_equal(read_table(path).frame, frame, check_exact=True)
