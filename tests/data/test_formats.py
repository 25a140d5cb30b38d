import datetime as dt
import json
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from openpyxl.worksheet.formula import ArrayFormula

from evoens.cli.rows import Data
from evoens.cli.settings import Settings
from evoens.data.tables import Schema, TableStream, read_table


@pytest.fixture
def save(tmp_path):
    def save(text, name="t.csv"):
        (tmp_path / name).write_text(text, "utf-8")
        return tmp_path / name

    return save


@pytest.fixture
def workbook(tmp_path):
    def workbook(rows, number_format=None, edits=(), iso_dates=False):
        """`edits` rewrite the XML into what other programs save."""
        book, path = openpyxl.Workbook(iso_dates=iso_dates), tmp_path / "t.xlsx"
        for row in rows:
            book.active.append(row)
        for cell in book.active["A"] if number_format else ():
            cell.number_format = number_format
        book.save(path)
        with zipfile.ZipFile(path) as archive:
            parts = {name: archive.read(name).decode() for name in archive.namelist()}
        with zipfile.ZipFile(path, "w") as archive:
            for name, xml in parts.items():
                for pattern, new in edits:
                    xml = re.sub(pattern, new, xml)
                archive.writestr(name, xml)
        return path

    return workbook


def streamed(path, schema, columns=None, **options):
    chunks = TableStream(path, schema, columns, **options)
    return pd.concat([pd.concat([chunk.frame, chunk.ids], axis=1) for chunk in chunks])


def one_column(cells):
    return [["x", "y"], *([cell, row % 2] for row, cell in enumerate(cells))]


def as_csv(cells):
    return "".join(f'"{x}",{y}\n' for x, y in one_column(cells))


def assert_x(path, expected, **options):
    table = read_table(path, target="y", **options)
    for frame in (table.frame, streamed(path, table.schema, chunk_rows=2, **options)):
        np.testing.assert_array_equal(frame.x, expected)


# Text


@pytest.mark.parametrize("separator", [",", "\t", " "])
def test_a_header_of_any_length(save, separator):
    names = [f"{'a_long_name_' * 2000}{index}" for index in range(200)]
    rows = [names, ["1"] * 200, ["2"] * 200]
    table = read_table(save("".join(separator.join(row) + "\n" for row in rows)))
    assert (table.schema.names, table.frame.sum().sum()) == (names, 600)


def test_a_lone_value_is_a_title_only_above_a_header(save):
    assert read_table(save("2024-05-01,,\na,b,c\n1,2,3\n4,5,6\n")).schema.names == [*"abc"]
    assert read_table(save("7,,\n1,2,3\n4,5,6\n")).frame.column_1.tolist() == [7, 1, 4]


@pytest.mark.parametrize("row", [0, 2500])
def test_a_cell_of_any_length(save, row):
    lines = [f"{index},{'a' * (5_000_000 if index == row else 1000)}\n" for index in range(2600)]
    table = read_table(save("x,note\n\n" + "".join(lines)), ignore=["note"])
    assert table.frame.x.tolist() == list(range(2600))


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["1:30:00", "26:00:01.5", "-0:01:00", "n/a"], [5400, 93601.5, -60, np.nan]),
        (["08:30", "17:05"], [30600, 61500]),
        (["12:10 AM", "12:10 PM", "1:00:05 pm"], [600, 43800, 46805]),
        (["0 days 01:30:00", "-1 days +23:00:00", "1 day, 0:00:00"], [5400, -3600, 86400]),
    ],
)
def test_written_times_are_seconds(save, cells, seconds):
    assert_x(save(as_csv(cells)), seconds)
    np.testing.assert_array_equal(read_table(save(as_csv(cells)), numbers=["x"]).frame.x, seconds)


@pytest.mark.parametrize(
    ("cell", "message"),
    [("59:30", "or minutes and seconds"), ("0.5", "not a time"), ("late", "not a time")],
)
def test_a_doubtful_cell_among_times_is_refused(save, cell, message):
    with pytest.raises(ValueError, match=f"row 3: '{cell}' .*{message}"):
        read_table(save(as_csv(["1:02:00", "1:10:00", cell])))


def test_ratios_and_a_target_of_few_times_stay_labels(save):
    assert read_table(save(as_csv(["1:10", "1:20", "1:100"]))).kinds["x"] == "category"
    assert read_table(save(as_csv(["08:00", "16:00"])), target="x").y.tolist() == ["08:00", "16:00"]


# Excel

FORMULAS = [["a", "b", "y"], [1, 5, "p"], [2, "=A3*2", "q"], [3, 7, "p"]]
NO_RESULT = r"<v ?/>|<v></v>"
CALCULATED = (' fullCalcOnLoad="1"', "")
AS_TEXT = ('<c r="B3"', '<c r="B3" t="str"')


@pytest.mark.parametrize("edits", [[], [(NO_RESULT, "<v>0</v>")], [(NO_RESULT, ""), AS_TEXT]])
@pytest.mark.parametrize("told", [{}, {"numbers": ["b"]}, {"categories": ["b"]}])
def test_a_formula_without_a_result_is_refused(save, workbook, edits, told):
    path, message = workbook(FORMULAS, edits=edits), "Column 'b': cell B3 holds a formula"
    with pytest.raises(ValueError, match=message):
        read_table(path, target="y", **told)
    schema = read_table(save("a,b,y\n1,2,p\n3,4,q\n"), target="y", **told).schema
    with pytest.raises(ValueError, match=message):
        streamed(path, schema)


def test_a_formula_matters_only_where_it_is_read(workbook):
    path = workbook([["=TODAY()"], [], *FORMULAS, ["=SUM(A4:A6)", "=SUM(B4:B6)", "Total"]])
    table = read_table(path, target="y", ignore=["b"])
    assert table.X.a.tolist() == streamed(path, table.schema, ["a"]).a.tolist() == [1, 2, 3]
    with pytest.raises(ValueError, match="cell B5"):
        streamed(path, table.schema, ["a"], id_column="b")


def test_formulas_in_the_header_and_over_a_range(workbook):
    with pytest.raises(ValueError, match="header, cell B1"):
        read_table(workbook([["a", "=A1", "y"], *FORMULAS[1:]]))
    rows = [["a", "b", "c"], [1, ArrayFormula("B2:C3", "=A2:A3*{1,2}")], [2]]
    with pytest.raises(ValueError, match="'c': cell C2"):
        read_table(workbook(rows), ignore=["b"])


@pytest.mark.parametrize(
    ("edits", "value"),
    [
        ([(NO_RESULT, "<v>4</v>")], 4),
        ([(NO_RESULT, "<v>0</v>"), CALCULATED], 0),
        ([AS_TEXT], np.nan),
    ],
)
def test_a_formula_gives_its_saved_result(workbook, edits, value):
    np.testing.assert_array_equal(read_table(workbook(FORMULAS, edits=edits)).X.b, [5, value, 7])


@pytest.mark.parametrize("number_format", ["[h]:mm:ss", "h:mm", "[mm]:ss", "d h:mm"])
@pytest.mark.parametrize("gap", [None, "n/a", "-", "#N/A"])
def test_excel_durations_are_seconds(workbook, number_format, gap):
    path = workbook(one_column([0.0625, 1.25, gap, 0, 70]), number_format)
    assert_x(path, [5400, 108000, np.nan, 0, 70 * 86400])


def test_times_mean_the_same_in_every_format(save, workbook, tmp_path):
    times = [dt.time(8, 30), dt.time(17, 0, 5)]
    spans = pd.to_timedelta(list(map(str, times))).tolist()
    schema = read_table(save(as_csv(times)), target="y").schema
    for cells in (times, spans):
        pd.DataFrame({"x": cells, "y": [0, 1]}).to_parquet(tmp_path / "t.parquet")
        for path in (workbook(one_column(cells)), tmp_path / "t.parquet"):
            assert read_table(path, target="y").schema.columns == schema.columns
            assert streamed(path, schema).x.tolist() == [30600, 61205]
    assert streamed(path, schema, ["y"], id_column="x").x.tolist() == ["8:30:00", "17:00:05"]


@pytest.mark.parametrize("iso_dates", [False, True])
@pytest.mark.parametrize("third", [None, "n/a", "2024-03-04"])
def test_excel_dates_mix_with_times_marks_and_text(workbook, iso_dates, third):
    cells = [dt.date(1900, 1, 1), dt.datetime(2024, 2, 1, 8, 30, 0, 250_000), third]
    expected = pd.to_datetime(cells, format="mixed", errors="coerce")
    assert_x(workbook(one_column(cells), iso_dates=iso_dates), expected)


@pytest.mark.parametrize("cells", [[True, False, "n/a", True], [True, 0, None, 1]])
def test_excel_truth_values(workbook, cells):
    assert read_table(workbook(one_column(cells))).frame.x.tolist() == [True, False, pd.NA, True]


def test_a_missing_mark_does_not_expose_excel_numbers_to_the_decimal_comma(workbook):
    assert_x(workbook(one_column([1.234, "n/a", 2.125])), [1.234, np.nan, 2.125], decimal=",")
    assert read_table(workbook(one_column([1, "None"])), target="x").y.tolist() == ["1", "None"]


def test_excel_numbers_beside_numbers_typed_as_text(workbook):
    assert_x(workbook(one_column([1.234, "2.5"])), [1.234, 2.5])
    with pytest.raises(ValueError, match="another decimal mark"):
        read_table(workbook(one_column([1.234, "2,5"])))


def test_an_old_workbook_that_is_cut_short(tmp_path):
    (tmp_path / "t.xls").write_bytes(bytes.fromhex("d0cf11e0a1b11ae1" + "00" * 20 + "feff"))
    with pytest.raises(ValueError, match="damaged"):
        read_table(tmp_path / "t.xls")


# Parquet

FRAME = pd.DataFrame({"a": [1.5, 2.5, 0.5, 4.0], "y": ["p", "q", "p", "q"]})
INDEXES = {
    "unnamed": pd.Index([7, 3, 3, 9]),
    "named": pd.Index([7.5, 3, 3, 9], name="key"),
    "range": pd.RangeIndex(10, 2, -2, name="key"),
    "mixed text": pd.Index(["1", "2", "3", "x"], name="key"),
    "dates": pd.date_range("2024-01-01", periods=4, name="key"),
    "periods": pd.period_range("2024-01", periods=4, freq="M"),
    "intervals": pd.interval_range(0, 4),
    "levels": pd.MultiIndex.from_product([["u", "v"], [1, 2]], names=["key", None]),
    "named like a column": pd.Index([7, 3, 3, 9], name="a"),
    "range named like a column": pd.RangeIndex(4, name="a"),
}


@pytest.mark.parametrize("index", INDEXES)
def test_a_saved_index_is_no_feature_and_has_no_position(save, tmp_path, index):
    FRAME.set_axis(INDEXES[index]).to_parquet(path := tmp_path / "t.parquet")
    table = read_table(path, target=-1)
    assert (table.features, table.target) == (["a"], "y")
    assert set(table.dropped.values()) <= {"saved index"}
    schema = Schema.from_dict(json.loads(json.dumps(table.schema.to_dict())))
    assert schema == table.schema
    assert streamed(save("3,p\n4,q\n"), schema).a.tolist() == [3, 4]
    headerless = read_table(save("3,p\n4,q\n"), target=-1).schema
    assert streamed(path, headerless).column_1.tolist() == FRAME.a.tolist()


@pytest.mark.parametrize("index", ["named", "range", "levels"])
def test_a_saved_index_can_be_named(tmp_path, monkeypatch, index):
    monkeypatch.setattr("evoens.data.tables.parquet.BATCH_CELLS", 9)
    FRAME.set_axis(INDEXES[index]).to_parquet(path := tmp_path / "t.parquet")
    keys = INDEXES[index].get_level_values("key")
    assert read_table(path, target="key").y.tolist() == keys.tolist()
    assert read_table(path, target="y", categories=["key"]).features == ["a", "key"]
    data = Data.load(Settings(data=str(path), target="y", groups="key"))
    assert len(set(data.rows.groups)) == keys.nunique()
    ids = streamed(path, data.table.schema, id_column="key").key
    assert ids.astype(keys.dtype).tolist() == keys.tolist()


def test_an_index_that_no_longer_fits_the_file_is_left_out(tmp_path):
    for index in ("named", "range"):
        table = pa.Table.from_pandas(FRAME.set_axis(INDEXES[index])).select(["a", "y"])[1:]
        pyarrow.parquet.write_table(table, tmp_path / "t.parquet")
        assert read_table(tmp_path / "t.parquet").schema.names == ["a", "y"]


# ARFF

HEADER = "@relation r\n@attribute x numeric\n@attribute s string\n@attribute y {p,q}\n@data\n"
ARFF = HEADER + "1.5,'a, 5% {b}',p\n0,'it\\'s',q\n?,c,p\n"
SPARSE = HEADER + "{0 1.5,1 'a, 5% {b}'}\n{1 \"it's\", 2 q}\n{0 ?,1 c}\n"
ARFF_FORMS = {
    "clean": ARFF,
    "tabs": re.sub(r",(?! )|(?<=[a-z]) |(?<=\bx) ", "\t", ARFF),
    "spaces": re.sub(r",(?! )", "  ", ARFF),
    "comments": ARFF.replace("\n", " % it's 5, {2}\n"),
    "attached comments": ARFF.replace("\n", "%note\n"),
    "trailing commas": ARFF.replace("p\n", "p,\n"),
    "empty cell": ARFF.replace("?", ""),
    "indented": ARFF.replace("\n", "\r\n\t").replace("y {", "y{").replace("@data", "@DATA"),
    "weights of one": ARFF.replace("p\n", "p,{1}\n"),
    "sparse": SPARSE,
    "sparse with tabs and comments": SPARSE.replace("0 ", "0\t").replace("}\n", "} % {3}\n"),
}


@pytest.mark.parametrize("form", ARFF_FORMS)
def test_arff_forms(save, form):
    expected = {
        "x": [1.5, 0, np.nan],
        "s": pd.Categorical(["a, 5% {b}", "it's", "c"]),
        "y": [*"pqp"],
    }
    frame = read_table(save(ARFF_FORMS[form], "t.arff"), target=-1).frame
    pd.testing.assert_frame_equal(frame, pd.DataFrame(expected))


def test_arff_keeps_a_bare_percent_sign_that_belongs_to_a_value(save):
    text = "@relation r\n@attribute up% {5%,9%}\n@attribute s string\n@data\n5%,a%20b\n9%,c % d\n"
    frame = read_table(save(text, "t.arff")).frame
    assert frame.to_dict("list") == {"up%": ["5%", "9%"], "s": ["a%20b", "c"]}


@pytest.mark.parametrize(
    "rows", ["1,a,p\n2,b,q,{2.0}\n3,a,p\t{ .5 } % c\n", "{0 1}\n{2 q}, {2}\n{} {0.5}\n"]
)
def test_arff_weights_weigh_the_rows(save, rows):
    path = save(HEADER + rows, "t.arff")
    data = Data.load(Settings(data=str(path), target="-1"))
    assert (data.table.target, data.table.dropped["instance_weight"]) == ("y", "row weights")
    assert data.table.frame.instance_weight.tolist() == [1, 2, 0.5]
    np.testing.assert_allclose(data.rows.sample_weight / data.rows.sample_weight[0], [1, 2, 0.5])
    assert list(streamed(save(HEADER + "1,0,p\n", "new.arff"), data.table.schema)) == ["x", "s"]
    ignoring = Settings(data=str(path), target="y", ignore=["instance_weight"])
    assert Data.load(ignoring).rows.sample_weight is None


def dated_arff(pattern, cell):
    return f'@relation r\n@attribute x date {pattern}\n@attribute y real\n@data\n"{cell}",1\n?,2\n'


@pytest.mark.parametrize(
    ("pattern", "cell", "date"),
    [
        ("yy/MM/dd", "24/03/05", "2024-03-05"),
        ("yy/MM/dd% short", "2024/03/05", "2024-03-05"),
        ("d.M.yy", "5.3.68", "1968-03-05"),
        ("'MM.dd.yyyy'", "03.05.2024", "2024-03-05"),
        ("dd/mm/YYYY", "05/03/2024", "2024-03-05"),
        ("yyyy-dd-MM", "2024-05-03", "2024-03-05"),
        ("yyyyMMdd", "20240305", "2024-03-05"),
        ("yyyy-DDD", "2024-065", "2024-03-05"),
        ("yyyy-MM", "2024-03", "2024-03-01"),
        ("\"EEE, MMM d, ''yy 'at' h:mm a\"", "Tue, March 5, '24 at 1:30 PM", "2024-03-05 13:30"),
        (r"'yyyyMMdd\'T\'HHmmss.SSSZ'", "20240305T013000.250+0100", "2024-03-05 00:30:00.25"),
        ("'yyyy-MM-dd HH:mm z'", "2024-03-05 01:30 GMT+01:00", "2024-03-05 00:30"),
        ("'YYYY-MM-DD HH:MM:SS'", "2024-03-05 13:30:10", "2024-03-05 13:30:10"),
        ("'yyyy-MM-dd HH:mm:ss'", "2024-03-05", "2024-03-05"),
        ("", "2024-03-05T13:30:00", "2024-03-05 13:30"),
    ],
)
def test_arff_dates_follow_their_declared_format(save, monkeypatch, pattern, cell, date):
    monkeypatch.setattr("evoens.data.tables.grid.BATCH_CELLS", 1)
    assert_x(save(dated_arff(pattern, cell), "t.arff"), pd.to_datetime([date, None]))


@pytest.mark.parametrize("pattern", ["yy/MM/dd", "yy/ww/uu"])
def test_an_arff_date_that_does_not_fit_matters_only_where_it_is_read(save, pattern):
    path = save(dated_arff(pattern, "24/13/05"), "t.arff")
    with pytest.raises(ValueError, match=f"'x', data row 1: '24/13/05' .* format '{pattern}'"):
        read_table(path)
    table = read_table(path, ignore=["x"])
    assert table.frame.x[0] == streamed(path, table.schema, ["y"], id_column="x").x[0] == "24/13/05"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "1,a\n", "Line 6 .* has 2 values, but there are 3"),
        (HEADER + "1,a,r\n", "'r' for 'y', which is not one of its declared labels"),
        (HEADER + "one,a,p\n", "'one' for 'x', which is not a number"),
        (HEADER + "1,a,p,{much}\n", "'much' for 'weight'"),
        (HEADER + "1,'a,p\n", "never closes"),
        (HEADER + "{3 1}\n", "index 3, but they run from 0 to 2"),
        (HEADER + "{0 1\n", "no sparse row"),
        (HEADER.replace("string", "relational"), "Line 3 .* a table inside"),
        (HEADER.replace("x numeric", "my x numeric"), "Line 2 .* in quotes if it has spaces"),
        (HEADER, "no data rows"),
    ],
)
def test_broken_arff_names_the_line_and_the_cause(save, text, message):
    with pytest.raises(ValueError, match=message):
        read_table(save(text, "t.arff"))
