"""Delimited text to cells, and cells to numbers, dates and vectors."""

import csv
import io
from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tf_coalign.errors import InputError
from tf_coalign.io.columns.dates import read_dates
from tf_coalign.io.columns.infer import infer_kind
from tf_coalign.io.columns.numbers import read_numbers, read_vectors
from tf_coalign.io.formats.sources import open_table


def column(cells, name="cell"):
    return open_table(pd.DataFrame({name: cells}), "table")


def rows(table):
    return [
        list(table.columns),
        *map(list, zip(*(c.to_pylist() for c in table.columns.values()), strict=True)),
    ]


@settings(max_examples=60)
@given(
    st.lists(
        st.lists(st.text('a1,;\t|"\\\n #é', max_size=5), min_size=2, max_size=2), min_size=1, max_size=5
    ),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_is_read_back_with_its_lines(write, cells, delimiter, quoting):
    written = [["id", "left", "right"], *([f"n{row}", *pair] for row, pair in enumerate(cells))]
    csv.writer(text := io.StringIO(), delimiter=delimiter, quoting=quoting).writerows(written)
    table = open_table(write("t.csv", text.getvalue()), "", expected=["right"])
    assert rows(table) == written
    before = text.getvalue().partition(written[-1][0])[0]
    assert table.place(len(cells) - 1) == f"line {before.count('\n') + 1}"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('id,t\n1,"a \\"b\\", c\\\\"\n2,C:\\new\n', [["1", 'a "b", c\\'], ["2", "C:\\new"]]),
        ('id,t\n1,"C:\\"\n2,"b"\n', [["1", "C:\\"], ["2", "b"]]),
        ('id\tt\n1\t"a" b\n2\t"c\n', [["1", '"a" b'], ["2", '"c']]),
        ('id, t\n1, "a, b"\n2, c\n', [["1", "a, b"], ["2", "c"]]),
        ("id,t\n1,a,,\n2,b\n", [["1", "a"], ["2", "b"]]),
        ("id,t\n1,a\n\ufeffid,t\n2,id\nid,t\n", [["1", "a"], ["2", "id"]]),
        ("# note\n% more\nid t\n1 a\n2  b \n", [["1", "a"], ["2", "b"]]),
        ("Made,May,\nBy,me,\n,,\nid,t,n\n1,a,2\n", [["1", "a", "2"]]),
        ("full name\nJo Lee\nAl Ray\n", [["Jo Lee"], ["Al Ray"]]),
        ("#,t\n1,a\n2,b\n", [["1", "a"], ["2", "b"]]),
        ("0,1,2\n0.5,1,2\n", [["0.5", "1", "2"]]),
    ],
)
def test_rows_below_a_header(write, text, expected):
    table = open_table(write("t.csv", text), "")
    assert table.header and rows(table)[1:] == expected


def test_neo4j_names(write):
    table = open_table(write("n.csv", "name,key:ID(Person),born:localdatetime,:LABEL\na,1,,P\n"), "")
    found = [table.find(name) for name in ("id", "key", "born", "label")]
    assert found == ["key:ID(Person)", "key:ID(Person)", "born:localdatetime", ":LABEL"]


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("n;other\n2.188;0,93\n654;1\n", 2188),
        ("n;other\n2.188;0,93\n1.654;1\n", 2188),
        ("n;other\n2.188;a\n654;b\n", 2188),
        ('n,other\n2.188,"0,93"\n654,1\n', 2188),
        ("n;other\n2.188;0.93\n654;1\n", 2.188),
        ("n;other\n2.188;0,93\n6.54;1\n", 2.188),
        ("n;other\n2.188;a\n1.654;b\n", 2.188),
        ("n,other\n2.188,a\n654,b\n", 2.188),
        ("n\tother\n2,188\t0,93\n654\t1\n", 2.188),
        ("n;other\n2,188;0.93\n654;1\n", 2188),
    ],
)
def test_a_mark_that_could_be_either(write, text, first):
    options = {}
    assert read_numbers(open_table(write("n.csv", text), ""), "n", options)[0] == first
    later = column([text.splitlines()[1][:5]])
    assert read_numbers(later, "cell", options)[0] == first


@pytest.mark.parametrize("pattern", ["17/03/{:02}", "3/17/{:02} 10:30", "17.03.{:02}", "17-Mar-{:02}"])
def test_two_digit_years(pattern):
    def years(short, name, options):
        table = column([pattern.format(year % 100) for year in short], name)
        assert infer_kind(table, name) == "date"
        return read_dates(table, name, options).str[:4].astype(int).tolist()

    now = date.today().year
    for name, full in [
        ("day", [now - 70, now - 1, now + 5]),
        ("born", [now - 95, now - 1]),
        ("due", list(range(now, now + 15))),
    ]:
        options = {}
        assert years(full, name, options) == full
        assert years(full[-1:], name, options) == full[-1:]


@pytest.mark.parametrize("cell", ["0.5,-2,1e-1", "0.5, -2, 0.1", "0.5 -2 0.1", "(0.5;-2;0.1)", "0.5|-2|.1"])
def test_vectors_without_brackets(cell):
    table = column([cell, "", cell])
    assert infer_kind(table, "cell") == "vector"
    np.testing.assert_allclose(read_vectors(table, "cell"), [[0.5, -2, 0.1], [np.nan] * 3, [0.5, -2, 0.1]])


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["[3, 17, 4]", "[9]", "[]", "[4, 5, 6, 7]"], "text"),
        ([[3, 17, 4], [9], None, [4, 5, 6, 7]], "text"),
        (["[3, 17]", "[9, 4]"], "vector"),
        (["0,1,0", "1,0,0"], "vector"),
        (["3 17 4", "9 2 8"], "text"),
    ],
)
def test_lists_of_whole_numbers(cells, kind):
    assert infer_kind(column(cells), "cell") == kind


def test_a_cut_vector_of_counts_is_a_mistake():
    table = column(["[0, 0, 2]"] * 20 + ["[0, 0]"])
    assert infer_kind(table, "cell") == "vector"
    with pytest.raises(InputError, match=r"row 20.* does not have 3 numbers"):
        read_vectors(table, "cell")
