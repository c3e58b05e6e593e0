"""The feature matrix of one node type, dense or sparse, behind the same few operations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import tensorflow as tf

from tf_coalign.arrays import row_blocks
from tf_coalign.ops.ell_adjacency import EllAdjacency
from tf_coalign.ops.sparse_adjacency import Size, SparseAdjacency, rows

type Elementwise = Callable[[tf.Tensor], tf.Tensor]


def positions(values: tf.Tensor) -> tf.Tensor:
    """A number for each entry of a vector or a matrix, in row-major order."""
    first = tf.range(rows(values))
    return first if values.shape.rank == 1 else first[:, None] * values.shape[1] + tf.range(values.shape[1])


@dataclass(frozen=True)
class DenseFeatures:
    """`X`, `[nodes, width]`."""

    values: tf.Tensor

    @property
    def count(self) -> Size:
        return rows(self.values)

    @property
    def width(self) -> int:
        return self.values.shape[1]

    def project(self, kernel: Any) -> tf.Tensor:
        """`X @ kernel`."""
        return tf.matmul(self.values, kernel)

    def project_back(self, states: tf.Tensor) -> tf.Tensor:
        """`X.T @ states`."""
        return tf.matmul(self.values, states, transpose_a=True)

    def columns(self, indices: Sequence[int]) -> tf.Tensor:
        """The columns at these ascending indices, dense: `[nodes, len(indices)]`."""
        return tf.gather(self.values, tf.constant(indices, tf.int32), axis=1)

    def to_numpy(self) -> Any:
        """An array, or for sparse features a `csr_array`."""
        return np.asarray(self.values)

    def map(self, function: Elementwise) -> Self:
        """Applies a function that keeps zeros at zero."""
        return type(self)(function(self.values))

    def scale_entries(self, factors: Elementwise) -> Self:
        """Multiplies each entry by a function of its position, an integer that is unique to it."""
        return type(self)(self.values * factors(positions(self.values)))

    def row_sums(self) -> tf.Tensor:
        return tf.reduce_sum(self.values, axis=1)

    def scale_columns(self, factors: Any) -> Self:
        return type(self)(self.values * factors)


@dataclass(frozen=True)
class SparseFeatures:
    """`X` as a sparse matrix whose sources are features, with the operations of `DenseFeatures`."""

    entries: SparseAdjacency

    @classmethod
    def from_tensor(cls, matrix: tf.SparseTensor) -> Self:
        row, column = tf.unstack(tf.cast(matrix.indices, tf.int32), num=2, axis=1)
        return cls(
            SparseAdjacency(
                column, row, matrix.values, tf.cast(matrix.dense_shape[0], tf.int32), matrix.shape[1]
            )
        )

    @property
    def count(self) -> Size:
        return self.entries.targets

    @property
    def width(self) -> int:
        return self.entries.sources

    def project(self, kernel: Any) -> tf.Tensor:
        return self.entries.pool(kernel)

    def project_back(self, states: tf.Tensor) -> tf.Tensor:
        return self.entries.pool_back(states)

    def columns(self, indices: Sequence[int]) -> tf.Tensor:
        entries, wanted, width = self.entries, tf.constant([*indices, self.width], tf.int32), len(indices)
        place = tf.searchsorted(wanted, entries.source)
        cell = tf.where(tf.gather(wanted, place) == entries.source, entries.edge_targets * width + place, -1)
        return tf.reshape(
            tf.math.unsorted_segment_sum(entries.weight, cell, self.count * width), [self.count, width]
        )

    def to_numpy(self) -> Any:
        return self.entries.to_scipy()

    def map(self, function: Elementwise) -> Self:
        return self._change(lambda values, position, column: function(values))

    def scale_entries(self, factors: Elementwise) -> Self:
        return self._change(lambda values, position, column: values * factors(position))

    def row_sums(self) -> tf.Tensor:
        return self.entries.segment_sum()

    def scale_columns(self, factors: Any) -> Self:
        return self._change(lambda values, position, column: values * tf.gather(factors, column))

    def _change(self, function: Callable[[tf.Tensor, tf.Tensor, tf.Tensor], tf.Tensor]) -> Self:
        """Computes new values in both layouts, which is much faster than permuting one into the other."""
        entries = self.entries
        changed = entries.weighted(function(entries.weight, positions(entries.weight), entries.source))
        if isinstance(entries, EllAdjacency) and (back := entries.transpose) is not None:
            back = back.weighted(function(back.weight, entries.by_source, back.edge_targets))
            changed = replace(entries, weight=changed.weight, transpose=back)
        return type(self)(changed)


@dataclass(frozen=True)
class MappedFeatures:
    """A dense `X` that stays on disk, with what eager inference needs of `DenseFeatures`.

    Attributes:
        change: Applied to each block of rows as it is read.
    """

    matrix: Any
    change: Callable[[DenseFeatures], DenseFeatures] = lambda block: block

    @property
    def count(self) -> Size:
        return len(self.matrix)

    def project(self, kernel: Any) -> tf.Tensor:
        return self._read(lambda block: block.project(kernel))

    def columns(self, indices: Sequence[int]) -> tf.Tensor:
        return self._read(lambda block: block.columns(indices))

    def to_numpy(self) -> Any:
        return self.matrix

    def map(self, function: Elementwise) -> Self:
        return replace(self, change=lambda block: self.change(block).map(function))

    def row_sums(self) -> tf.Tensor:
        return self._read(DenseFeatures.row_sums)

    def scale_columns(self, factors: Any) -> Self:
        return self.map(lambda values: values * factors)

    def _read(self, reduce: Callable[[DenseFeatures], tf.Tensor]) -> tf.Tensor:
        return tf.concat(
            [reduce(self.change(DenseFeatures(tf.constant(b)))) for b in row_blocks(self.matrix)], 0
        )


type Features = DenseFeatures | SparseFeatures


def row_lengths(features: Features) -> tf.Tensor:
    return tf.sqrt(features.map(tf.square).row_sums())
