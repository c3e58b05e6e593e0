"""Content cosine between nodes, and how it ranks among random pairs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
import tensorflow as tf
from numpy.typing import NDArray

from tf_coalign.arrays import BLOCK_VALUES, row_blocks, stack_rows
from tf_coalign.graph.batches.subgraph import Matrix, entry_rows

KNOTS = 64
RANDOM_PAIRS = 20_000


def unit_rows(features: Matrix, to_tfidf: NDArray[Any]) -> Matrix:
    """Rows as TF-IDF of length one, so that a dot product is the content cosine. Empty rows stay empty."""
    if not sp.issparse(features):
        return stack_rows((unit_vectors(rows * to_tfidf) for rows in row_blocks(features)), features.shape)
    weighted, row = features.data * to_tfidf[features.indices], entry_rows(features)
    lengths = np.sqrt(np.bincount(row, weighted**2))
    weighted /= np.where(lengths > 0, lengths, 1)[row]
    return sp.csr_array((weighted, features.indices.copy(), features.indptr.copy()), shape=features.shape)


def unit_vectors(rows: NDArray[Any]) -> NDArray[Any]:
    """Dense rows scaled to length one. Rows of zeros stay."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return rows / np.where(lengths > 0, lengths, 1)[:, None]


def pair_cosines(unit: Matrix, left: NDArray[Any], right: NDArray[Any]) -> NDArray[np.float32]:
    """The cosine of each pair of rows, in bounded memory."""
    per_row = unit.nnz / unit.shape[0] if sp.issparse(unit) else unit.shape[1]
    step = int(BLOCK_VALUES / max(per_row, 1))
    cosines = np.empty(len(left), np.float32)
    for start in range(0, len(left), step):
        part = slice(start, start + step)
        cosines[part] = (unit[left[part]] * unit[right[part]]).sum(axis=1)
    return cosines


def similarity_knots(unit: Matrix) -> list[float]:
    """Evenly spaced quantiles of the cosine between random nodes."""
    left, right = np.random.default_rng(0).integers(unit.shape[0], size=(2, RANDOM_PAIRS))
    return np.quantile(pair_cosines(unit, left, right), (np.arange(KNOTS) + 0.5) / KNOTS).tolist()


def similarity_rank(cosines: Any, knots: Sequence[float]) -> tf.Tensor:
    """The share of random pairs that are less alike, counting ties as half."""
    sorted_knots = tf.constant(knots, tf.float32)
    below = tf.searchsorted(sorted_knots, cosines - 1e-6) + tf.searchsorted(sorted_knots, cosines + 1e-6)
    return tf.cast(below, tf.float32) / (2 * len(knots))
