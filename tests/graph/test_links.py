import numpy as np
import pytest
import scipy.sparse as sp
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tf_coalign import read_graph
from tf_coalign.graph.adjacency import Adjacency
from tf_coalign.graph.view import GraphView
from tf_coalign.ops import sparse_adjacency as links_module
from tf_coalign.ops.ell_layout import bundle_edges
from tf_coalign.ops.sparse_adjacency import SparseAdjacency


def random_links(rows, columns, density, bundle, seed):
    matrix = sp.random_array((rows, columns), density=density, format="csr", dtype=np.float32, rng=seed)
    arrays = {name: tf.constant(array) for name, array in bundle_edges(matrix, bundle).items()}
    owner = arrays["target"][::bundle]
    return matrix.toarray(), SparseAdjacency(
        arrays["source"], owner, arrays["weight"], rows, columns, bundle, arrays["by_source"]
    )


shapes = given(
    st.integers(1, 12), st.integers(1, 12), st.floats(0, 1), st.sampled_from([1, 4, 8]), st.integers(0, 99)
)


@shapes
def test_products_equal_the_dense_ones(rows, columns, density, bundle, seed):
    matrix, links = random_links(rows, columns, density, bundle, seed)
    x, y = (np.random.default_rng(seed).normal(size=(n, 3)).astype(np.float32) for n in (columns, rows))
    np.testing.assert_allclose(links.pool(x), matrix @ x, atol=1e-5)
    np.testing.assert_allclose(links.pool_back(tf.constant(y)), matrix.T @ y, atol=1e-5)
    np.testing.assert_allclose(links.total(), matrix.sum(axis=1), atol=1e-5)
    np.testing.assert_allclose(
        SparseAdjacency.join([links, links]).pool_back(tf.constant(y)), 2 * matrix.T @ y, atol=1e-5
    )


@shapes
def test_softmax_survives_huge_scores_and_nodes_without_edges(rows, columns, density, bundle, seed):
    matrix, links = random_links(rows, columns, density, bundle, seed)
    scores = np.random.default_rng(seed).normal(size=links.weight.shape).astype(np.float32) * 1e4
    np.testing.assert_allclose(links.softmax(scores).total(), matrix.any(axis=1), atol=1e-5)


@pytest.mark.parametrize("jit_compile", [False, True])
def test_a_product_in_blocks_equals_the_whole(monkeypatch, jit_compile):
    monkeypatch.setattr(links_module, "BLOCK_VALUES", 21)
    matrix, links = random_links(40, 30, 0.3, 4, 0)
    x = np.random.default_rng(0).normal(size=(30, 3)).astype(np.float32)
    product = tf.function(links.pool, jit_compile=jit_compile, autograph=False)
    assert any("While" in op.type for op in product.get_concrete_function(x).graph.get_operations())
    np.testing.assert_allclose(product(x), matrix @ x, atol=1e-5)


def test_edge_products_in_blocks_equal_the_dense_ones(monkeypatch):
    monkeypatch.setattr(links_module, "MANY_VALUES", 0)
    monkeypatch.setattr(links_module, "CACHED_VALUES", 90)
    matrix, links = random_links(40, 30, 0.3, 4, 0)
    left, right = (np.random.default_rng(0).normal(size=(n, 3)).astype(np.float32) for n in (40, 30))
    scores = tf.function(links.dot, jit_compile=True, autograph=False)(left, right)
    found = links.weighted(scores * links.weight).pool(tf.eye(30))
    np.testing.assert_allclose(found, matrix * (left @ right.T), atol=1e-5)


def test_a_given_self_loop_does_not_double():
    graph = read_graph(np.eye(4), [[0, 0], [0, 1], [2, 3]], label=np.array([0, 1, 0, 1]))
    matrix = Adjacency.symmetric(GraphView.of(graph.tensor(), graph.spec))(tf.eye(4), "x")
    np.testing.assert_allclose(matrix[:2, :2], 0.5, atol=1e-6)
