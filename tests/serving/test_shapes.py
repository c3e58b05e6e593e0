"""Links and edge columns through an export. All data is synthetic."""

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import tf_coalign as coalign
from tf_coalign.io.shapes.link_cells import LinkCells
from tf_coalign.serving.link_inputs import neighbour_lists
from tf_coalign.serving.neighbour_lists import list_entries

SHOPS = ["a=1", "50%", "p%7Cq", "x|y", "plain"]
TAGS = ["red; k=2", "k=2", "blue;red", "", "blue"]


@pytest.mark.parametrize("cells", [SHOPS, TAGS, ["['a, b', 'c=1']", "['c=1']", "[]"], ["[1, 2]", "[3]"]])
def test_the_export_splits_cells_as_the_reader_does(cells):
    link = LinkCells.infer("cells", pd.Series(cells))
    values = link.values(pd.Series(cells))
    entries = list_entries(values, pd.Series(np.nan, values.index))
    expected = entries.groupby(level=0).agg("|".join).reindex(range(len(cells)), fill_value="")
    assert [text.decode() for text in neighbour_lists(tf.constant(cells), link).numpy()] == list(expected)


@pytest.fixture(scope="module")
def sales(tmp_path_factory):
    random = np.random.default_rng(0)
    ids = [f"s{row}" for row in range(40)]
    nodes = pd.DataFrame(
        {"id": ids, "shop": SHOPS * 8, "tags": random.choice(TAGS, 40), "y": list("uv") * 20}
    )
    edges = pd.DataFrame(random.choice(ids, (90, 2)), columns=["source", "target"])
    graph = coalign.read_graph(
        nodes, edges.assign(amount=random.normal(size=90)), label="y", link=["shop", "tags"]
    )
    model = coalign.GCN(graph.spec, seed=0)
    model.compile()
    return coalign.Client(coalign.export(model, graph, tmp_path_factory.mktemp("models") / "sales"))


def test_a_link_input_takes_the_raw_cell(sales):
    nodes = pd.DataFrame({"id": list("abcdef"), "shop": [*SHOPS, "a"], "tags": [*TAGS, "red;new=1"]})
    assert sales.predict(nodes)["unknown_neighbours"].tolist() == [0, 0, 0, 0, 0, 2]


def test_a_bare_request_equals_the_clients(sales):
    nodes = pd.DataFrame({"id": ["n0", "n1"], "shop": ["plain", "never seen"], "tags": ["blue|red", ""]})
    edges = pd.DataFrame({"source": "n0", "target": ["s1", "s1", "s2"], "amount": [1.0, 2.0, 6.0]})
    table = sales.predict(nodes, edges)
    request = {"shop": nodes["shop"], "tags": nodes["tags"], "neighbours": ["s1|s2", ""]}
    sent = {"count": 3, "amount_mean": 3, "amount_min": 1, "amount_max": 6, "amount_sum": 9}
    for name, value in sent.items():
        nothing = 0 if name in ("count", "amount_sum") else np.nan
        request |= {f"edge_out_{name}": [value, nothing], f"edge_in_{name}": [nothing, nothing]}
    outputs = sales.request("new_nodes", request)
    np.testing.assert_allclose(outputs["probabilities"].max(axis=1), table["probability"], rtol=1e-6)
    assert table["unknown_neighbours"].tolist() == [0, 1]
