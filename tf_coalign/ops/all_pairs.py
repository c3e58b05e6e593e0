"""CoGL's Eq. 3 over all pairs of nodes, in row blocks, with one `N x N` matrix and a hand-written gradient.

With `S = ReLU(w . |p_i - p_j|)`, which is symmetric, `A = softmax(S)` and a product `Y = A V` whose gradient
is `G`:

    dS = A * (G V^T - rowsum(G * Y)) * [S > 0]
    T_ik = sum_j (dS_ij + dS_ji) sign(p_ik - p_jk),    dP = w * T,    dw = sum_i p_i * T_i

`dS` is never stored. Each product hands its narrow factors `G`, `V` and `rowsum(G * Y)` back as the gradient
of a tensor of zeros, the *carrier*, so that one pass over the pairs serves all products.
"""

from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from tf_coalign.ops.gradients import custom_gradient
from tf_coalign.ops.sparse_adjacency import rows

BLOCK = 32
Take = Callable[[tf.Tensor], tf.Tensor]


def _taking(start: tf.Tensor) -> Take:
    """A function that cuts a matrix down to the block of rows at `start`."""
    return lambda matrix: tf.slice(matrix, [start, 0], [BLOCK, matrix.shape[1]])


class AllPairs:
    """The content network as a `Propagation`.

    Args:
        points: `X W_p`, `[nodes, d]`.
        scale: `W_c`, `[d]`.
        present: `[nodes]`, zero for padding, which is nobody's neighbour.
        widths: The width of the states that will be multiplied, once each, under each name.
    """

    def __init__(
        self, points: tf.Tensor, scale: tf.Tensor, present: tf.Tensor, widths: Mapping[str, int]
    ) -> None:
        self._nodes = rows(points)
        self._count = -(-self._nodes // BLOCK) * BLOCK
        self._present = self._pad(present[:, None])
        self._widths = dict(widths)
        points, scale = self._pad(points), tf.convert_to_tensor(scale)
        self._scores = self._measure(tf.stop_gradient(points), tf.stop_gradient(scale))
        absent = -1e30 * (1 - tf.transpose(self._present))
        self._norm = self._blocks(
            lambda take: tf.reduce_logsumexp(take(self._scores) + absent, 1, keepdims=True)
        )
        self._carriers = dict(zip(widths, custom_gradient(self._carry)(points, scale), strict=True))

    def __call__(self, states: tf.Tensor, name: str) -> tf.Tensor:
        @custom_gradient
        def product(values: tf.Tensor, carrier: tf.Tensor) -> tuple[tf.Tensor, Callable[..., Any]]:
            values *= self._present
            out = self._blocks(lambda take: tf.matmul(self._rows(take), values))

            def gradient(up: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
                back = self._blocks(lambda take: tf.matmul(self._columns(take), up)) * self._present
                return back, tf.concat(
                    [up, -tf.reduce_sum(up * out, 1, keepdims=True), values, self._present], 1
                )

            return out, gradient

        out = product(self._pad(states), self._carriers.pop(name))[: self._nodes]
        return tf.ensure_shape(out, states.shape)

    def _measure(self, points: tf.Tensor, scale: tf.Tensor) -> tf.Tensor:
        columns, factors = tf.unstack(tf.transpose(points)), tf.unstack(scale)
        return tf.nn.relu(sum(w * tf.abs(p[:, None] - p) for w, p in zip(factors, columns, strict=True)))

    def _carry(self, points: tf.Tensor, scale: tf.Tensor) -> tuple[list[tf.Tensor], Callable[..., Any]]:
        def gradient(*factors: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            left, right = (
                tf.concat(side, 1) for side in zip(*(tf.split(f, 2, axis=1) for f in factors), strict=True)
            )
            columns = tf.transpose(points)

            def add_block(start: tf.Tensor, sums: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
                take = _taking(start)
                both = self._rows(take) * tf.matmul(take(left), right, transpose_b=True)
                both += self._columns(take) * tf.matmul(take(right), left, transpose_b=True)
                both = tf.where(take(self._scores) > 0, both, 0.0)
                # Unrolled additions, which XLA fuses. A `reduce_sum` is forty times slower on a CPU.
                for row, point in zip(tf.unstack(both), tf.unstack(take(points)[:, :, None]), strict=True):
                    sums += tf.where(columns > point, row, 0.0) - tf.where(columns < point, row, 0.0)
                return start + BLOCK, sums

            start = 0, tf.zeros_like(columns)
            sums = tf.transpose(tf.while_loop(lambda at, _: at < self._count, add_block, start)[1])
            return sums * scale, tf.reduce_sum(sums * points, axis=0)

        return [tf.zeros([self._count, 2 * width + 2]) for width in self._widths.values()], gradient

    def _rows(self, take: Take) -> tf.Tensor:
        """A block of the rows of `A`. The cap only matters in padding, which could otherwise overflow."""
        return tf.exp(tf.minimum(take(self._scores) - take(self._norm), 0.0))

    def _columns(self, take: Take) -> tf.Tensor:
        """A block of the rows of `A^T`."""
        return tf.exp(tf.minimum(take(self._scores) - tf.transpose(self._norm), 0.0))

    def _blocks(self, compute: Callable[[Take], tf.Tensor]) -> tf.Tensor:
        """Stacks the results for all blocks of rows."""
        starts = tf.range(0, self._count, BLOCK)
        blocks = tf.map_fn(lambda start: compute(_taking(start)), starts, fn_output_signature=tf.float32)
        return tf.reshape(blocks, [self._count, blocks.shape[-1]])

    def _pad(self, tensor: tf.Tensor) -> tf.Tensor:
        return tf.pad(tensor, [[0, self._count - self._nodes], [0, 0]])
