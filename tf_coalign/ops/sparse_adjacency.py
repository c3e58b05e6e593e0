"""Weighted edges as a sparse matrix: the few products, sums and softmax that every layer is written in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
import tensorflow as tf

type Size = Any  # an int, or a scalar tensor where the shape is not static


def rows(tensor: tf.Tensor) -> Size:
    """The first dimension, as an int where it is known."""
    return tf.shape(tensor)[0] if tensor.shape[0] is None else tensor.shape[0]


def in_xla() -> bool:
    """Whether the operations that are made now will be compiled by XLA."""
    return not tf.executing_eagerly() and tf.__internal__.get_enclosing_xla_context() is not None


@dataclass(frozen=True)
class SparseAdjacency:
    """The matrix `A[target, source] = weight`, as an edge list in any order (COO).

    `EllAdjacency` has the same operations on the padded layout that XLA multiplies quickly.

    Attributes:
        source, target, weight: `[edges]`.
        targets, sources: The shape of the matrix.
    """

    source: tf.Tensor
    target: tf.Tensor
    weight: tf.Tensor
    targets: Size
    sources: Size = None

    @classmethod
    def empty(cls, targets: Size) -> SparseAdjacency:
        return SparseAdjacency(
            tf.zeros([0], tf.int32), tf.zeros([0], tf.int32), tf.zeros([0]), targets, targets
        )

    def plus(self, others: Sequence[Self]) -> Self:
        """The sum with other matrices of this shape and layout, as one edge list."""
        if not others:
            return self
        names = ("source", "target", "weight")
        return replace(
            self, **{key: tf.concat([getattr(part, key) for part in (self, *others)], 0) for key in names}
        )

    def weighted(self, weight: tf.Tensor) -> Self:
        """The same edges with other weights."""
        return replace(self, weight=weight)

    def transposed(self) -> SparseAdjacency:
        return SparseAdjacency(self.target, self.source, self.weight, self.sources, self.targets)

    @property
    def edge_targets(self) -> tf.Tensor:
        """`[edges]`: the target of each edge."""
        return self.target

    def pool(self, values: Any) -> tf.Tensor:
        """`A @ values` (SpMM): `[sources, width]` to `[targets, width]`."""
        if isinstance(values, tf.Variable) and self.is_small:  # reads only the rows that it needs
            return self.segment_sum(self.at_source(values) * self.weight[:, None])
        ends = tf.cast(tf.stack([self.edge_targets, self.source], axis=1), tf.int64)
        shape = tf.cast(tf.stack([self.targets, rows(values)]), tf.int64)
        pooled = tf.raw_ops.SparseTensorDenseMatMul(
            a_indices=ends, a_values=self.weight, a_shape=shape, b=values
        )
        return tf.ensure_shape(
            pooled, [None if tf.is_tensor(self.targets) else self.targets, values.shape[1]]
        )

    def pool_back(self, values: tf.Tensor) -> tf.Tensor:
        """`A.T @ values`."""
        return SparseAdjacency(self.edge_targets, self.source, self.weight, self.sources).pool(values)

    def pool_max(self, values: Any) -> tf.Tensor:
        """The largest value among each target's sources, in each column. Zero for a target without any."""

        def largest(columns: Any) -> tf.Tensor:
            found = tf.where(self.weight[:, None] > 0, self.at_source(columns), tf.float32.min)
            found = tf.math.unsorted_segment_max(found, self.edge_targets, self.targets)
            return tf.where(found > tf.float32.min, found, 0.0)

        if self.is_small:
            return largest(values)
        return tf.concat([largest(values[:, at : at + 4]) for at in range(0, values.shape[1], 4)], axis=1)

    def sddmm(self, at_targets: tf.Tensor, at_sources: Any) -> tf.Tensor:
        """`[edges]`: the dot product of the rows at each edge's two ends."""
        return self._compare(tf.multiply, at_targets, at_sources)

    def l1_distance(self, at_targets: tf.Tensor, at_sources: Any, scale: tf.Tensor) -> tf.Tensor:
        """`[edges]`: `scale . |a - b|` for the rows at each edge's two ends."""
        return self._compare(lambda a, b: tf.abs(a - b), at_targets, at_sources, scale)

    def at_source(self, values: Any) -> tf.Tensor:
        """Each edge's source row: `[sources, ...]` to `[edges, ...]`."""
        return tf.gather(values, self.source)

    def at_target(self, values: tf.Tensor) -> tf.Tensor:
        """Each edge's target row: `[targets, ...]` to `[edges, ...]`."""
        return tf.gather(values, self.target)

    def segment_sum(self, values: tf.Tensor | None = None) -> tf.Tensor:
        """Sums values on edges into their targets. By default the weights, which gives the degrees."""
        return tf.math.unsorted_segment_sum(
            self.weight if values is None else values, self.target, self.targets
        )

    def softmax(self, scores: tf.Tensor, *, loop: bool = False) -> Self:
        """Weights in proportion to `weight * exp(scores)` that sum to one at every target with an edge.

        With `loop`, each target also has a self-loop of score zero, which takes what is left of one.
        """
        real = tf.where(self.weight > 0, scores, -1e30)
        peak = tf.stop_gradient(tf.maximum(self._segment_max(real), 0.0 if loop else -1e30))
        raised = self.weight * tf.exp(real - self.at_target(peak))
        total = self.segment_sum(raised) + (tf.exp(-peak) if loop else 0.0)
        return self.weighted(raised * self.at_target(tf.math.reciprocal_no_nan(total)))

    def row_normalised(self) -> Self:
        """The same edges, with each target's weights scaled to sum to one, so that `pool` takes a mean."""
        return self.weighted(self.weight * self.at_target(tf.math.reciprocal_no_nan(self.segment_sum())))

    def to_scipy(self) -> sp.csr_array:
        ends = np.asarray(self.edge_targets), np.asarray(self.source)
        matrix = sp.csr_array((np.asarray(self.weight), ends), shape=(int(self.targets), int(self.sources)))
        matrix.eliminate_zeros()
        return matrix

    @property
    def is_small(self) -> bool:
        """Whether a row for each edge is affordable. The edges of a request have no static number."""
        return (self.source.shape[0] or 0) < 2**16

    def _segment_max(self, values: tf.Tensor) -> tf.Tensor:
        return tf.math.unsorted_segment_max(values, self.target, self.targets)

    def _compare(
        self, pair: Callable[..., tf.Tensor], left: tf.Tensor, right: Any, scale: Any = 1.0
    ) -> tf.Tensor:
        """For each edge, `scale . pair(left[target], right[source])`."""
        return tf.reduce_sum(scale * pair(self.at_target(left), self.at_source(right)), axis=1)
