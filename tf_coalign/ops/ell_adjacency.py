"""`SparseAdjacency` on the ELL layout of `ell_layout`, with gradients that XLA computes as quickly."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import tensorflow as tf

from tf_coalign.arrays import BLOCK_VALUES
from tf_coalign.ops.ell_layout import EDGE_BUNDLE
from tf_coalign.ops.gradients import custom_gradient
from tf_coalign.ops.sparse_adjacency import Size, SparseAdjacency, in_xla, rows

MANY_VALUES = 2**20  # below this, a loop over blocks costs more in compiling than it saves
CACHED_VALUES = 2**17

type WithGradient = tuple[tf.Tensor, Callable[..., Any]]


@dataclass(frozen=True)
class EllAdjacency(SparseAdjacency):
    """Edges in bundles of equal length that share a target. Padding has weight zero, and must keep it.

    Attributes:
        target: `[edges / bundle]`, the target of each bundle.
        by_source: `[edges]`, the order in which the edges form bundles that share a source. Without it there
            is no transpose, and gradients are TensorFlow's own.
        transpose: The result of `transposed`, if it is at hand.
    """

    bundle: int = EDGE_BUNDLE
    by_source: Any = None
    transpose: EllAdjacency | None = None

    @classmethod
    def empty(cls, targets: Size) -> EllAdjacency:
        padding = tf.zeros([EDGE_BUNDLE], tf.int32)
        return EllAdjacency(
            padding, padding[:1], tf.zeros([EDGE_BUNDLE]), targets, targets, by_source=padding
        )

    def plus(self, others: Sequence[Self]) -> Self:
        parts, by_source = (self, *others), None
        if not others:
            return self
        if all(part.by_source is not None for part in parts):
            starts = [sum(rows(before.source) for before in parts[:i]) for i in range(len(parts))]
            by_source = tf.concat(
                [part.by_source + start for part, start in zip(parts, starts, strict=True)], 0
            )
        return replace(super().plus(others), by_source=by_source, transpose=None)

    def weighted(self, weight: tf.Tensor) -> Self:
        return replace(self, weight=weight, transpose=None)

    def transposed(self) -> EllAdjacency:
        return self.transpose or EllAdjacency(
            source=tf.gather(self.target, self.by_source // self.bundle),
            target=tf.gather(self.source, self._bundled(self.by_source)[:, 0]),
            weight=tf.gather(self.weight, self.by_source),
            targets=self.sources,
            sources=self.targets,
            bundle=self.bundle,
        )

    def with_transpose(self) -> Self:
        """The same matrix, holding its transpose, so that a loop does not compute that at every turn."""
        return self if self.by_source is None else replace(self, transpose=self.transposed())

    @property
    def edge_targets(self) -> tf.Tensor:
        return self._repeated(self.target)

    def pool(self, values: Any) -> tf.Tensor:
        if not in_xla():  # TensorFlow's own sparse product beats gathers that nothing fuses
            return super().pool(values)
        if self.by_source is None:
            return self._sum(lambda source, _: tf.gather(values, source), values.shape[-1])

        def product(values: tf.Tensor, weight: tf.Tensor) -> WithGradient:
            plain = replace(self, weight=weight, by_source=None)
            return plain.pool(values), lambda up: (self.transposed().pool(up), plain.sddmm(up, values))

        def constant(values: tf.Tensor) -> WithGradient:
            return replace(self, by_source=None).pool(values), self.transposed().pool

        if self.transpose is not None:  # its weights were fixed when the transpose was taken
            return custom_gradient(constant)(tf.convert_to_tensor(values))
        return custom_gradient(product)(tf.convert_to_tensor(values), self.weight)

    def pool_back(self, values: tf.Tensor) -> tf.Tensor:
        if not in_xla() or self.by_source is None:
            return super().pool_back(values)
        return custom_gradient(lambda given: (self.transposed().pool(given), self.pool))(values)

    def sddmm(self, at_targets: tf.Tensor, at_sources: Any) -> tf.Tensor:
        if self.by_source is None:
            return super().sddmm(at_targets, at_sources)

        def product(left: tf.Tensor, right: tf.Tensor) -> WithGradient:
            def gradient(up: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
                return self.weighted(up).pool(right), self.weighted(up).transposed().pool(left)

            return replace(self, by_source=None).sddmm(left, right), gradient

        return custom_gradient(product)(at_targets, tf.convert_to_tensor(at_sources))

    def l1_distance(self, at_targets: tf.Tensor, at_sources: Any, scale: tf.Tensor) -> tf.Tensor:
        if self.by_source is None:
            return super().l1_distance(at_targets, at_sources, scale)

        def signs(edges: EllAdjacency, own: tf.Tensor, other: tf.Tensor) -> tf.Tensor:
            return edges._sum(lambda s, t: tf.sign(tf.gather(own, t) - tf.gather(other, s)), own.shape[-1])

        def measure(left: tf.Tensor, right: tf.Tensor, scale: tf.Tensor) -> WithGradient:
            def gradient(up: tf.Tensor) -> tuple[tf.Tensor, ...]:
                ahead = signs(self.weighted(up), left, right)
                back = signs(self.weighted(up).transposed(), right, left)
                return (
                    ahead * scale,
                    back * scale,
                    tf.reduce_sum(ahead * left, 0) + tf.reduce_sum(back * right, 0),
                )

            return replace(self, by_source=None).l1_distance(left, right, scale), gradient

        return custom_gradient(measure)(
            at_targets, tf.convert_to_tensor(at_sources), tf.convert_to_tensor(scale)
        )

    def at_source(self, values: Any) -> tf.Tensor:
        if self.by_source is None or not in_xla():
            return super().at_source(values)

        def gradient(up: tf.Tensor) -> tf.Tensor:
            return self.transposed().segment_sum(tf.gather(up, self.by_source))

        return custom_gradient(lambda given: (tf.gather(given, self.source), gradient))(values)

    def at_target(self, values: tf.Tensor) -> tf.Tensor:
        return self._repeated(tf.gather(values, self.target))

    def segment_sum(self, values: tf.Tensor | None = None) -> tf.Tensor:
        bundles = self._bundled(self.weight if values is None else values)
        return super().segment_sum(sum(tf.unstack(bundles, axis=1)))

    def _segment_max(self, values: tf.Tensor) -> tf.Tensor:
        return super()._segment_max(tf.reduce_max(self._bundled(values), 1))

    def _compare(
        self, pair: Callable[..., tf.Tensor], left: tf.Tensor, right: Any, scale: Any = 1.0
    ) -> tf.Tensor:
        width, parts = left.shape[1], (self.target[:, None], self._bundled(self.source))

        def compare(ends: Sequence[tf.Tensor]) -> tf.Tensor:
            return tf.reduce_sum(scale * pair(tf.gather(left, ends[0]), tf.gather(right, ends[1])), axis=2)

        if self.source.shape[0] * width < (MANY_VALUES if in_xla() else BLOCK_VALUES):
            return tf.reshape(compare(parts), [-1])
        # XLA stores all the gathered rows before it reduces them. So they go in blocks that fit in a cache.
        block = max(1, (CACHED_VALUES if in_xla() else BLOCK_VALUES) // (width * self.bundle))
        padding = [[0, -self.target.shape[0] % block], [0, 0]]
        blocks = [tf.reshape(tf.pad(part, padding), [-1, block, part.shape[1]]) for part in parts]
        return tf.reshape(tf.map_fn(compare, blocks, fn_output_signature=tf.float32), [-1])[
            : self.source.shape[0]
        ]

    def _sum(self, message: Callable[[tf.Tensor, tf.Tensor], tf.Tensor], width: int) -> tf.Tensor:
        """Sums `weight * message(source, target)` into the targets, in blocks if there are many edges."""
        parts = self._bundled(self.source), self._bundled(self.weight), self.target[:, None]
        bundles, block = self.target.shape[0], BLOCK_VALUES // width

        def sums(source: tf.Tensor, weight: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
            columns = zip(tf.unstack(source, axis=1), tf.unstack(weight, axis=1), strict=True)
            # Skipping edges of weight zero also keeps XLA from sharing one gather between two products,
            # which it could then fuse into neither.
            ends = [(tf.where(w == 0, 0, at), tf.where(w == 0, 0, target[:, 0]), w) for at, w in columns]
            return tf.add_n([message(at, to) * w[:, None] for at, to, w in ends])

        def add_block(start: tf.Tensor, out: tf.Tensor, length: int = block) -> tuple[tf.Tensor, tf.Tensor]:
            source, weight, target = (tf.slice(part, [start, 0], [length, part.shape[1]]) for part in parts)
            return start + length, tf.tensor_scatter_nd_add(out, target, sums(source, weight, target))

        if bundles <= 2 * block:
            return tf.math.unsorted_segment_sum(sums(*parts), self.target, self.targets)
        first = add_block(tf.constant(0), tf.zeros([self.targets, width]), (bundles - 1) % block + 1)
        return tf.while_loop(lambda start, _: start < bundles, add_block, first)[1]

    def _bundled(self, values: Any) -> tf.Tensor:
        return tf.reshape(values, [rows(self.target), self.bundle, *values.shape[1:]])

    def _repeated(self, values: tf.Tensor) -> tf.Tensor:
        return tf.reshape(tf.stack([values] * self.bundle, axis=1), [-1, *values.shape[1:]])
