"""One layer of CoGL's Eq. 4 and Eq. 6."""

from typing import Any

import tensorflow as tf

from tf_coalign.graph.adjacency import Adjacency, Propagation
from tf_coalign.graph.spec import GraphSpec
from tf_coalign.graph.view import GraphView
from tf_coalign.layers.base import GraphLayer, check_positive, serializable
from tf_coalign.layers.projection import TypeProjection


@serializable
class GraphConvolution(GraphLayer):
    """`A (H W) + b`: `[nodes, input_width]` to `[nodes, units]`.

    The adjacency `A` is an argument of the call, so two graphs can share `W`. It defaults to the given edges,
    normalised as in Eq. 6. `project` and `aggregate` are the two halves, for branches that share `H W`.

    Args:
        input_width: The width of `H`. By default `H` is the graph's features, with a `W` for each node type.

    Example:
        >>> hidden = tf.nn.relu(GraphConvolution(graph.spec, units=16, name="first")(graph.tensor()))
    """

    def __init__(
        self,
        spec: GraphSpec,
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
        adjacency = adjacency or Adjacency.symmetric(graph)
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
