"""Each node's nearest neighbours by content cosine: exact while that is affordable, then approximate."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sparse_dot_topn import sp_matmul_topn

from tf_coalign.arrays import BLOCK_VALUES, is_large, stack_rows
from tf_coalign.graph.batches.subgraph import Matrix, entry_rows
from tf_coalign.graph.content_knn.cosine import pair_cosines
from tf_coalign.resources import core_count

CONTENT_NEIGHBOURS = 10
LEAST_COSINE = 1e-6  # rows with nothing in common are no neighbours
DENSE_WORK = 4e11  # multiplications allowed to an exact dense search
SPARSE_COST = 60  # how many dense multiplications one sparse one is worth
POSTINGS_PER_NODE = 3000  # how many postings an approximate sparse search reads for a node, on average
FEW_WORDS = 1024  # so few may all be common. Their cut posting lists then hold the same few nodes
PROBES = 8  # how many clusters an approximate dense search reads


def top_per_row(scores: sp.csr_array, count: int, key: Callable[[Any], Any] = np.positive) -> sp.csr_array:
    """Keeps each row's `count` highest stored entries by `key`, in that order; of equal ones, the first."""
    row = entry_rows(scores)
    kept = np.lexsort((-key(scores.data), row))[
        np.arange(len(row), dtype=row.dtype) - scores.indptr[row] < count
    ]
    indptr = np.r_[0, np.cumsum(np.minimum(np.diff(scores.indptr), count))].astype(scores.indptr.dtype)
    return sp.csr_array((scores.data[kept], scores.indices[kept], indptr), shape=scores.shape)


def _sparse_search(unit: sp.csr_array, count: int, budget: float) -> sp.csr_array:
    """Searches posting lists, of which only the commonest words' are cut to their heaviest entries."""
    postings = sp.csr_array(unit.T)
    lengths = np.diff(postings.indptr).astype(np.float64)
    cap = int(lengths.max(initial=0))
    while cap > count and lengths @ np.minimum(lengths, cap) > budget:
        cap = cap * 3 // 4
    exact = cap == lengths.max(initial=0)
    if not exact:
        postings = top_per_row(postings, cap).sorted_indices()
    found = sp.csr_array(
        sp_matmul_topn(
            sp.csr_matrix(unit), sp.csr_matrix(postings), count * (1 if exact else 2), n_threads=core_count()
        )
    )
    if not exact:
        found.data = pair_cosines(unit, entry_rows(found), found.indices)
    return found


def _dense_search(unit: NDArray[Any], count: int, *, exact: bool) -> sp.csr_array:
    import faiss  # slow to load, and most graphs never need it

    size, width = unit.shape
    index: Any = faiss.IndexFlatIP(width)
    if not exact:
        clusters, codes = max(1, min(size // 40, int(2 * size**0.5))), "SQ4" if is_large(unit) else "Flat"
        index = faiss.index_factory(width, f"IVF{clusters},{codes}", index.metric_type)
        index.cp.niter, index.cp.max_points_per_centroid, index.nprobe = 8, 64, PROBES
        index.cp.min_points_per_centroid = 1
        index.train(unit)
    index.add(unit)
    cosines, nodes = index.search(unit, count)
    found = nodes >= 0
    return sp.csr_array((cosines[found], (np.nonzero(found)[0], nodes[found])), shape=(size, size))


def _densified(unit: sp.csr_array) -> NDArray[np.float32]:
    step = max(1, BLOCK_VALUES // unit.shape[1])
    return stack_rows((unit[at : at + step].toarray() for at in range(0, unit.shape[0], step)), unit.shape)


def nearest_neighbours(
    unit: Matrix, count: int = CONTENT_NEIGHBOURS, *, exact: bool | None = None
) -> sp.csr_array:
    """`[nodes, nodes]` cosines of each row's nearest other rows, where those are positive.

    Args:
        unit: Rows of length one, from `similarity.unit_rows`.
        exact: Forces an exact or an approximate search. By default the size decides.
    """
    size, width = unit.shape
    dense_work = float(size) ** 2 * width
    sparse_work = np.square(np.bincount(unit.indices), dtype=float).sum() if sp.issparse(unit) else np.inf
    if exact is None:
        exact = min(dense_work, SPARSE_COST * sparse_work) <= DENSE_WORK
    if not sp.issparse(unit):
        found = _dense_search(np.ascontiguousarray(unit), count + 1, exact=exact)
    elif exact and dense_work < SPARSE_COST * sparse_work:
        found = _dense_search(_densified(unit), count + 1, exact=True)
    else:
        found = _sparse_search(unit, count + 1, np.inf if exact else POSTINGS_PER_NODE * size)
        if not exact and width <= FEW_WORDS:
            by_cluster = _dense_search(_densified(unit), count + 1, exact=False)
            found = found.maximum(by_cluster)
    found.data[(found.indices == entry_rows(found)) | (found.data < LEAST_COSINE)] = 0
    found.eliminate_zeros()
    found.sort_indices()
    return top_per_row(found, count).sorted_indices()
