"""HANE: Wang et al., "Heterogeneous Attributed Network Embedding with Graph Convolutional Networks"."""

from typing import Any

import tensorflow as tf

from tf_coalign.errors import check_positive
from tf_coalign.graph.batches.hop_blocks import resized
from tf_coalign.graph.view import GraphView
from tf_coalign.layers.attention import NeighbourAttention
from tf_coalign.layers.projection import TypeProjection
from tf_coalign.models.base import GraphModel, Outputs
from tf_coalign.ops.random_masks import RandomMasks, check_rate


class HANE(GraphModel):
    """Layers of Eq. 1 to 4, then a linear classifier. Every node's embedding has width `2 * hidden`.

    Args:
        hidden: `D`, the width of the common space.
        attend: False gives HANE-att, the paper's variant without attention.
        dropout: On the input of every layer and of the classifier. The paper mentions none.

    Example:
        >>> model = coalign.HANE(graph.spec, hidden=64)
        >>> model(graph.tensor("test")).shape == (len(graph.ids("test")), len(graph.spec.classes))
        True
    """

    learning_rate = 0.005
    updates = 600
    patience = 150
    state_width = 256
    whole_graph_up_to = 2e6

    def __init__(
        self,
        spec: Any,
        *,
        hidden: int = 128,
        depth: int = 2,
        attend: bool = True,
        dropout: float = 0.3,
        **kwargs: Any,
    ) -> None:
        super().__init__(spec, **kwargs)
        check_positive(hidden=hidden, depth=depth)
        check_rate(dropout=dropout)
        self.hidden, self.depth, self.attend, self.dropout = hidden, depth, attend, dropout
        self.projections = [
            TypeProjection(
                self.spec,
                units=hidden,
                input_width=2 * hidden if i else None,
                seed=self.next_seed(),
                name=f"projection_{i}",
            )
            for i in range(depth)
        ]
        self.attentions = [
            NeighbourAttention(self.spec, attend=attend, seed=0, name=f"attention_{i}") for i in range(depth)
        ]
        self.kernel = self.add_kernel("kernel", 2 * hidden, self.spec.task.width)
        self.bias = self.add_weight(shape=(self.spec.task.width,), initializer="zeros", name="bias")

    def forward(self, graph: GraphView, masks: RandomMasks) -> Outputs:
        needed = graph.with_features(lambda features: masks.drop_features(features, self.dropout))
        dropped = None
        for layer, (projection, attention) in enumerate(zip(self.projections, self.attentions, strict=True)):
            projected = projection(needed, dropped)
            needed = needed.trim_to_layer(hops=self.depth - 1 - layer)
            states = tf.nn.relu(attention(needed, projected))
            dropped = masks.drop(states, self.dropout)
        logits = tf.matmul(dropped, self.kernel) + self.bias
        return Outputs(*(resized(values, needed.sizes, graph.sizes) for values in (logits, states)))
