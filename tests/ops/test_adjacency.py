"""Sparse products and their gradients against dense float64 ones.

The ELL products run only under XLA. Eager calls take TensorFlow's own sparse product, so each is tested.
"""

import numpy as np
import pytest
import scipy.sparse as sp
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tests import reference as ref
from tests.small_graphs import plain_graph
from tf_coalign.graph.view import view_of
from tf_coalign.graph.view.normalised import NormalisedAdjacency
from tf_coalign.ops import ell_adjacency
from tf_coalign.ops.ell_adjacency import EllAdjacency
from tf_coalign.ops.ell_layout import bundle_edges
from tf_coalign.ops.sparse_adjacency import SparseAdjacency


def random_edges(rows, columns, density, bundle, seed):
    """A dense matrix and its edges: in the ELL layout, or as a plain list if there is no bundle."""
    matrix = sp.random_array((rows, columns), density=density, format="csr", dtype=np.float32, rng=seed)
    if bundle is None:
        entries = matrix.tocoo()
        parts = map(tf.constant, (entries.col, entries.row, entries.data))
        return ref.dense(matrix), SparseAdjacency(*parts, rows, columns)
    own = {name: tf.constant(array) for name, array in bundle_edges(matrix, bundle).items()}
    parts = own["source"], own["target"][::bundle], own["weight"]
    return ref.dense(matrix), EllAdjacency(*parts, rows, columns, bundle, own["by_source"])


def normal(*shapes):
    rng = np.random.default_rng(0)
    return [rng.normal(size=shape).astype(np.float32) for shape in shapes]


def check(function, expected, inputs, *, xla):
    """Compares each result, and the gradient of a random sum of them all for each input."""
    exact = [ref.dense(part) for part in inputs]
    factors = normal(*(part.shape for part in expected(*exact)))

    def run(*tensors):
        with tf.GradientTape() as tape:
            tape.watch(tensors)
            results = function(*tensors)
            total = sum(tf.reduce_sum(a * b) for a, b in zip(results, factors, strict=True))
        return results, [tf.convert_to_tensor(part) for part in tape.gradient(total, tensors)]

    run = tf.function(run, jit_compile=True, autograph=False) if xla else run
    results, gradients = run(*map(tf.constant, inputs))
    for found, wanted in zip(results, expected(*exact), strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-4)

    def total(values):
        return sum(np.sum(a * b) for a, b in zip(expected(*values), factors, strict=True))

    directions = [np.random.default_rng(1).normal(size=part.shape) for part in inputs]
    found = [np.sum(g.numpy() * d) for g, d in zip(gradients, directions, strict=True)]
    np.testing.assert_allclose(found, ref.slopes(total, exact, directions), rtol=2e-3)


shapes = given(
    st.integers(1, 12),
    st.integers(1, 12),
    st.floats(0, 1),
    st.sampled_from([None, 1, 4, 8]),
    st.integers(0, 99),
)


@shapes
def test_products_equal_the_dense_ones(rows, columns, density, bundle, seed):
    matrix, edges = random_edges(rows, columns, density, bundle, seed)
    x, y = map(tf.constant, normal((columns, 3), (rows, 3)))
    np.testing.assert_allclose(edges.pool(x), matrix @ x.numpy(), atol=1e-5)
    np.testing.assert_allclose(edges.pool_back(y), matrix.T @ y.numpy(), atol=1e-5)
    np.testing.assert_allclose(edges.segment_sum(), matrix.sum(axis=1), atol=1e-5)
    np.testing.assert_allclose(edges.plus([edges]).transposed().pool(y), 2 * matrix.T @ y.numpy(), atol=1e-5)
    largest = np.where(matrix[:, :, None] > 0, x, -np.inf).max(axis=1)
    np.testing.assert_array_equal(edges.pool_max(x), np.nan_to_num(largest, neginf=0))


@shapes
def test_softmax_survives_huge_scores_and_nodes_without_edges(rows, columns, density, bundle, seed):
    matrix, edges = random_edges(rows, columns, density, bundle, seed)
    scores = normal(edges.weight.shape)[0] * 1e4
    np.testing.assert_allclose(edges.softmax(scores).segment_sum(), matrix.any(axis=1), atol=1e-5)


@pytest.mark.parametrize(
    ("bundle", "xla", "blocks"), [(None, False, False), (4, False, False), (4, True, False), (4, True, True)]
)
def test_every_operation_and_its_gradients(monkeypatch, bundle, xla, blocks):
    for name, value in {"BLOCK_VALUES": 21, "MANY_VALUES": 0, "CACHED_VALUES": 90}.items() if blocks else ():
        monkeypatch.setattr(ell_adjacency, name, value)
    matrix, edges = random_edges(20, 15, 0.3, bundle, 0)

    def found(x, y, left, right, scale, factor):
        def times(values):
            return edges.weighted(edges.weight * values)

        return [
            (edges.with_transpose() if bundle else edges).pool(x),
            edges.pool_back(y),
            times(edges.at_source(factor)).pool(x),
            edges.softmax(edges.sddmm(left, right)).pool(x),
            times(edges.l1_distance(left, right, scale)).segment_sum(),
        ]

    def expected(x, y, left, right, scale, factor):
        return [
            matrix @ x,
            matrix.T @ y,
            (matrix * factor) @ x,
            ref.row_means(matrix * np.exp(left @ right.T)) @ x,
            (matrix * (np.abs(left[:, None] - right) @ scale)).sum(axis=1),
        ]

    check(found, expected, normal((15, 3), (20, 3), (20, 3), (15, 3), (3,), (15,)), xla=xla)


@pytest.mark.parametrize("xla", [False, True])
@pytest.mark.parametrize("weights", [(0.2, None, 0.5, 0.3), (0.2, 0.1, 0.7, 0.0, 0.0)])
def test_the_polynomial_and_its_gradient(weights, xla):
    """The matrix is not symmetric, so a gradient without the transpose would show."""
    graph = plain_graph()
    view = view_of(graph.tensor(content=False), graph.spec)
    matrix = 0.1 * np.eye(40) + ref.row_means(ref.adjacency(graph.tables))
    smoothing = sum((w or 0) * np.linalg.matrix_power(matrix, hop) for hop, w in enumerate(weights))

    def found(x):
        adjacency = NormalisedAdjacency(view, view.adjacency.row_normalised(), tf.fill([40], 0.1))
        return [adjacency.as_constant().polynomial(weights)(x, "x")]

    check(found, lambda x: [smoothing @ x], normal((40, 3)), xla=xla)
