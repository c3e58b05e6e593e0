"""What a new node gets from the stored states of its neighbours."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

from tests import reference as ref
from tests.small_graphs import plain_graph
from tf_coalign import GCN, Client, CoGL, Run, export, read_graph
from tf_coalign.graph.view import view_of
from tf_coalign.graph.view.embedding_cache import EmbeddingCache
from tf_coalign.graph.view.inductive import InductiveAdjacency
from tf_coalign.graph.view.normalised import NormalisedAdjacency
from tf_coalign.ops.sparse_adjacency import SparseAdjacency

HOPS = 4
LAST_HOP = [*[None] * HOPS, 1.0]


@pytest.fixture(scope="module")
def graph():
    return plain_graph()


def served(kind, graph, states, own, neighbours, weights):
    whole = replace(view_of(graph.tensor(content=False), graph.spec), cache=EmbeddingCache("write"))
    NormalisedAdjacency.symmetric(whole).polynomial(LAST_HOP)(tf.constant(states, tf.float32), "x")
    edges = SparseAdjacency(
        tf.constant(neighbours), tf.zeros(len(weights), tf.int32), tf.constant(weights), 1
    )
    new = replace(
        whole, adjacency=edges, omitted=tf.zeros(1), cache=EmbeddingCache("read", whole.cache.tables)
    )
    return kind.symmetric(new).polynomial(LAST_HOP)(tf.constant([own], tf.float32), "x").numpy()[0]


def test_the_equation(graph):
    states, own = np.random.default_rng(0).normal(size=(40, 3)), np.array([1.0, -2.0, 3.0])
    neighbours, weights, a = [3, 17], np.array([1.0, 2.5]), ref.adjacency(graph.tables)
    before, degree = 1 + a.sum(axis=1)[neighbours], 1 + weights.sum()
    edge = weights / np.sqrt(degree * (before + weights))
    node, around = own, states[neighbours]
    for hop in range(1, HOPS + 1):
        stored = (np.linalg.matrix_power(ref.normalised(a), hop) @ states)[neighbours]
        node, around = (
            node / degree + edge @ around,
            np.sqrt(before / (before + weights))[:, None] * stored + np.outer(edge, node),
        )
    found = served(InductiveAdjacency, graph, states, own, neighbours, weights.tolist())
    np.testing.assert_allclose(found, node, atol=1e-5)


def test_it_comes_nearer_to_the_graph_with_the_node_in_it(graph):
    states, a = np.eye(41), np.pad(ref.adjacency(graph.tables), (0, 1))
    a[40, [3, 17]] = a[[3, 17], 40] = 1
    inside = np.linalg.matrix_power(ref.normalised(a), HOPS)[40]
    joined, unchanged = (
        np.abs(served(kind, graph, states[:40], states[40], [3, 17], [1.0, 1.0]) - inside).sum()
        for kind in (InductiveAdjacency, NormalisedAdjacency)
    )
    assert joined < 0.8 * unchanged


@pytest.mark.parametrize("cls", [GCN, CoGL])
def test_two_layers_answer_as_if_the_node_were_in_the_graph(cls, tmp_path):
    """Exact, because its neighbours are not linked to each other."""
    nodes = pd.DataFrame({"id": list("abcdefg"), "x": np.sin(np.arange(7)), "y": list("pqpqpqp")})
    pairs = [
        ("a", "b", 1),
        ("b", "c", 1),
        ("c", "d", 1),
        ("d", "e", 3),
        ("g", "a", 1),
        ("g", "d", 2),
        ("f", "g", 1),
    ]
    edges = pd.DataFrame(pairs, columns=["source", "target", "weight"])
    graph = read_graph(nodes[:6], edges[:4], label="y")
    model = cls(graph.spec, use_bias=True, seed=0)
    model.first.bias.assign(np.linspace(-0.1, 0.1, model.hidden))
    inside = Run(read_graph(nodes, edges, like=graph), model).predictions()[6:]
    found = Client(export(model, graph, tmp_path)).predict(nodes[6:], edges[4:])
    assert found["label"].tolist() == inside["label"].tolist()
    np.testing.assert_allclose(found["probability"], inside["probability"], atol=1e-5)


def test_a_given_self_loop_does_not_double():
    graph = read_graph(np.eye(4), [[0, 0], [0, 1], [2, 3]], label=np.array([0, 1, 0, 1]))
    matrix = NormalisedAdjacency.symmetric(view_of(graph.tensor(), graph.spec))(tf.eye(4), "x")
    np.testing.assert_allclose(matrix[:2, :2], 0.5, atol=1e-6)
