from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import scipy.sparse as sp
import tensorflow as tf
from scipy.special import softmax
from sklearn.preprocessing import normalize

from tests import reference as ref
from tests.small_graphs import plain_graph, typed_graph
from tf_coalign import layers, read_graph
from tf_coalign.graph.view import view_of
from tf_coalign.layers.relation_mixer import label_histograms


def as_matrix(edges):
    return ref.dense(edges.to_scipy())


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
    view = view_of(graph.tensor(), graph.spec)
    predicted = softmax(np.random.default_rng(0).normal(size=(40, 3)) * 2, axis=1)
    trust = layers.EdgeTrust(graph.spec)(view, predicted.astype(np.float32), tau=2.0, rho=0.5)

    unit = normalize(ref.dense(graph.features["node"]))
    cosine = unit @ unit.T
    rank = (cosine[..., None] > cosine.ravel()).mean(axis=-1)
    agreement = normalize(predicted) @ normalize(predicted).T
    expected = ref.adjacency(graph.tables) * np.exp(-2 * (1 - agreement) - 0.5 * (1 - rank))
    np.testing.assert_allclose(
        as_matrix(view.adjacency.weighted(view.adjacency.weight * trust)), expected, rtol=0.02
    )


@pytest.mark.parametrize("make", [plain_graph, typed_graph])
def test_label_histograms_are_the_training_labels_of_other_nodes(make):
    graph = make()
    view, a = view_of(graph.tensor(), graph.spec), ref.adjacency(graph.tables)
    labels = ref.dense(graph.tables.labels.matrix) * (graph.tables.labels.split == 1)[:, None]
    for number, edges in enumerate(view.edge_sets):
        near = as_matrix(edges)
        far = near @ (a / np.sqrt(1 + a.sum(axis=1))[:, None])
        np.fill_diagonal(far, 0)
        for found, paths in zip(
            label_histograms(view, tf.constant(labels, tf.float32), [number]), (near, far), strict=True
        ):
            votes = paths @ labels
            np.testing.assert_allclose(found, votes / (votes.sum(axis=1, keepdims=True) + 0.5), atol=1e-5)


def dense_edge_sets(graph):
    """Each edge set as a float64 `[nodes, nodes]` matrix."""
    matrices = np.zeros((len(graph.edges), *(graph.tables.node_count,) * 2))
    for matrix, edges in zip(matrices, graph.edges.values(), strict=True):
        matrix[graph.tables.span(edges.target_type), graph.tables.span(edges.source_type)] = ref.dense(
            edges.matrix
        )
    return matrices


def randomised(layer):
    """The layer's new weights, in float64. No bias is zero."""
    rng = np.random.default_rng(1)
    layer.set_weights([rng.normal(size=weight.shape) / 2 for weight in layer.weights])
    return [ref.dense(weight) for weight in layer.get_weights()]


def states_of(graph, width=4, seed=0):
    return np.random.default_rng(seed).normal(size=(graph.tables.node_count, width)).astype(np.float32)


@pytest.mark.parametrize("make", [plain_graph, typed_graph])
def test_the_mixer_reads_each_relation_over_one_hop_and_two(make):
    graph = make()
    layer, z = layers.RelationMixer(graph.spec, units=5, input_width=4), states_of(graph)
    kernel, bias = randomised(layer)
    a, labelled = ref.adjacency(graph.tables), graph.spec.labelled
    into = [
        m
        for m, way in zip(dense_edge_sets(graph), graph.spec.edge_sets, strict=True)
        if way.target_type in labelled
    ]
    labels = ref.dense(graph.tables.labels.matrix) * (graph.tables.labels.split == 1)[:, None]
    means = [ref.row_means(m) @ sent for m in into for sent in (z, ref.row_means(a) @ z)]
    damped, others = a / np.sqrt(1 + a.sum(axis=1))[:, None], 1 - np.eye(len(a))
    counts = [paths @ labels for m in into for paths in (m, (m @ damped) * others)]
    histograms = [0.7 * count / (count.sum(axis=1, keepdims=True) + 0.5) for count in counts]
    expected = np.hstack([z, *means, *histograms]) @ kernel + bias
    np.testing.assert_allclose(layer(graph.tensor(), z, 0.7), expected, atol=1e-5)


@pytest.mark.parametrize("idf", [0.0, 0.3, 1.0])
@pytest.mark.parametrize("sparse", [True, False])
def test_term_weighting_blends_the_factors_and_its_gain_restores_the_length(idf, sparse):
    graph, factors = plain_graph(sparse=sparse), np.random.default_rng(0).uniform(0.5, 3, (2, 30))
    layer = layers.TermWeighting(replace(graph.spec, weightings={"node": factors}))
    weighted, gain = layer(graph.tensor(), idf)
    x = ref.dense(graph.features["node"])
    expected = x * ((1 - idf) * factors[0] + idf * factors[1])
    np.testing.assert_allclose(ref.dense(weighted.features["node"].to_numpy()), expected, atol=1e-5)
    np.testing.assert_allclose(
        np.linalg.norm(gain.numpy() * expected, axis=1), np.linalg.norm(x, axis=1), atol=1e-5
    )


def test_bins_rise_linearly_between_quantiles_and_each_type_has_its_own():
    graph = typed_graph()
    bins = {"paper": [[2, 0.0, 0.1, 0.5], [7, 0.0, 0.3]], "author": [[0, -1.0, 0.0, 0.2, 1.0]]}
    layer, columns = layers.PiecewiseLinearBins(replace(graph.spec, bins=bins)), []
    for name, rows in bins.items():
        for feature, *knots in rows:
            for low, high in pairwise(knots):
                columns.append(np.zeros(graph.tables.node_count))
                values = ref.dense(graph.features[name])[:, feature]
                columns[-1][graph.tables.span(name)] = np.interp(values, [low, high], [0, 1])
    found, expected = layer(graph.tensor()), np.column_stack(columns)
    np.testing.assert_allclose(found, expected, atol=1e-5)
    ranks = [part.mean(axis=1) for part in np.split(expected, [2, 3], axis=1)]
    np.testing.assert_allclose(layer.ranks(found), np.column_stack(ranks), atol=1e-5)


@pytest.mark.parametrize("make", [plain_graph, typed_graph])
def test_a_residual_block_adds_a_network_of_own_state_and_neighbours_mean(make):
    graph = make()
    layer, h, extra = layers.ResidualBlock(graph.spec, units=4), states_of(graph), states_of(graph, seed=1)
    kernel, bias, out = randomised(layer)
    z = (h - ref.dense(h).mean(axis=1, keepdims=True)) / np.sqrt(
        ref.dense(h).var(axis=1, keepdims=True) + 1e-5
    )
    matrices = dense_edge_sets(graph) if len(kernel) > 8 else [ref.adjacency(graph.tables)]
    inputs = np.hstack([z, *(ref.row_means(matrix) @ (z + extra) for matrix in matrices)])
    expected = h + ref.relu(inputs @ kernel + bias) @ out
    np.testing.assert_allclose(layer(graph.tensor(), h, extra), expected, atol=1e-4)
