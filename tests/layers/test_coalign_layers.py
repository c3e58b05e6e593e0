import numpy as np
import pytest
import scipy.sparse as sp
import tensorflow as tf
from scipy.special import softmax
from sklearn.preprocessing import normalize

from tests import reference as ref
from tests.small_graphs import plain_graph, typed_graph
from tf_coalign import layers, read_graph
from tf_coalign.graph.view import GraphView
from tf_coalign.layers.mixer import label_votes


def as_matrix(links):
    edges = links.at_target(tf.range(links.targets)).numpy(), links.source.numpy()
    return sp.coo_array((links.weight.numpy(), edges), shape=(links.targets,) * 2).toarray()


def test_affinity_is_equation_3_with_its_sign_put_right():
    graph = plain_graph(sparse=False)
    layer = layers.ContentAffinity(graph.spec, units=4, seed=0)
    p = ref.dense(graph.features["node"]) @ layer.projection.kernels[0].numpy()
    scores = -np.abs(p[:, None] - p[None]) @ np.logaddexp(0, layer.scale.numpy()[:, 0])
    expected = softmax(np.where(ref.dense(graph.content_neighbours["node"]) > 0, scores, -np.inf), axis=1)
    np.testing.assert_allclose(layer(graph.tensor())(tf.eye(40), "x"), expected, atol=1e-5)


@pytest.mark.parametrize("density", [0.1, 0.6])
def test_length_is_the_centred_log_count_of_features(density):
    rows = np.random.default_rng(0).random((40, 100)) < density
    rows[0] = False
    graph = read_graph(sp.csr_array(rows.astype(np.float32)), [[0, 1]], label=np.arange(40) % 2)
    layer = layers.ContentLength(graph.spec, units=2)
    layer.set_weights([np.array([[1.0, -3.0]])])
    logs = np.log1p(np.count_nonzero(ref.dense(graph.features["node"]), axis=1))
    expected = np.outer(np.clip(logs - logs.mean(), -2, 2), [1, -3])
    np.testing.assert_allclose(layer(graph.tensor()), expected, atol=1e-5)


@pytest.mark.parametrize("units", [2, 9])
def test_a_convolution_is_the_same_product_in_either_order(units):
    graph, states = plain_graph(), np.random.default_rng(0).normal(size=(40, 4)).astype(np.float32)
    layer = layers.GraphConvolution(graph.spec, units=units, input_width=4)
    layer.bias.assign(np.arange(units))
    expected = ref.normalised(ref.adjacency(graph.tables)) @ states @ layer.kernel.numpy() + np.arange(units)
    np.testing.assert_allclose(layer(graph.tensor(), states), expected, atol=1e-5)


def test_trust_falls_with_disagreement_and_with_unlike_content():
    graph = plain_graph(sparse=False)
    view = GraphView.of(graph.tensor(), graph.spec)
    beliefs = softmax(np.random.default_rng(0).normal(size=(40, 3)) * 2, axis=1)
    trust = layers.EdgeTrust(graph.spec)(view, beliefs.astype(np.float32), tau=2.0, rho=0.5)

    unit = normalize(ref.dense(graph.features["node"]))
    cosine = unit @ unit.T
    rank = (cosine[..., None] > cosine.ravel()).mean(axis=-1)
    agreement = normalize(beliefs) @ normalize(beliefs).T
    expected = ref.adjacency(graph.tables) * np.exp(-2 * (1 - agreement) - 0.5 * (1 - rank))
    np.testing.assert_allclose(
        as_matrix(view.topology.weighted(view.topology.weight * trust)), expected, rtol=0.02
    )


@pytest.mark.parametrize("make", [plain_graph, typed_graph])
def test_votes_are_the_training_labels_of_other_nodes(make):
    graph = make()
    view, a = GraphView.of(graph.tensor(), graph.spec), ref.adjacency(graph.tables)
    labels = ref.dense(graph.tables.labels.matrix) * (graph.tables.labels.split == 1)[:, None]
    for number, links in enumerate(view.edge_sets):
        near = as_matrix(links)
        far = near @ (a / np.sqrt(1 + a.sum(axis=1))[:, None])
        np.fill_diagonal(far, 0)
        for found, paths in zip(label_votes(view, [number]), (near, far), strict=True):
            votes = paths @ labels
            np.testing.assert_allclose(found, votes / (votes.sum(axis=1, keepdims=True) + 0.5), atol=1e-5)
