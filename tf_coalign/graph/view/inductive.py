"""Propagation into new nodes, with the change that each would make in its stored neighbours."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import tensorflow as tf

from tf_coalign.graph.view.normalised import NormalisedAdjacency
from tf_coalign.graph.view.view import GraphView
from tf_coalign.ops.sparse_adjacency import SparseAdjacency


@dataclass(frozen=True)
class InductiveAdjacency(NormalisedAdjacency):
    """A new node `v` raises the degree of its neighbour `j` from `d_j` to `d'_j`, and sends it states.

        A_vj = w_vj / sqrt(d_v d'_j)
        h_j^k = sqrt(d_j / d'_j) cached_j^k + A_vj h_v^(k-1)        for hops k >= 1

    That is the first order of joining the graph alone. Nothing cached changes, so new nodes cannot interact.

    Attributes:
        rescaled: `edges`, with the square root that the cached states get after the first hop.
        echo: `[nodes]`, the sum of `A_vj^2`: how much of a node's state comes back after two hops.
    """

    rescaled: SparseAdjacency = field(kw_only=True)
    echo: tf.Tensor = field(kw_only=True)

    @classmethod
    def symmetric(cls, graph: GraphView, weight: tf.Tensor | None = None) -> Self:
        edges = graph.adjacency if weight is None else graph.adjacency.weighted(weight)
        own = tf.math.rsqrt(1 + edges.segment_sum())
        before = edges.at_source(graph.source_states(own, "degree"))
        after = tf.math.rsqrt(before**-2 + edges.weight)
        a = edges.weight * edges.at_target(own) * after
        rescaled = edges.weighted(a * after / before)
        return cls(graph, edges.weighted(a), own**2, rescaled=rescaled, echo=edges.segment_sum(a**2))

    def blend(self, other: NormalisedAdjacency, share: Any) -> Self:
        rescaled = self._later_hops.blend(other, share).edges
        return replace(super().blend(other, share), rescaled=rescaled, echo=self.echo * (1 - share) ** 2)

    def hop(self, hops: list[tf.Tensor], name: str) -> tf.Tensor:
        if len(hops) == 1:
            return self(hops[0], name)
        return self._later_hops(hops[-1], name) + self.echo[:, None] * hops[-2]

    def at_neighbours(self, states: tf.Tensor, cached: Any, cached_product: Any) -> tf.Tensor:
        """`[edges, width]`: each neighbour's row of `A @ states`, once the new node is linked to it.

        Args:
            cached, cached_product: The stored nodes' `states` and `A @ states`.
        """
        edges = self.edges
        loop = edges.at_source(cached) * edges.at_source(self.graph.cache.latest("degree"))[:, None] ** 2
        kept = tf.math.divide_no_nan(self.rescaled.weight, edges.weight)[:, None]
        others = kept * (edges.at_source(cached_product) - loop) + kept**2 * loop
        return others + edges.weight[:, None] * edges.at_target(states)

    @property
    def _later_hops(self) -> NormalisedAdjacency:
        return NormalisedAdjacency(self.graph, self.rescaled, self.loop)


def gcn_adjacency(graph: GraphView, weight: tf.Tensor | None = None) -> NormalisedAdjacency:
    """`NormalisedAdjacency.symmetric`, in the form that suits the view."""
    return (InductiveAdjacency if graph.inductive else NormalisedAdjacency).symmetric(graph, weight)
