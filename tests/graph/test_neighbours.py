import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from tests.reference import dense
from tf_coalign.graph.content_knn import knn as neighbours
from tf_coalign.graph.content_knn.cosine import similarity_rank, unit_rows
from tf_coalign.graph.content_knn.knn import nearest_neighbours


def true_cosines(unit):
    cosines = dense(unit) @ dense(unit).T
    np.fill_diagonal(cosines, 0)
    return cosines


def best_ten(unit):
    return np.maximum(np.sort(true_cosines(unit), axis=1)[:, -10:], 0)


@pytest.mark.parametrize("density", [0.01, 0.3, None])
def test_exact_search_finds_the_ten_best(density):
    rng = np.random.default_rng(0)
    unit = normalize(
        sp.random_array((300, 200), density=density, format="csr", rng=rng)
        if density
        else rng.normal(size=(300, 20))
    )
    found = nearest_neighbours(unit.astype(np.float32)).toarray()
    np.testing.assert_allclose(np.sort(found, axis=1)[:, -10:], best_ten(unit), atol=1e-5)
    np.testing.assert_allclose(found[found > 0], true_cosines(unit)[found > 0], atol=1e-5)
    assert (found > 0).sum(axis=1).max() == 10


@pytest.mark.parametrize("sparse", [True, False])
def test_approximate_search_is_nearly_as_close(monkeypatch, sparse):
    monkeypatch.setattr(neighbours, "POSTINGS_PER_NODE", 600)
    rng = np.random.default_rng(0)
    if sparse:
        counts = rng.poisson(4 / np.arange(1, 501), size=(2000, 500))
        unit = normalize(
            sp.csr_array(counts * np.log(2001 / (1 + (counts > 0).sum(axis=0))), dtype=np.float32)
        )
    else:
        unit = normalize(
            rng.normal(size=(40, 16))[rng.integers(40, size=2000)] + rng.normal(size=(2000, 16)) / 2
        )
    found = nearest_neighbours(unit.astype(np.float32), exact=False)
    assert 0.95 < found.sum() / best_ten(unit).sum() <= 1.0001
    assert not found.diagonal().any()


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_unit_rows_are_scikit_learns_to_the_bit(form):
    """Stored runs search their neighbours again, and rounding decides ties."""
    rng = np.random.default_rng(0)
    counts, idf = np.float32(rng.poisson(0.1, (500, 40))), np.float32(rng.uniform(1, 5, 40))
    np.testing.assert_array_equal(dense(unit_rows(form(counts), idf)), dense(normalize(form(counts * idf))))


def test_rank_counts_ties_as_half():
    np.testing.assert_allclose(
        similarity_rank(np.float32([-1, 0, 0.3, 0.9]), [0, 0, 0.2, 0.5]), [0, 0.25, 0.75, 1]
    )


def test_a_small_vocabulary_does_not_make_a_few_nodes_everyones_neighbours():
    rng = np.random.default_rng(0)
    topics = rng.dirichlet(np.full(200, 0.5), 40)
    counts = rng.poisson(80 * topics[rng.integers(40, size=6000)]).astype(np.float32)
    found = nearest_neighbours(sp.csr_array(normalize(counts)), exact=False)
    exact = nearest_neighbours(normalize(counts), exact=True)
    assert found.sign().multiply(exact.sign()).sum() / exact.nnz > 0.9
