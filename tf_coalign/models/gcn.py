"""The baselines: CoGL's topology branch alone, and the same network without edges."""

from dataclasses import replace
from typing import Any

import tensorflow as tf

from tf_coalign.graph.view import GraphView
from tf_coalign.graph.view.embedding_cache import EmbeddingCache
from tf_coalign.graph.view.inductive import InductiveAdjacency
from tf_coalign.graph.view.normalised import NormalisedAdjacency, Propagation
from tf_coalign.layers.convolution import GraphConvolution
from tf_coalign.models.base import GraphModel, Outputs
from tf_coalign.ops.random_masks import RandomMasks, check_rate


def _identity(states: tf.Tensor, name: str) -> tf.Tensor:
    return states


class TwoLayers(GraphModel):
    """`A ReLU(A X W1) W2` for any `A`: CoGL's Eq. 4 and Eq. 6, which share `W1` and `W2`."""

    def __init__(
        self, spec: Any, *, hidden: int = 32, dropout: float = 0.5, use_bias: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(spec, **kwargs)
        check_rate(dropout=dropout)
        self.hidden, self.dropout, self.use_bias = hidden, dropout, use_bias
        self.first = GraphConvolution(
            self.spec, units=hidden, use_bias=use_bias, seed=self.next_seed(), name="first"
        )
        self.second = GraphConvolution(
            self.spec,
            units=self.spec.task.width,
            input_width=hidden,
            use_bias=use_bias,
            seed=self.next_seed(),
            name="second",
        )

    def project(self, graph: GraphView, masks: RandomMasks) -> tf.Tensor:
        """`X W1`."""
        return self.first.project(
            graph.with_features(lambda features: masks.drop_features(features, self.dropout))
        )

    def convolve(
        self, graph: GraphView, projected: tf.Tensor, adjacency: Propagation, masks: RandomMasks
    ) -> Outputs:
        hidden = tf.nn.relu(self.first.aggregate(projected, adjacency))
        return Outputs(self.second(graph, masks.drop(hidden, self.dropout), adjacency), hidden)

    def along_edges(self, graph: GraphView, projected: tf.Tensor, masks: RandomMasks) -> Outputs:
        """Eq. 6: both layers over the given edges."""
        if graph.inductive:
            return self._for_new_nodes(graph, projected)
        adjacency = graph.prepared or NormalisedAdjacency.symmetric(graph).as_constant()
        pooled = graph.source_states(adjacency(projected, "first"), "first_pooled")
        hidden = tf.nn.relu(self.first.aggregate(pooled, _identity))
        uncached = replace(adjacency, graph=replace(graph, cache=EmbeddingCache()))
        return Outputs(self.second(graph, masks.drop(hidden, self.dropout), uncached), hidden)

    def prepare(self, graph: GraphView) -> GraphView:
        return replace(graph, prepared=NormalisedAdjacency.symmetric(graph).as_constant())

    def _for_new_nodes(self, graph: GraphView, projected: tf.Tensor) -> Outputs:
        """Each neighbour's hidden layer is computed again, with the new edge."""
        adjacency = InductiveAdjacency.symmetric(graph)
        own = adjacency(projected, "first")
        cached = graph.cache.latest("first"), graph.source_states(own, "first_pooled")
        around = adjacency.at_neighbours(projected, *cached)
        hidden, around = (tf.nn.relu(self.first.aggregate(rows, _identity)) for rows in (own, around))
        edges = adjacency.edges
        pooled = adjacency.loop[:, None] * hidden + edges.segment_sum(edges.weight[:, None] * around)
        return Outputs(self.second(graph, pooled, _identity), hidden)


class GCN(TwoLayers):
    """The graph convolutional network of Kipf and Welling. Relations and node types share one adjacency.

        logits = A ReLU(A X W1 + b1) W2 + b2,    A = D^-1/2 (I + edges) D^-1/2

    Example:
        >>> model = coalign.GCN(graph.spec, hidden=32, dropout=0.5)
        >>> model(graph.tensor("test")).shape == (len(graph.ids("test")), len(graph.spec.classes))
        True
    """

    def forward(self, graph: GraphView, masks: RandomMasks) -> Outputs:
        return self.along_edges(graph, self.project(graph, masks), masks)


class ContentOnly(TwoLayers):
    """The same two layers with the identity for an adjacency: what the nodes' content says alone."""

    def forward(self, graph: GraphView, masks: RandomMasks) -> Outputs:
        return self.convolve(graph, self.project(graph, masks), _identity, masks)
