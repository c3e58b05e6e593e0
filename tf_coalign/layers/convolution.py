"""One layer of CoGL's Eq. 4 and Eq. 6."""

from typing import Any

import tensorflow as tf

from tf_coalign.errors import check_positive
from tf_coalign.graph.view import GraphView
from tf_coalign.graph.view.inductive import gcn_adjacency
from tf_coalign.graph.view.normalised import Propagation
from tf_coalign.layers.base import GraphLayer
from tf_coalign.layers.projection import TypeProjection, check_states


class GraphConvolution(GraphLayer):
    """The graph convolution of Kipf and Welling (2017).

        out = A (H W) + b,    by default with A = D^-1/2 (I + edges) D^-1/2

    `project` and `aggregate` are its two halves, for branches that share `H W`.

    Args:
        input_width: The width of `H`. By default `H` is the graph's features, with a `W` for each node type.

    Call arguments:
        states: `H`, `[nodes, input_width]`, if `input_width` was given.
        adjacency: Another `A`, such as a `ContentGraph` gives, so that two graphs can share `W`.

    Returns:
        `[nodes, units]`.

    Example:
        >>> coalign.layers.GraphConvolution(graph_tensor, units=16)(graph_tensor).shape
        TensorShape([4, 16])
    """

    def __init__(
        self,
        spec: Any,
        *,
        units: int,
        input_width: int | None = None,
        use_bias: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(spec, **kwargs)
        check_positive(units=units)
        self.units, self.input_width, self.use_bias = units, input_width, use_bias
        if input_width is None:
            self.projection = TypeProjection(self.spec, units=units, seed=self.next_seed(), name="projection")
        else:
            self.kernel = self.add_kernel("kernel", input_width, units)
        if use_bias:
            self.bias = self.add_weight(shape=(units,), initializer="zeros", name="bias")

    def call(
        self, graph: GraphView, states: tf.Tensor | None = None, adjacency: Propagation | None = None
    ) -> tf.Tensor:
        check_states(self, states)
        adjacency = adjacency or gcn_adjacency(graph)
        if self.pooled_width == self.units:
            return self.aggregate(self.project(graph, states), adjacency)
        return self._biased(self.project(graph, adjacency(states, self.name)))

    @property
    def pooled_width(self) -> int:
        """The width of what a call sends along the edges: `H W`, or `H` if that is narrower."""
        return min(self.units, self.input_width or self.units)

    def project(self, graph: GraphView, states: tf.Tensor | None = None) -> tf.Tensor:
        return self.projection(graph) if self.input_width is None else tf.matmul(states, self.kernel)

    def aggregate(self, projected: tf.Tensor, adjacency: Propagation) -> tf.Tensor:
        return self._biased(adjacency(projected, self.name))

    def _biased(self, states: tf.Tensor) -> tf.Tensor:
        return states + self.bias if self.use_bias else states
