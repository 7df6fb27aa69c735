import csv
import json
import math

import pytest

from ogive.lab.formats import csv_lines, grid, json_lines


@pytest.mark.parametrize("count", [0, 1, 3])
def test_json_is_strict_whatever_the_numbers(count):
    results = [{"x": [math.nan, math.inf], "ulp": -math.inf, "exact": 0.1}] * count
    document = json.loads("\n".join(json_lines(results, note="a")), parse_constant=pytest.fail)
    assert document == {
        "format_version": 1,
        "results": [{"x": ["nan", "inf"], "ulp": "-inf", "exact": 0.1}] * count,
        "note": "a",
    }


def test_csv_keeps_text_as_text_and_numbers_as_numbers():
    rows = [{"label": "=1+1", "x": -1.5}, {"label": 'a,"b"', "x": -math.inf}]
    assert list(csv.reader(csv_lines(["label", "x"], rows))) == [
        ["label", "x"],
        ["'=1+1", "-1.5"],
        ['a,"b"', "-inf"],
    ]


def test_markdown_cells_cannot_break_the_table_and_digits_are_kept():
    table = grid(["name", "x"], [["a|<b> [c](d) _e_f", "1.00000980"]], markdown=True)
    assert r"a\|\<b\> [c]\(d) \_e_f" in table
    assert "1.00000980" in table
