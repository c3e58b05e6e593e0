"""Every file format gives the result of the same table as a data frame, or a refusal that names the cause."""

import bz2
import datetime
import gzip
import json
import zipfile

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp

from tf_coalign.errors import InputError
from tf_coalign.io.formats import limits
from tf_coalign.io.formats.sources import holds_edges, is_array, open_table
from tf_coalign.io.read import read_tables
from tf_coalign.io.storage import fingerprint

NODES = pd.DataFrame(
    {
        "id": list("abcde"),
        "title": ["deep nets for images", "a café index", "nets for video", "joins of tables", "more of it"],
        "size": [1.5, 2, None, 8, 3],
        "topic": list("xyxyx"),
    }
)
EDGES = pd.DataFrame({"source": list("acd"), "target": list("bde"), "weight": [0.5, 2, 1]})


def is_clean(*sources):
    expected = read_tables(NODES, EDGES, label="topic")
    return fingerprint(read_tables(*sources, label="topic")) == fingerprint(expected)


def cells(table):
    return {name: table.text(name).to_pylist() for name in table.columns}


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def rows_of(frame):
    return [list(frame), *frame.astype(object).where(frame.notna(), None).to_numpy().tolist()]


WRITERS = {
    "t.xlsx": lambda frame, path: workbook(path, Sheet1=rows_of(frame)),
    "titled.XLSX": lambda frame, path: workbook(
        path, About=[["Made in May"]], Data=[[], [None, "Export"], [], *([None, *r] for r in rows_of(frame))]
    ),
    "t.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "lines.json.gz": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    **{
        f"{orient}.json": lambda frame, path, orient=orient: frame.to_json(path, orient=orient)
        for orient in ("records", "columns", "split")
    },
    "table.json": lambda frame, path: frame.to_json(path, orient="table", index=False),
    "lists.json": lambda frame, path: path.write_text(json.dumps(frame.to_dict("list"))),
    "t.csv.bz2": lambda frame, path: path.write_bytes(bz2.compress(frame.to_csv(index=False).encode())),
}


@pytest.mark.parametrize("name", WRITERS)
def test_tables(tmp_path, name):
    paths = tmp_path / f"n_{name}", tmp_path / f"e_{name}"
    for frame, path in zip((NODES, EDGES), paths, strict=True):
        WRITERS[name](frame, path)
    assert is_clean(*paths)


def test_json_keyed_by_id(write):
    nodes = write("n.json", NODES.set_index("id").to_json(orient="index"))
    assert is_clean(nodes, write("e.json", '{"a": {"b": 0.5}, "c": {"d": {"weight": 2}}, "d": {"e": 1}}'))
    lists = open_table(write("l.json", '{"1": [2, 3], "2": [3]}'), "", edges=True)
    assert cells(lists) == {"source": ["1", "1", "2"], "target": ["2", "3", "3"]}


def test_json_keeps_long_ids_and_flattens_objects(write):
    text = '{"id": 9007199254740993, "at": {"x": 1}}\n\n{"id": null, "tags": ["a", "b"]}\n'
    table = open_table(write("n.jsonl", text), "")
    assert cells(table) == {"id": ["9007199254740993", ""], "at.x": ["1", ""], "tags": ["", "a|b"]}
    assert table.place(1) == "line 3"
    with pytest.raises(InputError, match=r"n\.jsonl, line 4: not valid JSON"):
        open_table(write("n.jsonl", text + "{'id': 3}"), "")


def test_sheets(tmp_path):
    both = workbook(tmp_path / "both.xlsx", Edges=rows_of(EDGES), Nodes=rows_of(NODES))
    assert is_clean(both, both)
    years = workbook(tmp_path / "years.xlsx", Old=rows_of(NODES[:2]), New=rows_of(NODES))
    with pytest.raises(InputError, match=r"'Old', 'New'.*years\.xlsx#NAME"):
        read_tables(years, label="topic")
    assert is_clean(f"{years}#new", EDGES)


def test_cells_of_a_sheet(tmp_path):
    rows = [["id", "day", "group"], [1, datetime.date(2024, 2, 1), "g"], [], ["007", None, None]]
    book = openpyxl.load_workbook(path := workbook(tmp_path / "n.xlsx", Data=rows))
    book.active.merge_cells("C2:C4")
    book.save(path)
    table = open_table(path, "")
    assert cells(table) == {"id": ["1", "007"], "day": ["2024-02-01", ""], "group": ["g", "g"]}
    assert table.place(1) == "row 4"
    book.active["XFD1000000"] = "stray"
    book.save(path)
    with pytest.raises(InputError, match="column XFD and row 1,000,000"):
        open_table(path, "")


GRAPH_WRITERS = {
    "g.gml": nx.write_gml,
    "g.gexf": nx.write_gexf,
    "g.graphml.gz": nx.write_graphml,
    "g.json": lambda graph, path: path.write_text(json.dumps(nx.node_link_data(graph))),
}


@pytest.mark.parametrize("name", GRAPH_WRITERS)
def test_graph_files(tmp_path, name):
    graph = nx.Graph()
    graph.add_nodes_from((node, row.dropna().to_dict()) for node, row in NODES.set_index("id").iterrows())
    graph.add_weighted_edges_from(EDGES.itertuples(index=False))
    GRAPH_WRITERS[name](graph, tmp_path / name)
    assert holds_edges(tmp_path / name) and is_clean(tmp_path / name)


def test_gml_with_a_repeated_edge_and_labels_that_are_classes(write):
    nodes = "".join(f'node [ id {k} label "{"xy"[k % 2]}" graphics [ x 1 ] ]\n' for k in range(4))
    path = write("g.gml", f"graph [\n{nodes}" + "edge [ source 0 target 1 ]\n" * 2 + "]")
    tables = read_tables(path, label="label")
    assert (list(tables.nodes["node"].ids), tables.nodes["node"].columns) == (list("0123"), {})
    assert len(tables.relations[0].source) == 1


PART_WRITERS = {
    "snappy.parquet": lambda frame, path: frame.to_parquet(path, index=False),
    "csv.gz": lambda frame, path: frame.to_csv(path, index=False),
    "json": lambda frame, path: path.write_text(
        "".join(row.dropna().to_json() + "\n" for _, row in frame.iterrows())
    ),
}


@pytest.mark.parametrize("suffix", PART_WRITERS)
def test_folders_of_parts(tmp_path, suffix):
    for name, frame in (("nodes", NODES), ("edges", EDGES)):
        (folder := tmp_path / name).mkdir()
        for number, part in {2: frame[:2], 3: frame[:0], 10: frame[2:3], 11: frame[3:]}.items():
            PART_WRITERS[suffix](part, folder / f"part-{number}.{suffix}")
        (folder / "_SUCCESS").touch()
        (folder / f".part-2.{suffix}.crc").write_bytes(b"crc\0")
    assert is_clean(tmp_path / "nodes", tmp_path / "edges")


def test_hive_partitions(tmp_path):
    NODES.assign(topic=["x/1", None, "007", "007", "007"]).to_parquet(tmp_path, partition_cols=["topic"])
    table = open_table(tmp_path, "")
    topics = dict(zip(cells(table)["id"], cells(table)["topic"], strict=True))
    assert topics == {"a": "x/1", "b": "", "c": "007", "d": "007", "e": "007"}
    assert table.place(4).startswith("topic=x%2F1")


def test_parts_without_a_header_and_files_that_are_no_parts(write, tmp_path):
    write("part-0.csv", "a,b\nb,c\n"), write("part-1.csv", "c,d\n")
    assert cells(open_table(tmp_path, "", edges=True)) == {"column1": list("abc"), "column2": list("bcd")}
    write("nodes.csv", "id,size,topic\na,1,x\n")
    with pytest.raises(InputError, match="parts of one table"):
        open_table(tmp_path, "")
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(InputError, match="Delta"):
        open_table(tmp_path, "")


FEATURES, LABELS = np.arange(10.0).reshape(5, 2), np.array([0, 1, 0, 1, 0])
ADJACENCY = sp.csr_array(([3.0, 4.0], ([0, 3], [1, 4])), shape=(5, 5))


def test_array_files(tmp_path):
    np.save(tmp_path / "x.npy", FEATURES.astype(">f8"))
    np.savez(tmp_path / "all.npz", x=FEATURES, y=LABELS, weights=ADJACENCY.toarray())
    sp.save_npz(tmp_path / "a.npz", ADJACENCY)
    scipy.io.mmwrite(tmp_path / "x.mtx", FEATURES)
    scipy.io.mmwrite(tmp_path / "a.mtx", ADJACENCY)
    expected = fingerprint(read_tables(FEATURES, ADJACENCY, label=LABELS))
    for nodes, edges in [("x.npy", "a.npz"), ("all.npz", "all.npz#weights"), ("x.mtx", "a.mtx")]:
        assert is_array(tmp_path / nodes)
        assert fingerprint(read_tables(tmp_path / nodes, tmp_path / edges, label=LABELS)) == expected
    with pytest.raises(InputError, match=r"'x', 'y', 'weights'.*all\.npz#NAME"):
        open_table(tmp_path / "all.npz", "", edges=True)
    assert cells(open_table(tmp_path / "all.npz", "", labels=True)) == {"column1": list("01010")}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2\n\n0\n", ["2", "", "0"]),
        ("\n2\n0\n", ["", "2", "0"]),
        ("cat\ndog\ncat\n", ["cat", "dog", "cat"]),
        ("kind\nbig cat\n\nbig dog\n", ["big cat", "", "big dog"]),
        ("tags\nx|y\nx|z\nx|y\nx|z\n", ["x|y", "x|z", "x|y", "x|z"]),
        ("tags\nx|y\ny|z\nz|x\n", ["x|y", "y|z", "z|x"]),
    ],
)
def test_labels_in_row_order(write, text, expected):
    table = open_table(write("y.csv.gz", gzip.compress(text.encode())), "", labels=True)
    assert list(cells(table).values()) == [expected]


def test_objects_are_never_unpickled(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    np.save(tmp_path / "x.npy", np.array([Trap()]))
    np.savez(tmp_path / "x.npz", x=np.array([Trap()]))
    for name in ("x.npy", "x.npz"):
        with pytest.raises(InputError, match="never loaded"):
            open_table(tmp_path / name, "")
    assert not (tmp_path / "ran").exists()


def test_a_sparse_file_with_bad_indices(tmp_path):
    np.savez(tmp_path / "a.npz", format="csr", shape=[2, 2], data=[1], indices=[99], indptr=[0, 1, 1])
    with pytest.raises(InputError, match="cannot be read as NumPy"):
        open_table(tmp_path / "a.npz", "")


def test_files_that_unpack_past_the_limit(write, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FREE_BYTES", 1000)
    write("a.csv.gz", gzip.compress(b"0" * 10**6))
    write("a.mtx", "%%MatrixMarket matrix coordinate real general\n2000000000 2 1\n1 1 1\n")
    np.savez_compressed(tmp_path / "a.npz", np.zeros(10**6))
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * 10**6)
    pd.DataFrame({"id": np.zeros(10**6, bool)}).to_parquet(tmp_path / "a.parquet")
    for name in ("a.csv.gz", "a.mtx", "a.npz", "a.xlsx", "a.parquet"):
        with pytest.raises(InputError, match="200 times the file's size"):
            open_table(tmp_path / name, "")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", "[" * 101 + "]" * 101, "more than 100 levels"),
        ("a.gml", "graph [" + "a [" * 100 + "]" * 101, "more than 100 levels"),
        ("a.gexf", "<a>" * 101 + "</a>" * 101, "more than 100 levels"),
        ("a.graphml", '<!DOCTYPE a [\n<!ENTITY b "c">]><a>&b;</a>', "line 2: XML entities"),
        ("a.pkl", "", "can run code"),
    ],
    ids=lambda value: value[:12],
)
def test_nesting_and_entities(write, name, text, message):
    with pytest.raises(InputError, match=message):
        open_table(write(name, text), "")


def test_brackets_in_a_string_are_no_nesting(write):
    assert cells(open_table(write("a.json", json.dumps([{"id": "[" * 200}])), "")) == {"id": ["[" * 200]}
