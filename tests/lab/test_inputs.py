import io

import ml_dtypes
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ogive.lab import inputs
from ogive.lab.inputs import read_input
from ogive.lab.text_table import Hints, read_table

NAN, INF = np.nan, np.inf
MATRIX = np.array([[-1.5, 0.25, 3.0], [1e-7, NAN, -INF], [2.0, 1234.5, 0.1]])
COLUMN = np.array([0.0, -1.5, NAN, 2.0])


def read(text, **hints):
    return read_table(text.encode(), Hints(**hints))[0]


def assert_same(values, expected):
    np.testing.assert_array_equal(values, np.array(expected, dtype=float), strict=True)


@pytest.mark.parametrize("values", [MATRIX, COLUMN], ids=["matrix", "column"])
@pytest.mark.parametrize(
    "style",
    [
        {},
        {"delimiter": ","},
        {"delimiter": "\t"},
        {"header": "a, b 1\n2", "footer": "end"},
        {"fmt": "%14.6e"},
    ],
    ids=str,
)
def test_reads_what_numpy_saves(values, style):
    text = io.StringIO()
    np.savetxt(text, values, **style)
    assert_same(read(text.getvalue()), values)


@pytest.mark.parametrize(
    "style", [{}, {"index": False}, {"sep": ";", "decimal": ","}, {"sep": "\t"}, {"quoting": 1}], ids=str
)
@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame(MATRIX),
        pd.DataFrame(MATRIX, columns=["a", "b, c", "d\ne"]),
        pd.DataFrame(MATRIX, index=["cat", "dog", "owl"]),
        pd.DataFrame(MATRIX, index=[7, 3, 12]),
        pd.DataFrame(MATRIX, index=pd.date_range("2024-01-01", periods=3, name="day")),
        pd.DataFrame(MATRIX, index=pd.MultiIndex.from_tuples([(0, 0), (0, 1), (1, 0)])),
        pd.Series(COLUMN),
        pd.Series(COLUMN, name="x"),
    ],
    ids=["default", "named", "labels", "shuffled", "dates", "two levels", "series", "named series"],
)
def test_reads_what_pandas_saves(table, style):
    # Without its index, an unnamed series starts with a 0 that could as well be data.
    hints = {"skip_rows": 1} if "index" in style and table.ndim == 1 and table.name is None else {}
    assert_same(read(table.to_csv(**style), **hints), table.to_numpy())


@pytest.mark.parametrize("columns", [None, list("abc")])
@pytest.mark.parametrize("index", [[0, 1], [1, 2], [7, 3], ["cat", "dog"]], ids=str)
def test_an_index_with_no_cell_in_the_header_is_not_data(index, columns):
    table = pd.DataFrame(MATRIX[::2], index, columns)
    for text in (table.to_csv(sep=" "), table.to_csv(index_label=False), table.to_string()):
        assert_same(read(text), table.to_numpy())
        assert_same(read(text, columns=(str(table.columns[1]),)), table.iloc[:, 1])


@pytest.mark.parametrize("style", [{}, {"index": False}, {"index": False, "sep": "\t"}], ids=str)
@pytest.mark.parametrize("columns", [None, list("abc")])
@pytest.mark.parametrize("missing", [np.s_[0], np.s_[1], np.s_[:, 0], np.s_[:, 1], np.s_[:, 2]], ids=str)
def test_a_row_or_column_of_missing_values_keeps_its_place(missing, columns, style):
    values = np.arange(9.0).reshape(3, 3)
    values[missing] = NAN
    assert_same(read(pd.DataFrame(values, columns=columns).to_csv(**style)), values)


@pytest.mark.parametrize(
    ("text", "expected", "left_out"),
    [
        ("1.5,2\n,\n3,4\n,\n,\n", [[1.5, 2], [NAN, NAN], [3, 4]], "the empty rows below line 3"),
        (",,\n1.5,,2\n3,,4\n", [[1.5, 2], [3, 4]], "everything above line 2 and column 2"),
        ("Run,,\n,,\n,1.5,2\n,3,4\n", [[1.5, 2], [3, 4]], "everything above line 3 and column 1"),
        ("1.5\n\n2\n", [1.5, 2], "blank lines between the values (1)"),
    ],
)
def test_margins_are_left_out_and_named(text, expected, left_out):
    values, said = read_table(text.encode(), Hints())
    assert_same(values, expected)
    assert said == left_out


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("\ufeffx;y\r\n1,5;2\r\n\r\n;\r\n−3;4,25\r\n;\r\n", [[1.5, 2], [NAN, NAN], [-3, 4.25]]),
        ("Scores; 2024, first quarter\n\nx,y\n1.5,2\n3,4\n", [[1.5, 2], [3, 4]]),
        ("sep=;\nRun 7;\nx;y\n1;2\n3;4\n", [[1, 2], [3, 4]]),
        ('"x","y"\n"1,5","2"\n"3","4,25"\n', [[1.5, 2], [3, 4.25]]),
        ("x\n1,5\n2\n-3,25\n", [1.5, 2, -3.25]),
        ("x,y\n1,5\n2,7\n", [[1, 5], [2, 7]]),
        ("x, y\n1,5\n2,7\n", [[1, 5], [2, 7]]),
        ('x\n"1,234.5"\n"2,000"\n', [1234.5, 2000]),
        ("x;y\n1.234;1.234,5\n", [1234, 1234.5]),
        (",,\n,x,y\n,1.5,2\n,3,4\n", [[1.5, 2], [3, 4]]),
        ("id,x,label\n17,0.5,cat\n4,1.5,dog\n", [0.5, 1.5]),
        ("0\n0.5\n1\n", [0, 0.5, 1]),
        ("0,1,2", [0, 1, 2]),
        ("1\r2\r3\r", [1, 2, 3]),
        ("x\n1\n#N/A\n", [1, NAN]),
        ("7", [7]),
        (",2020,2021\n7,1.5,2.0\n3,0.5,4.0\n", [[1.5, 2], [0.5, 4]]),
        ("-3\n0.5\n1.5\n", [-3, 0.5, 1.5]),
        (",a,b\n0,1,2\n1,3,4\n", [[1, 2], [3, 4]]),
        ("0,1\n0.8414709848078965,0.5\n", [0.8414709848078965, 0.5]),
        ('Report\n""\nx\n""\n1.5\n', [NAN, 1.5]),
        (",0.0,1.0\n0.0,1.5,2\n1.0,3,4\n", [[1.5, 2], [3, 4]]),
    ],
)
def test_reads_what_spreadsheets_and_people_write(text, expected):
    assert_same(read(text), expected)


@pytest.mark.parametrize(
    ("text", "option", "hints", "expected"),
    [
        ("1,5\n2,25\n", "--decimal .", {"decimal": "."}, [[1, 5], [2, 25]]),
        ("1,5\n2,25\n", "--decimal ,", {"decimal": ","}, [1.5, 2.25]),
        ("x;y\n1,234;5\n", "--decimal ,", {"decimal": ","}, [1.234, 5]),
        ("x;y\n1.234;5\n", "--decimal .", {"decimal": "."}, [1.234, 5]),
        ("0\n1\n2\n", "--skip-rows 0", {"skip_rows": 0}, [0, 1, 2]),
        ("0,1,2\n4,5,6\n", "--skip-rows 1", {"skip_rows": 1}, [4, 5, 6]),
        ("0\n0.841470985\n", "line 1 .*--skip-rows 0", {"skip_rows": 0}, [0, 0.841470985]),
        ("0\n0.5\n1.0\n", "line 1 .*--skip-rows 0", {"skip_rows": 0}, [0, 0.5, 1]),
        ("0,1,2\n0.5,1.5,2.5\n", "--skip-rows 0", {"skip_rows": 0}, [[0, 1, 2], [0.5, 1.5, 2.5]]),
        ("2\n0.5\n1.5\n", "--skip-rows 1", {"skip_rows": 1}, [0.5, 1.5]),
        ("2020,2021\n0.5,1.0\n", "--skip-rows 1", {"skip_rows": 1}, [0.5, 1]),
        (",0.5,1.5\n0.1,3,4\n", "--skip-rows 1", {"skip_rows": 1}, [3, 4]),
        ("sample,x\n1,0.5\n2,1.5\n3,2.5\n", "line 2.*--index", {"index": True}, [0.5, 1.5, 2.5]),
        ("a b\n0.5 1.5 2.5\n", "line 1 .*--index", {"index": True}, [1.5, 2.5]),
        ("My scores\n0.5 1.5 2.5\n", "--no-index", {"index": False}, [0.5, 1.5, 2.5]),
        ("1.o,2.5\n3.5,4\n", "--skip-rows 1", {"skip_rows": 1}, [3.5, 4]),
        ("x\nabout 1.5\n2\n", "--skip-rows 2", {"skip_rows": 2}, [2]),
        ("x\n#DIV/0!\n2\n", "--skip-rows 2", {"skip_rows": 2}, [2]),
        ("step,x\n0,1.5\n1,2.5\n", "--index", {"index": True}, [1.5, 2.5]),
        ("step,x\n0,1.5\n1,2.5\n", "--no-index", {"index": False}, [[0, 1.5], [1, 2.5]]),
        ("x,share\n1.5,12%\n2.5,7%\n", "--column", {"columns": ("X",)}, [1.5, 2.5]),
        ("1.5,12%\n2.5,7%\n", "--column", {"columns": ("1",)}, [1.5, 2.5]),
    ],
)
def test_a_doubtful_table_names_the_option_that_settles_it(text, option, hints, expected):
    with pytest.raises(ValueError, match=option):
        read(text)
    assert_same(read(text, **hints), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no numbers"),
        ("x,y\n", "no numbers"),
        ("1\nabc\n3\n", "line 2: 'abc'"),
        ("1\n#DIV/0!\n3\n", "line 2: '#DIV/0!'"),
        ("1,2,abc,4\n", "line 1: 'abc'"),
        ("1,2,3\n4,5\n", "line 2 has 2 cells"),
        ("1.5\n" * 300 + "1.5,2.5\n", "line 301 has 2 cells"),
        ("x;y\n1,5;2.5\n", "line 2: '2.5'"),
    ],
)
def test_a_faulty_table_is_refused_with_its_line(text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


@settings(derandomize=True, deadline=None, max_examples=500)
@given(
    st.lists(st.sampled_from([*'01,,;.\n\n\t "#-x', "1.5", "nan", "NA"]), max_size=16).map("".join),
    st.sampled_from([{}, {"index": True}, {"skip_rows": 1}, {"columns": ("2",)}, {"decimal": ","}]),
)
def test_any_text_gives_numbers_or_a_way_out(text, hints):
    try:
        outcome = read(text, **hints)
    except ValueError as error:
        outcome = str(error)
    assert "; " in outcome if isinstance(outcome, str) else outcome.size


def test_the_note_says_what_was_left_out(tmp_path):
    pd.DataFrame(MATRIX).to_csv(tmp_path / "x.csv")
    note = read_input(tmp_path / "x.csv").note
    assert "3 × 3 values" in note
    assert "everything above line 2 and column 1" in note


def test_utf16_needs_its_option(tmp_path):
    path = tmp_path / "x.txt"
    path.write_text("x\ty\n1.5\t2\n", encoding="utf-16")
    with pytest.raises(ValueError, match=r"x\.txt: .*--encoding utf-16"):
        read_input(path)
    assert_same(read_input(path, Hints(encoding="utf-16")).values, [1.5, 2])


@pytest.mark.parametrize("dtype", [">f8", np.float16, ml_dtypes.bfloat16, np.int8])
def test_npy_keeps_its_shape_and_values(dtype, tmp_path):
    values = np.asfortranarray(np.arange(24).reshape(2, 3, 4)).astype(dtype)
    np.save(tmp_path / "x.npy", values)
    assert_same(read_input(tmp_path / "x.npy").values.astype(float), values)


def test_npy_is_never_unpickled(tmp_path):
    np.save(tmp_path / "x.npy", np.array([1.0, 2.0], dtype=object))
    with pytest.raises(ValueError, match="not an array of numbers"):
        read_input(tmp_path / "x.npy")


@pytest.mark.parametrize("length", [7, 40, 130])
def test_a_cut_npy_is_refused(length, tmp_path):
    path = tmp_path / "x.npy"
    np.save(path, MATRIX)
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(ValueError, match="not an array of numbers"):
        read_input(path)


def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "MAX_FILE_BYTES", 2**20)
    (tmp_path / "x.csv").write_bytes(b"1\n" * 2**20)
    with pytest.raises(ValueError, match="larger than 1 MiB"):
        read_input(tmp_path / "x.csv")
