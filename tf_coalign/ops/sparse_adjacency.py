"""Weighted edges as a sparse matrix: the products, sums and softmax that every layer is written in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import tensorflow as tf

from tf_coalign.arrays import BLOCK_VALUES

Size = Any  # an int, or a scalar tensor where the shape is not static

MANY_VALUES = 2**20  # below this, a loop over blocks costs more in compiling than it saves
CACHED_VALUES = 2**17


def rows(tensor: tf.Tensor) -> Size:
    """The first dimension, as an int where it is known."""
    return tf.shape(tensor)[0] if tensor.shape[0] is None else tensor.shape[0]


@dataclass(frozen=True)
class SparseAdjacency:
    """The matrix `A[target, source] = weight`, laid out as `bundles.bundle_edges` describes.

    Attributes:
        source, weight: `[edges]`. Padding has weight zero.
        owner: `[edges / bundle]`, the target that each bundle's edges share.
        by_source: `[edges]`. Without it there is no transpose, and gradients are TensorFlow's own.
        transpose: The result of `transposed`, if it is at hand.
    """

    source: tf.Tensor
    owner: tf.Tensor
    weight: tf.Tensor
    targets: Size
    sources: Size = None
    bundle: int = 1
    by_source: Any = None
    transpose: SparseAdjacency | None = None

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """The sum of matrices of one shape, as one edge list."""
        first = parts[0]
        if len(parts) == 1:
            return first
        joined = {
            name: tf.concat([getattr(part, name) for part in parts], 0)
            for name in ("source", "owner", "weight")
        }
        joined["by_source"] = None
        if all(part.by_source is not None for part in parts):
            starts = [sum(rows(before.source) for before in parts[:i]) for i in range(len(parts))]
            joined["by_source"] = tf.concat([p.by_source + s for p, s in zip(parts, starts, strict=True)], 0)
        return replace(first, **joined)

    def weighted(self, weight: tf.Tensor) -> Self:
        """The same edges with other weights, which must be zero on the padding."""
        return replace(self, weight=weight, transpose=None)

    def transposed(self) -> SparseAdjacency:
        order = self._bundled(self.by_source)
        return self.transpose or SparseAdjacency(
            source=tf.gather(self.owner, self.by_source // self.bundle),
            owner=tf.gather(self.source, order[:, 0]),
            weight=tf.gather(self.weight, self.by_source),
            targets=self.sources,
            sources=self.targets,
            bundle=self.bundle,
        )

    def pool(self, values: Any) -> tf.Tensor:
        """`A @ values`: `[sources, width]` to `[targets, width]`."""
        if self.by_source is None:
            return self._sum(lambda source, _: tf.gather(values, source), values.shape[-1])

        @tf.custom_gradient
        def product(values: tf.Tensor, weight: tf.Tensor) -> tuple[tf.Tensor, Callable[..., Any]]:
            plain = replace(self, weight=weight, by_source=None)
            return plain.pool(values), lambda up: (self.transposed().pool(up), plain.dot(up, values))

        return product(tf.convert_to_tensor(values), self.weight)

    def pool_back(self, values: tf.Tensor) -> tf.Tensor:
        """`A.T @ values`, with no gradient for the weights."""
        return tf.custom_gradient(lambda given: (self.transposed().pool(given), self.pool))(values)

    def dot(self, at_targets: tf.Tensor, at_sources: Any) -> tf.Tensor:
        """The dot product of the rows at each edge's two ends: `[edges]`."""
        if self.by_source is None:
            return self._compare(tf.multiply, at_targets, at_sources)

        @tf.custom_gradient
        def product(left: tf.Tensor, right: tf.Tensor) -> tuple[tf.Tensor, Callable[..., Any]]:
            def gradient(up: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
                return self.weighted(up).pool(right), self.weighted(up).transposed().pool(left)

            return replace(self, by_source=None).dot(left, right), gradient

        return product(at_targets, tf.convert_to_tensor(at_sources))

    def distance(self, at_targets: tf.Tensor, at_sources: Any, scale: tf.Tensor) -> tf.Tensor:
        """`scale . |a - b|` for the rows at each edge's two ends, with no `[edges, width]` tensor."""
        if self.by_source is None:
            return self._compare(lambda a, b: tf.abs(a - b), at_targets, at_sources, scale)

        def signs(links: SparseAdjacency, own: tf.Tensor, other: tf.Tensor) -> tf.Tensor:
            return links._sum(lambda s, t: tf.sign(tf.gather(own, t) - tf.gather(other, s)), own.shape[-1])

        @tf.custom_gradient
        def measure(
            left: tf.Tensor, right: tf.Tensor, scale: tf.Tensor
        ) -> tuple[tf.Tensor, Callable[..., Any]]:
            def gradient(up: tf.Tensor) -> tuple[tf.Tensor, ...]:
                ahead, back = (
                    signs(self.weighted(up), left, right),
                    signs(self.weighted(up).transposed(), right, left),
                )
                return (
                    ahead * scale,
                    back * scale,
                    tf.reduce_sum(ahead * left, 0) + tf.reduce_sum(back * right, 0),
                )

            return replace(self, by_source=None).distance(left, right, scale), gradient

        return measure(at_targets, tf.convert_to_tensor(at_sources), tf.convert_to_tensor(scale))

    def at_source(self, values: Any) -> tf.Tensor:
        """Each edge's source row: `[sources, ...]` to `[edges, ...]`."""
        if self.by_source is None:
            return tf.gather(values, self.source)

        def gradient(up: tf.Tensor) -> tf.Tensor:
            return self.transposed().total(tf.gather(up, self.by_source))

        return tf.custom_gradient(lambda given: (tf.gather(given, self.source), gradient))(values)

    def at_target(self, values: tf.Tensor) -> tf.Tensor:
        """Each edge's target row: `[targets, ...]` to `[edges, ...]`."""
        owned = tf.gather(values, self.owner)
        if self.bundle == 1:
            return owned
        return tf.reshape(tf.stack([owned] * self.bundle, axis=1), [-1, *values.shape[1:]])

    def total(self, values: tf.Tensor | None = None) -> tf.Tensor:
        """Sums values on edges, by default the weights, into their targets."""
        values = self.weight if values is None else values
        if self.bundle > 1:
            values = sum(tf.unstack(self._bundled(values), axis=1))
        return tf.math.unsorted_segment_sum(values, self.owner, self.targets)

    def softmax(self, scores: tf.Tensor, *, loop: bool = False) -> Self:
        """Weights in proportion to `weight * exp(scores)` that sum to one at every target with an edge.

        With `loop`, each target also has a self-loop of score zero, which takes what is left of one.
        """
        real = tf.where(self.weight > 0, scores, -1e30)
        peak = tf.math.unsorted_segment_max(tf.reduce_max(self._bundled(real), 1), self.owner, self.targets)
        peak = tf.stop_gradient(tf.maximum(peak, 0.0 if loop else -1e30))
        raised = self.weight * tf.exp(real - self.at_target(peak))
        total = self.total(raised) + (tf.exp(-peak) if loop else 0.0)
        return self.weighted(raised * self.at_target(tf.math.reciprocal_no_nan(total)))

    def averaging(self) -> Self:
        """The same edges, with each target's weights scaled to sum to one."""
        return self.weighted(self.weight * self.at_target(tf.math.reciprocal_no_nan(self.total())))

    def _compare(
        self, pair: Callable[..., tf.Tensor], left: tf.Tensor, right: Any, scale: Any = 1.0
    ) -> tf.Tensor:
        """For each edge, `scale . pair(left[target], right[source])`."""
        width, parts = left.shape[1], (self.owner[:, None], self._bundled(self.source))

        def compare(ends: Sequence[tf.Tensor]) -> tf.Tensor:
            return tf.reduce_sum(scale * pair(tf.gather(left, ends[0]), tf.gather(right, ends[1])), axis=2)

        if self.bundle == 1 or self.source.shape[0] * width < MANY_VALUES:
            return tf.reshape(compare(parts), [-1])
        # XLA stores all the gathered rows before it reduces them. So they go in blocks that fit in a cache.
        bundles, block = self.owner.shape[0], max(1, CACHED_VALUES // (width * self.bundle))
        blocks = [
            tf.reshape(tf.pad(part, [[0, -bundles % block], [0, 0]]), [-1, block, part.shape[1]])
            for part in parts
        ]
        return tf.reshape(tf.map_fn(compare, blocks, fn_output_signature=tf.float32), [-1])[
            : self.source.shape[0]
        ]

    def _sum(self, message: Callable[[tf.Tensor, tf.Tensor], tf.Tensor], width: int) -> tf.Tensor:
        """Sums `weight * message(source, target)` into the targets, in blocks if there are many edges."""
        if self.bundle == 1:
            messages = message(self.source, self.owner) * self.weight[:, None]
            return tf.math.unsorted_segment_sum(messages, self.owner, self.targets)
        parts = self._bundled(self.source), self._bundled(self.weight), self.owner[:, None]
        bundles, block = self.owner.shape[0], BLOCK_VALUES // width

        def sums(source: tf.Tensor, weight: tf.Tensor, owner: tf.Tensor) -> tf.Tensor:
            columns = zip(tf.unstack(source, axis=1), tf.unstack(weight, axis=1), strict=True)
            # Skipping edges of weight zero also keeps XLA from sharing one gather between two products,
            # which it could then fuse into neither.
            ends = [(tf.where(w == 0, 0, at), tf.where(w == 0, 0, owner[:, 0]), w) for at, w in columns]
            return tf.add_n([message(at, to) * w[:, None] for at, to, w in ends])

        def add_block(start: tf.Tensor, out: tf.Tensor, length: int = block) -> tuple[tf.Tensor, tf.Tensor]:
            source, weight, owner = (tf.slice(part, [start, 0], [length, part.shape[1]]) for part in parts)
            return start + length, tf.tensor_scatter_nd_add(out, owner, sums(source, weight, owner))

        if bundles <= 2 * block:
            return tf.math.unsorted_segment_sum(sums(*parts), self.owner, self.targets)
        first = add_block(tf.constant(0), tf.zeros([self.targets, width]), (bundles - 1) % block + 1)
        return tf.while_loop(lambda start, _: start < bundles, add_block, first)[1]

    def _bundled(self, values: Any) -> tf.Tensor:
        return tf.reshape(values, [rows(self.owner), self.bundle, *values.shape[1:]])
