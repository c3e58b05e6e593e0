"""Nearest neighbours by cosine inside a SavedModel: core ops over variables, at a bounded cost per query.

Each variable is either only gathered from or only read whole. After one gather, every read would copy it.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
import tensorflow as tf

from tf_coalign.arrays import is_large
from tf_coalign.errors import ServingError
from tf_coalign.graph.batches.subgraph import Matrix
from tf_coalign.graph.content_knn.knn import PROBES, top_per_row
from tf_coalign.ops.feature_matrix import DenseFeatures, Features, SparseFeatures
from tf_coalign.ops.sparse_adjacency import SparseAdjacency
from tf_coalign.resources import available_memory

QUERY_POSTINGS = 8000  # the most that a query reads; each word gets its share of the query's squared length
POSTINGS = 512  # how many of the heaviest nodes are listed for a word
SHORTLIST = 5  # candidates whose exact cosine is taken, for each neighbour wanted
SCANNED_VALUES = 2**19  # about how many stored numbers a dense query reads
CLUSTER_SIZE = 64
NO_COSINE = -2.0  # marks an empty place


def host_variable(values: Any, dtype: tf.DType | None = None) -> tf.Variable:
    """An array as a variable, which a SavedModel keeps outside its graph."""
    with tf.device("CPU"):
        return tf.Variable(values, dtype=dtype, trainable=False)


class Rows:
    """A CSR matrix in variables."""

    def __init__(self, matrix: sp.csr_array) -> None:
        self.starts = host_variable(matrix.indptr.astype(np.int64))
        self.columns = host_variable(matrix.indices.astype(np.int32))
        self.values = host_variable(matrix.data.astype(np.float32))

    def take(self, rows: tf.Tensor, most: Any = None) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """These rows' entries, or the first `most` of each, as position in `rows`, column and value."""
        starts, limits = tf.gather(self.starts, rows), tf.gather(self.starts, rows + 1)
        if most is not None:
            limits = tf.minimum(limits, starts + most)
        splits, at = tf.raw_ops.RaggedRange(starts=starts, limits=limits, deltas=1, Tsplits=tf.int32)
        # A ragged tensor's `value_rowids` takes ten times as many operations.
        ends = tf.math.unsorted_segment_sum(tf.ones_like(splits), splits, tf.size(at) + 1)
        return tf.cumsum(ends[:-1]) - 1, tf.gather(self.columns, at), tf.gather(self.values, at)


class SparseIndex:
    """Capped posting lists propose candidates, and the stored rows give their exact cosines."""

    def __init__(self, unit: sp.csr_array) -> None:
        self.postings = Rows(top_per_row(sp.csr_array(unit.T), POSTINGS, key=np.abs))
        self.rows, self.width = Rows(unit), unit.shape[1]

    def cosines(self, query: SparseFeatures, row: tf.Tensor, node: tf.Tensor) -> tf.Tensor:
        """For each pair of a query row and a stored node."""
        entries, (pair, word, value) = query.entries, self.rows.take(node)
        cells = tf.concat([self._cell(entries.target, entries.source), [tf.int64.max]], 0)
        wanted = self._cell(tf.gather(row, pair), word)
        at = tf.searchsorted(cells, wanted)
        own = tf.where(tf.gather(cells, at) == wanted, tf.gather(tf.pad(entries.weight, [[0, 1]]), at), 0.0)
        return tf.math.unsorted_segment_sum(own * value, pair, tf.size(node))

    def search(self, query: SparseFeatures, count: int) -> tuple[tf.Tensor, tf.Tensor]:
        """`[rows, count]` nodes and cosines, the nearest first. Empty places have `NO_COSINE`."""
        entries, listed = query.entries, SHORTLIST * count
        starts = tf.searchsorted(entries.target, tf.range(query.count + 1))
        shares = tf.cast(QUERY_POSTINGS * entries.weight**2, tf.int64) + 1

        def shortlist(row: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            own = slice(starts[row], starts[row + 1])
            word, node, value = self.postings.take(entries.source[own], shares[own])
            nodes, slot = tf.unique(node)
            products = value * tf.gather(entries.weight[own], word)
            return _best(nodes, tf.math.unsorted_segment_sum(products, slot, tf.size(nodes)), listed)

        nodes, rough = _each_row(shortlist, query.count, listed)
        row = tf.range(tf.size(nodes)) // listed
        exact = tf.reshape(self.cosines(query, row, tf.reshape(nodes, [-1])), [-1, listed])
        best = tf.math.top_k(tf.where(rough > NO_COSINE, exact, NO_COSINE), count)
        return tf.gather(nodes, best.indices, batch_dims=1), best.values

    def _cell(self, row: tf.Tensor, word: tf.Tensor) -> tf.Tensor:
        return tf.cast(row, tf.int64) * self.width + tf.cast(word, tf.int64)


class DenseIndex:
    """Reads the clusters nearest to a query. A small table is one cluster, and so is searched exactly."""

    def __init__(self, unit: Any) -> None:
        size, width = unit.shape
        centres, home, nearness = unit[:1], np.zeros(size, int), np.ones(size)
        if size * width > SCANNED_VALUES and size > PROBES * CLUSTER_SIZE:
            import faiss  # slow to load

            clusters = min(size // CLUSTER_SIZE, int(4 * size**0.5))
            means = faiss.Kmeans(width, clusters, niter=6, spherical=True, max_points_per_centroid=40)
            means.train(unit)
            centres, (nearness, home) = means.centroids, means.assign(unit)
        mean = size / len(centres)
        members = sp.csr_array((2 + nearness, (home, np.arange(size))), shape=(len(centres), size))
        self.probes = min(len(centres), max(PROBES, int(SCANNED_VALUES / width / mean)))
        most = int(mean * max(16, self.probes))  # identical rows would crowd one cluster
        self.members = Rows(top_per_row(members, most))
        self.centres, self.rows = host_variable(centres), host_variable(unit)

    def cosines(self, query: DenseFeatures, row: tf.Tensor, node: tf.Tensor) -> tf.Tensor:
        """For each pair of a query row and a stored node."""
        return tf.reduce_sum(tf.gather(query.values, row) * tf.gather(self.rows, node), axis=1)

    def search(self, query: DenseFeatures, count: int) -> tuple[tf.Tensor, tf.Tensor]:
        """`[rows, count]` nodes and cosines, the nearest first. Empty places have `NO_COSINE`."""
        nearest = tf.math.top_k(tf.matmul(query.values, self.centres, transpose_b=True), self.probes).indices

        def scan(row: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            nodes = self.members.take(nearest[row])[1]
            return _best(nodes, tf.linalg.matvec(tf.gather(self.rows, nodes), query.values[row]), count)

        return _each_row(scan, query.count, count)


def build_index(unit: Matrix) -> Any:
    """The index for rows of length one. Its queries must be of the same form, and of length one."""
    if is_large(unit) and 2 * unit.nbytes > available_memory():
        raise ServingError(
            f"The export would hold {unit.nbytes / 2**30:.1f} GiB of features, too much for this memory. "
            "Export on a larger machine, or train with --model hane, whose export holds none."
        )
    return SparseIndex(unit) if sp.issparse(unit) else DenseIndex(np.ascontiguousarray(unit, np.float32))


def unit_length(features: Features) -> Features:
    if isinstance(features, DenseFeatures):
        return DenseFeatures(tf.math.l2_normalize(features.values, axis=1))
    entries: SparseAdjacency = features.entries
    lengths = tf.gather(tf.sqrt(entries.segment_sum(tf.square(entries.weight))), entries.target)
    return SparseFeatures(replace(entries, weight=tf.math.divide_no_nan(entries.weight, lengths)))


def _best(nodes: tf.Tensor, scores: tf.Tensor, count: int) -> tuple[tf.Tensor, tf.Tensor]:
    best = tf.math.top_k(tf.concat([scores, tf.fill([count], NO_COSINE)], 0), count)
    return tf.gather(tf.pad(nodes, [[0, count]]), best.indices), best.values


def _each_row(find: Any, rows: Any, count: int) -> tuple[tf.Tensor, tf.Tensor]:
    """Row by row, so that a large batch needs no more memory than a few rows, and rows cannot interact."""
    found = tf.TensorSpec([count], tf.int32), tf.TensorSpec([count], tf.float32)
    return tf.map_fn(find, tf.range(rows), fn_output_signature=found, parallel_iterations=4)
