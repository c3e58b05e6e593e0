"""One block of a residual graph network (Platonov et al., 2023)."""

from typing import Any

import tensorflow as tf

from tf_coalign.errors import check_positive
from tf_coalign.graph.view import GraphView
from tf_coalign.layers.base import GraphLayer
from tf_coalign.ops.random_masks import RandomMasks, check_rate
from tf_coalign.ops.sparse_adjacency import SparseAdjacency

MOST_EDGE_SETS = 4  # with more, they are averaged together


def mean_adjacencies(graph: GraphView) -> list[SparseAdjacency]:
    """The row-normalised matrices that a `ResidualBlock` reads: one for each edge set, or one for all."""
    apart = len(graph.edge_sets) <= MOST_EDGE_SETS
    return [edges.row_normalised() for edges in (graph.edge_sets if apart else [graph.adjacency])]


class ResidualBlock(GraphLayer):
    """Adds a two-layer network of a node's own state and its neighbours' mean, for each edge set `r`.

        z = LayerNorm(h)
        out = h + ReLU(z U + sum_r mean_r(z + extra) V_r + b) W

    Args:
        units: The width of `h`.
        dropout: On the hidden units.

    Call arguments:
        states: `h`, `[nodes, units]`.
        extra: `[nodes, units]`, sent to the neighbours and not seen by the node itself, such as its label.
        means: The result of `mean_adjacencies`, if several blocks share it.

    Returns:
        `[nodes, units]`.

    Example:
        >>> coalign.layers.ResidualBlock(graph_tensor, units=8)(graph_tensor, tf.ones([4, 8])).shape
        TensorShape([4, 8])
    """

    def __init__(self, spec: Any, *, units: int, dropout: float = 0.0, **kwargs: Any) -> None:
        super().__init__(spec, **kwargs)
        check_positive(units=units)
        check_rate(dropout=dropout)
        self.dropout, count = dropout, len(self.spec.edge_sets)
        self.kernel = self.add_kernel(
            "kernel", units * (1 + (count if count <= MOST_EDGE_SETS else 1)), units
        )
        self.bias = self.add_weight(shape=(units,), initializer="zeros", name="bias")
        self.out = self.add_kernel("kernel_out", units, units)
        self.out.assign(0.1 * self.out)  # a deep stack starts near the identity

    def call(
        self, graph: GraphView, states: tf.Tensor, extra: Any = 0.0, means: Any = None, masks: Any = None
    ) -> tf.Tensor:
        own = layer_norm(states)
        sent = graph.source_states(own + extra, "residual")
        pooled = [edges.pool(sent) for edges in means or mean_adjacencies(graph)]
        hidden = tf.nn.relu(tf.matmul(tf.concat([own, *pooled], axis=1), self.kernel) + self.bias)
        return states + tf.matmul((masks or RandomMasks()).drop(hidden, self.dropout), self.out)


def layer_norm(states: tf.Tensor) -> tf.Tensor:
    """Rows of mean zero and variance one. The next linear layer makes a scale and a shift needless."""
    centred = states - tf.reduce_mean(states, axis=1, keepdims=True)
    return centred * tf.math.rsqrt(tf.reduce_mean(tf.square(centred), axis=1, keepdims=True) + 1e-5)
