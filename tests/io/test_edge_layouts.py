"""Edge files in each layout give the true edges, with node ids and without, or name what is unclear."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io

from tf_coalign.errors import InputError
from tf_coalign.io.edges.edge_table import open_edges
from tf_coalign.io.read import read_tables

SIZE = 40
KEY = ("node", "edge", "node")


def make_graph(prefix):
    graph = nx.relabel_nodes(nx.gnm_random_graph(SIZE, 90, seed=1, directed=True), lambda k: f"{prefix}{k}")
    for number, (_, _, data) in enumerate(graph.edges(data=True)):
        data["weight"] = number % 5 + 1
    return graph


def lines(pattern, header=""):
    def text(graph):
        edges = enumerate(graph.edges(data="weight"))
        rows = (pattern.format(u=u, v=v, w=w, k=k, zero=w - 1) + "\n" for k, (u, v, w) in edges)
        return header + "".join(rows)

    return text


def neighbours(pattern, separator, header=""):
    return lambda graph: header + "".join(pattern.format(u, separator.join(graph[u])) + "\n" for u in graph)


def matrix(**options):
    return lambda graph: nx.to_pandas_adjacency(graph, dtype=int).to_csv(**options)


WEIGHTED = {
    "three columns": lines("{u} {v} {w}"),
    "aligned": lines("{u:>5} {v:>5} {w}.0 ", "% asym weighted\n% 90 40\n"),
    "spelled weights": lines("{u};{v};{w},0;", "Export;;;\n"),
    "full-width weights": lines("{u},{v},{w}．０"),
    "dictionaries": lines("{u} {v} {{'kind': 'a, b', 'weight': np.float64({w})}}"),
    "matrix": matrix(),
    "matrix with a corner": matrix(index_label="node", sep=";"),
    "matrix with a header only": matrix(index=False),
}
UNWEIGHTED = {
    "neo4j": lines("{u},{w},{v},RATED", ":START_ID(P),stars:int,:END_ID(P),:TYPE\n"),
    "rating between": lines("{u},{w},{v}", "rater,stars,rated\n"),
    "triples": lines("{u}\t/r/{w}\t{v}"),
    "relation first": lines("r{w},{u},{v}", "predicate,subject,object\n"),
    "edge ids first": lines("e{k},{u},{v}", "ref,payer,payee\n"),
    "times": lines("{u} {v} 17000000{k:02}"),
    "codes from 0": lines("{u} {v} {zero}"),
    "one name twice": lines("{u}|{v}", "Person.id|Person.id\n"),
    "comments": lines("{u} {v}", "# A graph, of May\n#\n# Nodes: 40\n"),
    "adjacency list": lambda graph: "# made\n" + "\n".join(nx.generate_adjlist(graph)),
    "colons": neighbours("{}: {}", " "),
    "ragged commas": neighbours("{},{}", ","),
    "lists": neighbours('{},"[{}]"', ", ", "node,friends\n"),
    "bare lists": neighbours("{},{}", " ", "source,target\n"),
}


def triples(edges):
    weights = edges.weights([])
    ends = (edges.ends(column).to_pylist() for column in (edges.source, edges.target))
    return sorted(zip(*ends, np.ones(len(edges.sheet)) if weights is None else weights, strict=True))


@pytest.mark.parametrize("with_ids", [True, False], ids=["ids", "edges alone"])
@pytest.mark.parametrize("prefix", ["", "n"])
@pytest.mark.parametrize("layout", WEIGHTED | UNWEIGHTED)
def test_layouts(write, layout, prefix, with_ids):
    graph = make_graph(prefix)
    path = write("e.txt", (WEIGHTED | UNWEIGHTED)[layout](graph))
    edges = open_edges(path, KEY, {}, [pd.Index(graph)] * 2 * with_ids, None, None)
    expected = sorted((u, v, w if layout in WEIGHTED else 1) for u, v, w in graph.edges(data="weight"))
    assert triples(edges) == expected
    assert triples(open_edges(path, KEY, edges.layout, [pd.Index(graph)[:3]] * 2, None, None)) == expected


@pytest.mark.parametrize("ids", [range(SIZE), range(1, SIZE + 1), [f"n{k}" for k in range(SIZE)]], ids=str)
@pytest.mark.parametrize("name", ["a.csv", "a.mtx"])
def test_a_matrix_without_ids_follows_the_nodes(tmp_path, name, ids):
    adjacency = nx.to_scipy_sparse_array(make_graph(""), weight=None)
    np.savetxt(tmp_path / "a.csv", adjacency.toarray(), "%d", ",")
    scipy.io.mmwrite(tmp_path / "a.mtx", adjacency)
    nodes = pd.DataFrame({"id": ids, "topic": ["x", "y"] * (SIZE // 2)})
    (relation,) = read_tables(nodes, tmp_path / name, label="topic", directed=True).relations
    assert {*zip(relation.source, relation.target, strict=True)} == {*zip(*adjacency.nonzero(), strict=True)}
    with pytest.raises(InputError, match="adjacency matrix is 40 by 40, and the nodes are 39"):
        read_tables(nodes[:-1], tmp_path / name, label="topic", drop_unknown_edges=True)


def test_a_weight_of_nan_is_the_median(write):
    nodes = pd.DataFrame({"id": list("abcd"), "topic": list("xyxy")})
    edges = write("e.csv", "source,target,weight\na,b,NaN\nc,d,3\n")
    assert read_tables(nodes, edges, label="topic").relations[0].weight.tolist() == [3, 3]


@pytest.mark.parametrize(
    "text",
    [
        "a,b,n\n1,2,5\n2,3,5\n3,4,5\n",
        ",a,b,x,y,z\n0,1,2,0,0,0\n1,2,3,0,0,0\n2,3,4,0,0,0\n",
        "1 2 0 0 0\n2 3 0 0 0\n3 4 0 0 0\n",
    ],
)
def test_a_table_of_numbers_is_not_always_a_matrix(write, text):
    edges = open_edges(write("e.txt", text), KEY, {}, [], None, None)
    assert triples(edges) == [("1", "2", 1), ("2", "3", 1), ("3", "4", 1)]


def test_spare_columns_stay(write):
    graph = make_graph("n")
    edges = open_edges(write("e.csv", UNWEIGHTED["neo4j"](graph)), KEY, {}, [], None, None)
    assert [edges.sheet.find(name) for name in ("stars", "type")] == ["stars:int", ":TYPE"]


def test_a_join_table_has_its_ends_in_any_order():
    frame = pd.DataFrame({"stars": [1, 2] * 10, "film": [f"f{k % 4}" for k in range(20)], "by": range(20)})
    ids = [pd.Index(map(str, range(20))), pd.Index(["f0", "f1", "f2", "f3"])]
    edges = open_edges(frame, ("user", "rates", "film"), {}, ids, None, None)
    assert (edges.source, edges.target) == ("by", "film")


def test_unclear_ends_are_refused_and_can_be_named(write):
    nodes = pd.DataFrame({"id": range(SIZE), "topic": ["x", "y"] * (SIZE // 2)})
    ring = np.arange(SIZE)
    edges = pd.DataFrame({"stars": ring % 3, "a": ring, "b": np.roll(ring, 1), "c": np.roll(ring, 2)})
    for frame in (edges, edges[["a", "b", "c"]]):
        with pytest.raises(InputError, match=r"'a', 'b', 'c' are the edges' ends.*--source-column"):
            read_tables(nodes, frame, label="topic", drop_unknown_edges=True)
    tables = read_tables(nodes, edges, label="topic", source_column="a", target_column="c", directed=True)
    assert tables.relations[0].target.tolist() == edges["c"].tolist()
    graph = make_graph("")
    padded = pd.DataFrame([dict(enumerate([u, *graph[u]])) for u in graph]).to_csv(index=False, header=False)
    with pytest.raises(InputError, match=r"adjacency list.*\.adjlist"):
        read_tables(nodes, write("e.csv", padded), label="topic", drop_unknown_edges=True)
    assert (
        len(read_tables(nodes, write("e.adjlist", padded), label="topic", directed=True).relations[0].source)
        == 90
    )


def test_a_short_adjacency_list_loses_no_first_row(write):
    with pytest.raises(InputError, match=r"line 2: expected 3 cells.*adjlist"):
        open_edges(write("e.txt", "a b c\nb c\nc d\nd e\n"), KEY, {}, [], None, None)
