"""What an export answers."""

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import tf_coalign as coalign
from tests.serving import tables
from tf_coalign.io.new_data.read import read_new
from tf_coalign.io.schema import Schema
from tf_coalign.ops.random_masks import RandomMasks
from tf_coalign.ops.sparse_adjacency import SparseAdjacency
from tf_coalign.registry import model_class
from tf_coalign.serving.description import Description
from tf_coalign.serving.inductive import NewNodeViews
from tf_coalign.serving.instances import instances
from tf_coalign.serving.signatures import ExportedGraph


def run_of(exported):
    return coalign.Run(exported.graph, exported.model, {}, {})


def ask(plain, *lists, title="orbit comet"):
    columns = {"title": title, "year": 2010, "kind": "note"}
    inputs = {name: [value] * len(lists) for name, value in columns.items()}
    return plain.client.request("new_nodes", {**inputs, "neighbours": lists})


def test_known_ids_get_pythons_answers(plain):
    run, ids = run_of(plain), plain.nodes["id"]
    outputs = plain.client.request("serving_default", {"id": ids})
    np.testing.assert_allclose(
        outputs["probabilities"], run.answers(plain.graph.nodes())["probabilities"], atol=1e-5
    )
    np.testing.assert_allclose(outputs["embedding"], run.outputs["embedding"], atol=1e-5)
    assert outputs["label"].tolist() == run.predictions()["label"].tolist()
    assert outputs["classes"].tolist() == [["biology", "geology", "space"]] * len(ids)
    pd.testing.assert_frame_equal(
        plain.client.lookup(ids).drop(columns="known"), run.predictions(), atol=1e-5
    )


def test_each_labelled_type_has_its_own_multi_label_answers(typed):
    for node_type, expected in run_of(typed).predictions().groupby("type"):
        signature = typed.client.description.signature("serving_default", node_type)
        assert typed.client.request(signature, {"id": expected["id"]})["label"].tolist() == [
            *expected["label"]
        ]
        table = typed.client.lookup(expected["id"], node_type)
        np.testing.assert_allclose(table["probability"], expected["probability"], atol=1e-5)
    assert typed.client.description.signature("new_nodes", "author") == "new_nodes_author"


def test_an_unknown_id_is_flagged_and_harms_no_other_row(plain):
    outputs = plain.client.request("serving_default", {"id": ["007", "07", "", "7"]})
    alone = plain.client.request("serving_default", {"id": ["007", "7"]})
    assert outputs["known"].tolist() == [True, False, False, True]
    assert outputs["label"][1] == "" and not outputs["probabilities"][1:3].any()
    np.testing.assert_array_equal(outputs["probabilities"][[0, 3]], alone["probabilities"])


def test_a_hub_gets_the_same_answer_every_time(plain):
    hub = "|".join(f"p{i}" for i in range(10, 110))
    answers = [ask(plain, hub)["probabilities"].tolist() for _ in range(5)]
    assert answers == answers[:1] * 5


def test_new_nodes_get_the_same_answers_together_and_apart(plain):
    lists = ["", "p10", "p11|p12|p13=2.5|007|é/x"]
    together = ask(plain, *lists)["probabilities"]
    np.testing.assert_allclose(together, [ask(plain, one)["probabilities"][0] for one in lists], atol=1e-6)
    np.testing.assert_allclose(together.sum(axis=1), 1, atol=1e-6)
    assert len(np.unique(together[:, 0].round(4))) == 3


@pytest.mark.parametrize(
    ("given", "meant", "unknown"),
    [
        ("p10|nobody|p11|none", "p10|p11", 2),
        ("|p10||", "p10", 0),
        ("p10|p10=9|p10=2", "p10=9.0", 0),
        ("p10=0|p11=25e-1", "p11=2.5", 0),
        ("p10=-1|p11=nan|p12=|p13=1e999|=", "", 5),
        ("p10=1e99", "p10=1e30", 0),
        ("a%7Cb|x%3D2=2|50%257C", "50%257C|a%7Cb|x%3D2=2.0", 0),
        ("a|b", "", 2),
    ],
)
def test_neighbour_lists(plain, given, meant, unknown):
    outputs = ask(plain, given, meant)
    assert outputs["unknown_neighbours"].tolist() == [unknown, 0]
    np.testing.assert_allclose(*outputs["probabilities"], atol=1e-6, equal_nan=False)


def test_texts_leave_nothing_behind_and_odd_ones_are_finite(plain):
    titles = ["orbit comet", "enzyme", "orbit comet", "", "zzz qqq"]
    first, second, third, *odd = (ask(plain, "", title=title)["embedding"].tolist() for title in titles)
    assert first == third != second
    assert np.isfinite(odd).all()


def test_new_nodes_get_the_models_own_forward_pass(plain):
    graph, model = plain.graph, plain.model
    states = tf.nest.map_structure(tf.Variable, model.infer(graph.tensor(), states=True)["states"])
    columns = {"title": ["orbit comet"], "year": [2010.0], "kind": ["note"]}
    edges = SparseAdjacency(tf.constant([10, 12]), tf.constant([0, 0]), tf.constant([1.0, 4.0]), 1)
    view = NewNodeViews(graph, "node", states, content=True).view(columns, {"node:edge:node": edges}, 1)
    expected = model.calibration(model.forward(view, RandomMasks()).logits)
    np.testing.assert_allclose(ask(plain, "p10=1|p12=4")["probabilities"], expected, atol=1e-5)

    query = plain.graph.encoders["node"](columns)
    query = tf.sparse.to_dense(query).numpy()[0] * graph.encoders["node"].to_tfidf
    assert set(view.knn_graph().source.numpy()) == set(np.argsort(-(graph.unit_rows["node"] @ query))[:10])


@pytest.mark.parametrize("name", ["coalign", "hane", "content", "residual", "aggregates"])
def test_a_stored_node_sent_as_new_gets_its_stored_answer(typed, name):
    """Smoothing and convolutions are left out here, since they take the copy for one more neighbour."""
    graph, options = typed.graph, {"hane": {"hidden": 4}}.get(name, {})
    if name == "coalign":
        options = {
            "recipe": coalign.Recipe("edges", first_hops=(1,), second_hops=(1,), mixer=1, labels=1, ego=1)
        }
    description = Description.of(Schema.of(graph.tables), graph.spec.task)
    model = model_class(name)(graph.spec, seed=1, **options)
    model.precompute(graph.tensor("train"), training=True)  # fits the linear models of "aggregates"
    stored = ExportedGraph(model, graph, description)
    for node_type in ("paper", "author"):
        span = graph.tables.span(node_type)
        rows = np.flatnonzero(graph.tables.labels.split[span] != 1)  # a new node brings no training label
        ids = graph.tables.nodes[node_type].ids[rows]
        new = read_new(description.schema, *tables.as_new(typed.nodes, typed.edges, node_type, ids))
        inputs = instances(new, node_type, description.inputs[node_type], new.edges)
        outputs = stored.by_type[node_type].new({key: tf.constant(rows) for key, rows in inputs.items()})
        expected = stored.model.calibration(stored.outputs["logits"][span][rows])
        np.testing.assert_allclose(outputs["probabilities"], expected, atol=1e-5)
        np.testing.assert_allclose(outputs["embedding"], stored.outputs["embedding"][span][rows], atol=1e-5)


def test_similar_nodes_are_the_nearest_embeddings(plain):
    vectors = run_of(plain).embeddings()
    unit = vectors.div(np.linalg.norm(vectors, axis=1), axis=0)
    expected = (unit @ unit.loc["a|b"]).drop("a|b").nlargest(10)
    table = plain.client.similar(["nobody", "a|b"])
    assert table["id"].tolist() == ["a|b"] * 10 and table["similar_id"].tolist() == expected.index.tolist()
    np.testing.assert_allclose(table["score"], expected, atol=1e-5)
    assert table.attrs["notes"] == ["Unknown ids: 1, such as 'nobody'."]


def test_a_copy_of_a_node_is_most_similar_to_it(typed):
    table = typed.client.similar_to_new(*tables.as_new(typed.nodes, typed.edges, "author", ["3"]))
    assert table.iloc[0].tolist() == ["new-3", "3", pytest.approx(1, abs=1e-5), "author"]
