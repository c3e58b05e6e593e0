"""The baselines: CoGL's topology branch alone, and the same network without edges."""

from typing import Any

import tensorflow as tf

from tf_coalign.graph.adjacency import Adjacency, Propagation
from tf_coalign.graph.joining import POOLED, Joining
from tf_coalign.graph.spec import GraphSpec
from tf_coalign.graph.view import GraphView
from tf_coalign.layers.base import serializable
from tf_coalign.layers.convolution import GraphConvolution
from tf_coalign.models.base import GraphModel, Outputs
from tf_coalign.ops.random_masks import RandomMasks, check_rate


def _identity(states: tf.Tensor, name: str) -> tf.Tensor:
    return states


class TwoLayers(GraphModel):
    """`A ReLU(A X W1) W2` for any `A`: CoGL's Eq. 4 and Eq. 6, which share `W1` and `W2`."""

    def __init__(
        self, spec: GraphSpec, *, hidden: int = 32, dropout: float = 0.5, use_bias: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(spec, **kwargs)
        check_rate(dropout=dropout)
        self.hidden, self.dropout, self.use_bias = hidden, dropout, use_bias
        self.first = GraphConvolution(
            self.spec, units=hidden, use_bias=use_bias, seed=self.next_seed(), name="first"
        )
        self.second = GraphConvolution(
            self.spec,
            units=len(self.spec.classes),
            input_width=hidden,
            use_bias=use_bias,
            seed=self.next_seed(),
            name="second",
        )

    def project(self, graph: GraphView, noise: RandomMasks) -> tf.Tensor:
        """`X W1`."""
        return self.first.project(
            graph.with_features(lambda features: noise.drop_features(features, self.dropout))
        )

    def convolve(
        self, graph: GraphView, projected: tf.Tensor, adjacency: Propagation, noise: RandomMasks
    ) -> Outputs:
        hidden = tf.nn.relu(self.first.aggregate(projected, adjacency))
        return Outputs(self.second(graph, noise.drop(hidden, self.dropout), adjacency), hidden)

    def along_edges(self, graph: GraphView, projected: tf.Tensor, noise: RandomMasks) -> Outputs:
        """Eq. 6: both layers over the given edges."""
        if graph.stored is not None:
            return self._join(graph, projected)
        adjacency = Adjacency.symmetric(graph)

        def sharing(states: tf.Tensor, name: str) -> tf.Tensor:
            return graph.share(name + POOLED, adjacency(states, name))

        return self.convolve(graph, projected, sharing, noise)

    def _join(self, graph: GraphView, projected: tf.Tensor) -> Outputs:
        """Eq. 6 for new nodes. Each neighbour's hidden layer is computed again, with the new edge."""
        joining = Joining.symmetric(graph)
        hidden, around = (
            tf.nn.relu(self.first.aggregate(projected, rows)) for rows in (joining, joining.at_neighbours)
        )
        pooled = joining.loop[:, None] * hidden + joining.links.total(joining.links.weight[:, None] * around)
        return Outputs(self.second(graph, pooled, _identity), hidden)


@serializable
class GCN(TwoLayers):
    """The graph convolutional network of Kipf and Welling. Relations and node types share one adjacency."""

    def forward(self, graph: GraphView, noise: RandomMasks) -> Outputs:
        return self.along_edges(graph, self.project(graph, noise), noise)


@serializable
class ContentOnly(TwoLayers):
    """The same two layers with the identity for an adjacency: what the nodes' content says alone."""

    def forward(self, graph: GraphView, noise: RandomMasks) -> Outputs:
        return self.convolve(graph, self.project(graph, noise), _identity, noise)
