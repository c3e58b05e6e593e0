"""Ids, edges, and each kind of source."""

import runpy
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

from tf_coalign.errors import InputError
from tf_coalign.io.edges.relation import build_relation
from tf_coalign.io.read import read_tables
from tf_coalign.io.storage import fingerprint
from tf_coalign.io.summary import describe

EXAMPLES = Path(__file__).parents[2] / "examples"
NODES = pd.DataFrame({"id": list("abcd"), "size": [1.0, 2, 4, 8], "topic": list("xyxy")})
EDGES = pd.DataFrame({"source": ["a", "c"], "target": ["b", "d"], "weight": [0.5, 2]})


def triples(relation):
    return list(
        zip(relation.source.tolist(), relation.target.tolist(), relation.weight.tolist(), strict=True)
    )


@pytest.mark.parametrize(
    "ids",
    [
        ["007", "7", "NA", "1e3", "é/x", "9007199254740992", "9007199254740993"],
        ["9007199254740993", "9007199254740992", "5", "0"],
        ["3", "0", "10", "2"],
        ["1", "01", "1.0", "0x1", "1 "],
        ["=x", "'=x", "-5", "'a"],
    ],
)
def test_ids_stay_as_typed(write, ids):
    nodes = "id,topic\n" + "".join(f"{name},{'xy'[row % 2]}\n" for row, name in enumerate(ids))
    edges = "source,target\n" + "".join(f"{ids[1]},{name}\n" for name in ids[2:])
    tables = read_tables(write("n.csv", nodes), write("e.csv", edges), label="topic")
    assert list(tables.nodes["node"].ids) == ids
    assert triples(tables.relations[0]) == [(1, row, 1) for row in range(2, len(ids))]


@pytest.mark.parametrize("stranger", ["03", "9", "99999999999", "x", ""])
def test_an_edge_to_an_unlisted_node(write, stranger):
    nodes = write("n.csv", "id,topic\n1,x\n2,y\n3,x\n4,y\n")
    edges = write("e.csv", f"source,target\n1,2\n\n1,{stranger}\n{stranger},2\n")
    with pytest.raises(
        InputError, match=rf"e\.csv, line 4, column 'target': '{stranger}' .* 2 of 3.*--drop-unknown-edges"
    ):
        read_tables(nodes, edges, label="topic")
    tables = read_tables(nodes, edges, label="topic", drop_unknown_edges=True)
    assert triples(tables.relations[0]) == [(0, 1, 1)]
    assert tables.notes == (f"{edges}: edges to unlisted nodes dropped: 2.",)


def test_repeats_and_self_loops_are_counted():
    edges = [["a", "b"], ["a", "b"], ["b", "a"], ["a", "a"]]
    tables = read_tables(pd.concat([NODES, NODES[:1]]), edges, label="topic")
    assert triples(tables.relations[0]) == [(0, 1, 1)]
    assert [note.split(": ", 1)[1] for note in tables.notes] == [
        "identical rows merged: 1.",
        "self-loops dropped: 1.",
        "repeated edges merged: 2.",
    ]
    assert triples(read_tables(NODES, edges, label="topic", directed=True).relations[0]) == [
        (0, 1, 1),
        (1, 0, 1),
    ]


@given(st.lists(st.tuples(*[st.integers(0, 4)] * 3)), st.booleans())
def test_a_relation_has_each_pair_once_with_its_largest_weight(edges, directed):
    expected = {}
    for source, target, weight in sorted(edges, key=lambda edge: edge[2]):
        if source != target and weight:
            expected[(source, target) if directed else tuple(sorted((source, target)))] = weight
    relation = build_relation("a", "r", "a", *np.reshape(edges, (-1, 3)).T, directed=directed)
    assert triples(relation) == sorted((*pair, weight) for pair, weight in expected.items())


def test_edge_columns_by_option():
    edges = pd.DataFrame({"km": [3, None], "cited": ["a", "c"], "citing": ["b", "d"]})
    options = {"label": "topic", "source_column": "citing", "target_column": "cited", "directed": True}
    assert triples(read_tables(NODES, edges, weight_column="km", **options).relations[0]) == [
        (1, 0, 3),
        (3, 2, 3),  # an empty weight is the median
    ]
    with pytest.raises(InputError, match="no column 'miles' for --weight-column"):
        read_tables(NODES, edges, weight_column="miles", **options)
    with pytest.raises(InputError, match="row 1, column 'km': '-1' is negative"):
        read_tables(NODES, edges.fillna(-1), weight_column="km", **options)


def test_no_edges(write):
    assert read_tables(NODES, label="topic").relations == ()
    assert triples(read_tables(NODES, write("e.csv", "source,target\n"), label="topic").relations[0]) == []


def test_types_have_their_own_ids_and_may_have_no_attributes(write):
    nodes = {"author": write("a.csv", "1\n2\n"), "paper": NODES.assign(id=[1, 2, 3, 4])}
    tables = read_tables(nodes, {"author:writes:paper": [[1, 1], [2, 1], [2, 4]]}, label="paper.topic")
    assert (tables.node_count, tables.nodes["author"].columns, tables.labels.types) == (6, {}, ("paper",))
    assert triples(tables.relations[0]) == [(0, 0, 1), (1, 0, 1), (1, 3, 1)]
    assert tables.labels.matrix.sum(axis=1).tolist() == [0, 0, 1, 1, 1, 1]
    for edges, message in [
        (EDGES, "name each relation"),
        ({"a:b": EDGES}, "is named"),
        ({"venue:of:paper": EDGES}, "'venue'"),
    ]:
        with pytest.raises(InputError, match=message):
            read_tables(nodes, edges, label="paper.topic")


def test_frames_parquet_and_graphs_agree(tmp_path):
    NODES.set_index("id").to_parquet(tmp_path / "n.parquet")
    EDGES.to_parquet(tmp_path / "e.parquet")
    graph = nx.from_pandas_edgelist(EDGES, edge_attr=True)
    nx.set_node_attributes(graph, NODES.set_index("id").to_dict("index"))
    nx.write_graphml(graph, tmp_path / "g.graphml")
    sources = [
        (tmp_path / "n.parquet", tmp_path / "e.parquet"),
        (NODES.set_index("id").rename_axis(None).astype({"topic": "category"}), EDGES),
        (graph,),
        (tmp_path / "g.graphml",),
    ]
    expected = fingerprint(read_tables(NODES, EDGES, label="topic"))
    assert [fingerprint(read_tables(*source, label="topic")) for source in sources] == [expected] * 4


PAIRS = np.array([[0, 1], [1, 2], [3, 4]])
ADJACENCY = sp.coo_array((np.ones(3), PAIRS.T), shape=(5, 5))


@pytest.mark.parametrize(
    "edges", [PAIRS, PAIRS.T, PAIRS * 1.0, ADJACENCY, (ADJACENCY + ADJACENCY.T).toarray()]
)
@pytest.mark.parametrize("form", [np.array, sp.csr_matrix])
def test_arrays(edges, form):
    tables = read_tables(form(np.eye(5)), edges, label=np.array([0, 1, -1, 0, 1]))
    assert list(tables.nodes["node"].ids) == list("01234")
    np.testing.assert_array_equal(tables.nodes["node"].columns["features"].values.toarray(), np.eye(5))
    assert triples(tables.relations[0]) == [(0, 1, 1), (1, 2, 1), (3, 4, 1)]


@pytest.mark.parametrize(
    ("nodes", "edges", "message"),
    [
        (np.zeros(4), None, r"must be \[nodes, features\]"),
        (np.diag([1, 1, np.inf, 1]), None, "row 2, column 2"),
        (np.eye(4), np.zeros((5, 3)), r"shape is \(5, 3\)"),
        (np.eye(5), None, "label has 4 rows"),
        (7, None, "Received: int"),
    ],
)
def test_bad_arrays(nodes, edges, message):
    with pytest.raises(InputError, match=message):
        read_tables(nodes, edges, label=[0, 1, 0, 1])


def test_the_examples_are_what_their_script_makes(tmp_path):
    runpy.run_path(str(EXAMPLES / "make.py"))["make"](tmp_path)
    for made in tmp_path.iterdir():
        assert made.read_text() == (EXAMPLES / made.name).read_text()


def test_the_summary_is_the_one_in_the_manual():
    summary = describe(read_tables(EXAMPLES / "papers.csv", EXAMPLES / "cites.csv", label="topic"))
    assert summary.startswith("Nodes    node: 300, with title (text), year (number)\n")
    assert summary in (EXAMPLES.parent / "docs" / "data.md").read_text(encoding="utf-8")


def test_air_routes(data_folder):
    nodes, edges = (
        data_folder / "air_routes" / f"air-routes-latest-{part}.csv" for part in ("nodes", "edges")
    )
    tables = read_tables(nodes, edges, label="country")
    assert (tables.node_count, len(tables.relations[0].source), len(tables.labels.classes)) == (
        3749,
        32496,
        232,
    )
    assert "NA" in tables.labels.classes
    assert not {"code:string", "icao:string", "region:string"} & set(tables.nodes["node"].columns)
    assert tables.nodes["node"].columns["desc:string"].kind == "text"


def test_linqs_cora(data_folder):
    folder = data_folder / "linqs_cora"
    tables = read_tables(folder / "cora.content.gz", folder / "cora.cites", label="last")
    words = tables.nodes["node"].columns["features"].values
    assert (words.shape, words.nnz) == ((2708, 1433), 49216)
    assert (len(tables.relations[0].source), len(tables.labels.classes)) == (5278, 7)


@pytest.mark.parametrize(
    ("option", "ends"),
    [
        ({"source_column": "owner"}, (2, 1)),
        ({"target_column": "owner"}, (0, 2)),
        ({"source_column": "to"}, (1, 0)),
    ],
)
def test_one_named_end_wins_over_the_usual_names(option, ends):
    edges = pd.DataFrame({"owner": ["c"], "from": ["a"], "to": ["b"]})
    tables = read_tables(NODES, edges, label="topic", directed=True, **option)
    assert triples(tables.relations[0]) == [(*ends, 1)]
