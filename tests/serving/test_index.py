"""The neighbour index, against a plain product."""

import numpy as np
import pytest
import scipy.sparse as sp
import tensorflow as tf
from sklearn.preprocessing import normalize

from tf_coalign.encoders.base import from_scipy
from tf_coalign.ops.feature_matrix import DenseFeatures, SparseFeatures
from tf_coalign.serving import index


def search(stored, queries, count=5):
    query = SparseFeatures.from_tensor(from_scipy(queries)) if sp.issparse(stored) else DenseFeatures(queries)
    built = index.build_index(stored)
    return [part.numpy() for part in tf.function(lambda: built.search(index.unit_length(query), count))()]


def vectors(count, width, *, sparse):
    """Around 200 centres, with values of both signs."""
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(200, width)) * (rng.random((200, width)) < (0.1 if sparse else 1))
    rows = centres[rng.integers(200, size=count)] * rng.uniform(0.2, 2, (count, width))
    return (sp.csr_array if sparse else np.asarray)(normalize(rows).astype(np.float32))


@pytest.mark.parametrize("sparse", [True, False])
@pytest.mark.parametrize(("count", "width", "recall"), [(200, 60, 1), (6000, 128, 0.9)])
def test_search_is_exact_on_small_tables_and_close_on_large(sparse, count, width, recall):
    rows = vectors(count + 30, width, sparse=sparse)
    stored, queries = rows[:count], rows[count:]
    nodes, cosines = search(stored, 3 * queries)
    exact = (queries @ stored.T).toarray() if sparse else queries @ stored.T
    np.testing.assert_allclose(cosines, np.take_along_axis(exact, nodes, 1), atol=1e-5)
    assert (cosines >= np.sort(exact)[:, -5:-4] - 1e-5).mean() >= recall


def test_places_stay_empty_when_few_rows_share_a_word():
    stored = sp.csr_array(np.float32([[1, 0, 0], [0.6, 0.8, 0], [0, 0, 0]]))
    nodes, cosines = search(stored, sp.csr_array(np.float32([[0, 2, 0], [0, 0, 1], [0, 0, 0]])), 2)
    assert nodes[0, 0] == 1
    np.testing.assert_allclose(cosines, [[0.8, -2], [-2, -2], [-2, -2]], atol=1e-6)


def test_a_table_of_one_row():
    nodes, cosines = search(np.float32([[0.6, 0.8]]), np.float32([[5, 0]]), 2)
    assert nodes[0, 0] == 0
    np.testing.assert_allclose(cosines, [[0.6, index.NO_COSINE]], atol=1e-6)
