"""Files as people save them give the clean file's result, or a message that names the line."""

import gzip
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tf_coalign.errors import InputError
from tf_coalign.io.raw_table import MAX_CELL_BYTES, MAX_COLUMNS
from tf_coalign.io.read import read_tables
from tf_coalign.io.storage import fingerprint

NODES = (
    "id,title,size,topic\n"
    "Muñoz,deep nets for images,1.5,x\n"
    "b,an index of trees,2.25,y\n"
    "c,more nets for video,,x\n"
    "d,joins in a café,1040.5,y\n"
)
EDGES = "source,target,weight\nMuñoz,b,0.5\nc,d,2\n"

SAVED = {
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "bare CR": lambda text: text.replace("\n", "\r"),
    "mixed line ends": lambda text: text.replace("\n", "\r\n", 1),
    "blank rows": lambda text: "\n" + text.replace("\n", "\n\n  \n,,\n"),
    "title": lambda text: "Export of May, final\n\n" + text,
    "padded title": lambda text: "Export,,,\n,,,\n" + text,
    "separator line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "spaces after commas": lambda text: text.replace(",", ", "),
    "trailing commas": lambda text: text.replace("\n", ",\n"),
    "all quoted": lambda text: '"' + text.replace(",", '","').replace("\n", '"\n"')[:-1],
    "capitals": lambda text: text.replace("id,", "ID,").replace("topic", "Topic").replace("source", "SOURCE"),
}


@pytest.fixture
def clean(write):
    return read_tables(write("clean.csv", NODES), write("clean_edges.csv", EDGES), label="topic")


def test_the_clean_file(clean):
    nodes = clean.nodes["node"]
    assert list(nodes.ids) == ["Muñoz", "b", "c", "d"]
    assert {name: column.kind for name, column in nodes.columns.items()} == {
        "title": "text",
        "size": "number",
    }
    np.testing.assert_array_equal(nodes.columns["size"].values, [1.5, 2.25, np.nan, 1040.5])
    (edges,) = clean.relations
    assert (edges.source.tolist(), edges.target.tolist(), edges.weight.tolist()) == ([0, 2], [1, 3], [0.5, 2])
    assert "1 in 'size'" in clean.notes[0]


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_give_the_clean_result(write, clean, form):
    nodes, edges = write("n.csv", SAVED[form](NODES)), write("e.csv", SAVED[form](EDGES))
    assert fingerprint(read_tables(nodes, edges, label="topic")) == fingerprint(clean)


def test_gzip_and_a_named_encoding(write):
    path = write("n.csv.gz", gzip.compress(NODES.replace("ñ", "日本").replace("é", "e").encode("shift_jis")))
    assert read_tables(path, label="topic", encoding="shift_jis").nodes["node"].ids[0] == "Mu日本oz"
    with pytest.raises(InputError, match=r"n\.csv\.gz, line 2: not utf-8"):
        read_tables(path, label="topic", encoding="utf-8")


@pytest.mark.parametrize("ids", [["§¶†‡×÷", "ÀÉîõüÇñ", "Ж中ع☃", "¿¡«»±"], ["Muñoz", "™", "a", "b"]])
def test_odd_but_valid_utf8_is_not_taken_for_another_encoding(write, ids):
    text = "id,topic\n" + "".join(f"{name},{label}\n" for name, label in zip(ids, "xyxy", strict=True))
    assert list(read_tables(write("n.csv", text), label="topic").nodes["node"].ids) == ids


@pytest.mark.parametrize(
    "edges",
    [
        "1,2\n3,4\n",
        "1 2\n3 4\n",
        "# A graph\n# From To\n1\t2\n3\t4\n",
        "a,b\n1,2\n3,4\n",
        ",a,b\n0,1,2\n1,3,4\n",
        "Export of May, final\n\na,b,w\n1,2,3\n3,4,5\n",
        "Export,,,\n,,,\na,b,w\n1,2,3\n3,4,5\n",
        "to,from\n2,1\n4,3\n",
        "1.0,2.0\n3.0,4.0\n",
    ],
)
def test_edge_lists(write, edges):
    nodes = write("n.csv", "id,topic\n1,x\n2,y\n3,x\n4,y\n")
    (relation,) = read_tables(nodes, write("e.txt", edges), label="topic", directed=True).relations
    assert (relation.source.tolist(), relation.target.tolist()) == ([0, 2], [1, 3])


def test_a_first_row_of_ids_is_an_edge(write):
    tables = read_tables(write("n.csv", NODES), write("e.csv", "b,c\nc,d\n"), label="topic")
    assert tables.relations[0].source.tolist() == [1, 2]


def test_headerless_text(write):
    path = write("n.csv", "a,x\nb,y\nc,x\nd,y\n")
    assert list(read_tables(path, label="column2", header=False).nodes["node"].ids) == list("abcd")
    with pytest.raises(InputError, match="--no-header"):
        read_tables(path, label="column2")


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("", "the file is empty"),
        ("id,topic\n", "no nodes"),
        (NODES + "e,a, b,1,x\n", "line 6: expected 4 cells, as on line 1, and found 5"),
        (NODES + "e,a\nf,b,1,x\n", "line 6: expected 4 cells, as on line 1, and found 2"),
        (NODES + 'e,a,1,"x\nf,b,1,x\n', "line 6: a quote is not closed"),
        (NODES + ",a,1,x\n", "line 6, column 'id': an empty cell is not an id"),
        (
            "Title\n\n" + NODES + '\ne,"two\nlines",1,x\nf,a,inf,x\n',
            "line 11, column 'size': 'inf' is infinite",
        ),
        (NODES + "b,other,1,y\n", "line 3 and line 6: two rows have the id 'b' and differ in column 'title'"),
        ("id,a,a,topic\n1,2,3,x\n", "two columns are called 'a'"),
        (
            NODES.replace("topic", "theme"),
            "no column 'topic' for --label: .* has 'id', 'title', 'size', 'theme'",
        ),
        (NODES + f"e,{'a' * (MAX_CELL_BYTES + 1)},1,x\n", "line 6.*limit of 1,000,000"),
        (",".join(f"c{k}" for k in range(MAX_COLUMNS + 1)) + "\n", "20,001 columns, and the limit is 20,000"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not text"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_refusals(write, nodes, message):
    with pytest.raises(InputError, match=message) as error:
        read_tables(write("papers.csv", nodes), label="topic")
    assert "papers.csv" in str(error.value)


@pytest.mark.parametrize(
    "name",
    ["n.parquet", "n.graphml", "n.csv.gz", "n.xlsx", "n.json", "n.npy", "n.npz", "n.mtx", "n.gml", "n.gexf"],
)
def test_damaged_and_missing_files(write, tmp_path, name):
    for path in (tmp_path / name, write("damaged_" + name, "id,topic\n")):
        with pytest.raises(InputError, match=name):
            read_tables(path, label="topic")


PIECES = [
    *',;\t"\n\r| -.[]\0',
    "",
    "inf",
    "1e999",
    "1,5",
    "id",
    "topic",
    "01/02/2024",
    "[1, 2]",
    "\ufeff",
    "٣",
]
EDITS = st.lists(st.tuples(st.integers(0, 140), st.integers(0, 12), st.sampled_from(PIECES)), max_size=4)


def mangle(text, edits):
    for start, length, piece in edits:
        start %= len(text) + 1
        text = text[:start] + piece + text[start + length :]
    return text


@settings(max_examples=60)
@given(EDITS, EDITS, st.binary(max_size=2))
def test_mangled_files_are_read_or_refused(write, node_edits, edge_edits, tail):
    nodes = write("n.csv", mangle(NODES, node_edits).encode() + tail)
    edges = write("e.csv", mangle(EDGES, edge_edits))
    try:
        tables = read_tables(nodes, edges, label="topic", drop_unknown_edges=True)
    except InputError as error:
        assert "n.csv" in str(error) or "e.csv" in str(error)
    else:
        assert tables.nodes["node"].ids.is_unique
        assert (tables.relations[0].weight > 0).all()


CELLS = st.one_of(
    st.sampled_from(
        [*PIECES, None, True, b"\xff", [], [1.0], ["a"], {"a": 1}, "2024-02-30", "a.png", "1/13/24"]
    ),
    st.floats(),
    st.integers(),
    st.datetimes(),
    st.text(max_size=4),
)


@settings(max_examples=100)
@given(CELLS, CELLS, st.sampled_from([None, "text", "number", "category", "date", "vector", "image"]))
def test_any_cells_are_read_or_refused(first, second, kind):
    frame = pd.DataFrame({"id": list("abcd"), "cell": [first, second] * 2, "topic": list("xxyy")})
    try:
        tables = read_tables(frame, label="topic", kinds={"cell": kind} if kind else None)
    except InputError as error:
        assert "'cell'" in str(error)
    else:
        assert all(column.values.shape[0] == 4 for column in tables.nodes["node"].columns.values())


@pytest.mark.parametrize("reread", [False, True], ids=["saved", "read back by pandas"])
def test_a_saved_index_does_not_displace_the_ids(write, reread):
    """Ids from 1 overlap the row numbers, so every edge would silently move by one row."""
    nodes = write("nodes.csv", ",user_id,topic\n0,1,x\n1,2,y\n2,3,x\n3,4,y\n")
    tables = read_tables(pd.read_csv(nodes) if reread else nodes, [[1, 3]], label="topic")
    assert tables.nodes["node"].ids.tolist() == ["1", "2", "3", "4"] and not tables.nodes["node"].columns


@pytest.mark.parametrize(
    "text",
    [
        ",title,topic\n0,a,x\n1,b,y\n2,c,x\n3,d,y\n",
        ",shop_id,topic\n0,1,x\n1,1,y\n2,2,x\n3,2,y\n",
        ",user_id,topic\na,1,x\nb,2,y\nc,3,x\nd,4,y\n",
    ],
)
def test_a_saved_index_can_be_the_ids(write, text):
    tables = read_tables(write("nodes.csv", text), label="topic")
    assert tables.nodes["node"].ids.tolist() == [line[0] for line in text.splitlines()[1:]]


def test_when_no_edge_fits_the_id_column_is_named(write):
    nodes = write("nodes.csv", "rank,name,topic\n1,a,x\n2,b,y\n3,c,x\n4,d,y\n")
    with pytest.raises(InputError, match=r"nodes\.csv, column 'rank'.* 2 of 2.*--id-column"):
        read_tables(nodes, write("edges.csv", "source,target\na,b\nc,d\n"), label="topic")


def test_reading_does_not_import_tensorflow():
    modules = ", ".join(f"tf_coalign.io.{name}" for name in ("read", "new_data.read", "storage", "summary"))
    subprocess.run(
        [sys.executable, "-c", f"import sys, {modules}; assert 'tensorflow' not in sys.modules"], check=True
    )
