import pytest

from ogive.functions import CATALOGUE


def words(text):
    return " ".join(text.split())


def test_list_has_every_function_and_each_family_once(run):
    listing = run("list").out
    for record in CATALOGUE.values():
        assert f"\n  {record.name}(" in listing
        assert record.equation_text in listing
        assert record.purpose in words(listing)
        assert listing.splitlines().count(record.family) == 1


@pytest.mark.parametrize("record", CATALOGUE.values(), ids=CATALOGUE)
def test_show_gives_the_record(record, run):
    page = words(run("show", record.name.upper().replace("_", "")).out)
    assert words(record.equation_text) in page
    assert record.purpose in page
    assert all(parameter.rule in page for parameter in record.parameters)


def test_show_gives_the_range_and_the_bounds(run):
    page = words(run("show", "tanh").out)
    assert "Range [-1, 1]" in page
    assert "float16 bfloat16 float32 float64 value 0.51 0.51 1 2" in page
