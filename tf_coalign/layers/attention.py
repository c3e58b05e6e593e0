"""HANE's Eq. 2 to 4."""

from typing import Any

import tensorflow as tf

from tf_coalign.graph.view import GraphView
from tf_coalign.layers.base import GraphLayer


class NeighbourAttention(GraphLayer):
    """Joins each node's projected state `g` to an attended mean of its neighbours': `[nodes, 2 * width]`.

        s_ij = g_i . g_j                                    (Eq. 2)
        c_ij = exp(s_ij) / sum_k exp(s_ik)                  (Eq. 3; k runs over all relations at once)
        out_i = concat(g_i, sum_k c_ik g_k)                 (Eq. 4, before the activation)

    An edge's weight multiplies its `exp(s_ij)`. A node without neighbours gets zeros for the second half.

    Args:
        attend: False sets every score to zero, which is the paper's HANE-att.

    Call arguments:
        states: `g`, `[nodes, width]`.

    Example:
        >>> coalign.layers.NeighbourAttention(graph_tensor)(graph_tensor, tf.ones([4, 3])).shape
        TensorShape([4, 6])
    """

    def __init__(self, spec: Any, *, attend: bool = True, **kwargs: Any) -> None:
        super().__init__(spec, **kwargs)
        self.attend = attend

    def call(self, graph: GraphView, states: tf.Tensor) -> tf.Tensor:
        edges, own, neighbours = graph.adjacency, graph.target_states(states), graph.source_states(states)
        scores = edges.sddmm(own, neighbours) if self.attend else tf.zeros_like(edges.weight)
        return tf.concat([own, edges.softmax(scores).pool(neighbours)], axis=1)
