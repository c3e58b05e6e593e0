"""What each column is taken for, and which are not learned from."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from tf_coalign.errors import InputError
from tf_coalign.io.read import read_tables

ROWS = range(120)
TOPICS = [("vision", "speech", "data bases")[row % 3] for row in ROWS]


def read(cells, name="cell", **options):
    """Reads `cells`, repeated to fill a table, and returns their column, or None, and the notes."""
    frame = pd.DataFrame({"id": [f"n{row}" for row in ROWS], name: [cells[row % len(cells)] for row in ROWS]})
    tables = read_tables(frame.assign(topic=TOPICS), label="topic", **options)
    return tables.nodes["node"].columns.get(name), " ".join(tables.notes)


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([f"Paper {row}" for row in ROWS], "text"),
        ([f"w{row} w{row * 7}" for row in ROWS], "text"),
        ([f"w{row},w{row * 7}" for row in ROWS], "text"),
        (["Film" + chr(97 + row % 26) + chr(97 + row // 26) for row in ROWS], "text"),
        ([f"图神经网络研究{row}" for row in ROWS], "text"),
        (["图神经网络研究", "数据库查询优化"], "text"),
        (["red", "green", "", "red"], "category"),
        (["New York", "San Jose"], "category"),
        (["北京", "上海"], "category"),
        (["01234", "90210"], "category"),
        ([True, False], "category"),
        ([row * row for row in ROWS], "number"),
        ([row % 3 + row / 1000 for row in ROWS], "number"),
    ],
)
def test_kinds(cells, kind):
    column, notes = read(cells)
    assert (column.kind, notes) == (kind, "")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2001", "", "2003", "n/a"], [2001, np.nan, 2003, np.nan]),
        (["1,5", "1.234,5"], [1.5, 1234.5]),
        (["$1,234.50", " −2 ", "(3)", "４%"], [1234.5, -2, -3, 4]),
    ],
)
def test_numbers(cells, expected):
    np.testing.assert_array_equal(read(cells)[0].values[: len(cells)], expected)


def test_an_unclear_decimal_mark_is_reported():
    column, notes = read(["1,234", "567"])
    assert column.values[0] == 1234
    assert "read with '.' as its decimal mark" in notes


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-02-01", "2024-02-13"],
        ["01/02/2024", "13/02/2024"],
        ["2/1/24", "2/13/24"],
        ["1.2.2024", "13.2.2024 00:00"],
        ["1 Feb 2024", "February 13, 2024"],
        ["2024-02-01T02:00:00+02:00", "2024-02-13 00:00:00 UTC"],
        list(pd.to_datetime(["2024-02-01", "2024-02-13"])),
    ],
)
def test_dates(cells):
    column, _ = read([*cells, None, None])
    assert (column.kind, list(column.values[:3])) == (
        "date",
        ["2024-02-01T00:00:00", "2024-02-13T00:00:00", ""],
    )


@pytest.mark.parametrize(
    "cells", [["[0.5, -2]", ""], ["[ 5.e-01 -2. ]", "[]"], [[0.5, -2], None], [np.array([0.5, -2]), None]]
)
def test_vectors(cells):
    column, _ = read(cells)
    assert (column.kind, column.values.dtype) == ("vector", np.float32)
    np.testing.assert_array_equal(column.values[:2], [[0.5, -2], [np.nan, np.nan]])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "03/04/2024"], "row 0, column 'cell': '01/02/2024' .* day or the month first"),
        (["13/02/2024", "02/13/2024"], "row 1, .* day and month swapped"),
        (["2024-02-01", "2024-02-30"], "row 1, .* is not a date"),
        ([*"123456789" * 2, "about 7"], "row 18, .* not a number.*--kind cell=category"),
        (["[1, 2]", "[1, 2]", "[1.5]"], "row 2, .* does not have 2 numbers"),
        (["[1, 2]", "[1, inf]"], "row 1, .* not a finite number"),
    ],
)
def test_refusals(cells, message):
    with pytest.raises(InputError, match=message):
        read(cells)


def test_images_are_found_beside_the_table(write, tmp_path):
    write("a.png", "")
    text = "id,photo,topic\n1,a.png,x\n2,,y\n3,a.png,y\n4,a.png,x\n"
    column = read_tables(write("n.csv", text), label="topic").nodes["node"].columns["photo"]
    assert (column.kind, list(column.values[:2])) == ("image", [str(tmp_path / "a.png"), ""])
    with pytest.raises(InputError, match=r"line 6, column 'photo': 'b\.png' is not a file"):
        read_tables(write("n.csv", text + "5,b.png,x\n"), label="topic")


@pytest.mark.parametrize(("matrix", "sparse"), [(np.eye(40), True), (np.eye(40) + 0.5, False)])
def test_many_numbers_become_one_vector(matrix, sparse):
    frame = pd.DataFrame(matrix).add_prefix("f").assign(id=range(40), topic=TOPICS[:40])
    (column,) = read_tables(frame, label="topic").nodes["node"].columns.values()
    assert (column.parts[-1], sp.issparse(column.values)) == ("f39", sparse)
    np.testing.assert_array_equal(column.values.toarray() if sparse else column.values, matrix)


@pytest.mark.parametrize(
    ("name", "cells", "kind", "reason"),
    [
        ("cell", [f"10.1000/x{row}" for row in ROWS], "text", "second identifier"),
        ("cell", list(ROWS), "number", "second identifier"),
        ("user_id", [row * 977 for row in ROWS], "number", "second identifier"),
        ("cell", [topic.upper() for topic in TOPICS], "category", "gives the label away"),
        ("cell", [10, 20, 30], "number", "gives the label away"),
        ("val_mask", [True, False], "category", "mask of a split"),
        ("cell", ["train", "train", "val", "test"], "category", "--split-column"),
    ],
)
def test_columns_left_out_are_named_and_can_be_kept(name, cells, kind, reason):
    column, notes = read(cells, name)
    assert column is None
    assert f"column {name!r}" in notes and reason in notes and f"--kind {name}={kind} keeps it" in notes
    assert read(cells, name, kinds={name: kind})[0].kind == kind


def test_a_rare_class_does_not_make_every_category_a_leak():
    frame = pd.DataFrame({"id": range(1000), "shop": list("abcd") * 250, "y": ["fraud"] * 5 + ["ok"] * 995})
    assert list(read_tables(frame, label="y").nodes["node"].columns) == ["shop"]


def test_drop_and_unknown_options():
    assert read([1, 2], drop=["CELL"]) == (None, "")
    with pytest.raises(InputError, match="no column 'sell' for --drop"):
        read([1, 2], drop=["sell"])
    with pytest.raises(InputError, match="the kinds are 'text'"):
        read([1, 2], kinds={"cell": "words"})


def read_wide(matrix, **others):
    """The number of parts of each column that was read."""
    frame = pd.DataFrame(matrix).add_prefix("f").assign(id=ROWS, topic=TOPICS, **others)
    return {name: len(c.parts) for name, c in read_tables(frame, label="topic").nodes["node"].columns.items()}


def test_measurements_stay_out_of_a_vector_of_flags():
    rng = np.random.default_rng(0)
    others = {
        "income": rng.normal(50_000, 9000, 120),
        "stars": rng.integers(1, 6, 120),
        "rate": rng.random(120) / 1000,
        "bonus": rng.normal(5000, 900, 120) * (rng.random(120) < 0.2),
    }
    flags = np.eye(40, dtype=int)[rng.integers(40, size=120)]
    assert read_wide(flags, common=rng.binomial(1, 0.8, 120), **others) == {
        **dict.fromkeys(others, 0),
        "features": 41,
    }


def test_word_counts_and_embeddings_still_join():
    rng = np.random.default_rng(0)
    counts, embeddings = rng.poisson(8 / np.arange(1, 201), (120, 200)), rng.normal(size=(120, 768))
    counts[0, -1] = 40
    assert read_wide(counts) == {"features": 200}
    assert read_wide(embeddings) == {"features": 768}
    assert read_wide(np.c_[np.eye(120), embeddings[:, :40]]) == {"features": 120, "features_": 40}
