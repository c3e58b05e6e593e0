"""Propagation into new nodes, with the change that each would make in its stored neighbours."""

from dataclasses import dataclass, replace
from typing import Any, Self

import tensorflow as tf

from tf_coalign.graph.adjacency import Adjacency
from tf_coalign.graph.view import GraphView
from tf_coalign.ops.sparse_adjacency import SparseAdjacency

POOLED = "_pooled"  # ends the name under which a product `A @ states` is shared


@dataclass(frozen=True)
class Joining(Adjacency):
    """A new node `v` raises the degree of its neighbour `j` from `d_j` to `d'_j`, and sends it states.

        A_vj = w_vj / sqrt(d_v d'_j)
        h_j^k = sqrt(d_j / d'_j) stored_j^k + A_vj h_v^(k-1)        for hops k >= 1

    That is the first order of joining the graph alone. Nothing stored changes, so new nodes cannot interact.

    Attributes:
        later: `links`, with the square root that the stored states of later hops get.
        echo: `[nodes]`, the sum of `A_vj^2`: how much of a node's state comes back after two hops.
    """

    later: SparseAdjacency
    echo: tf.Tensor

    @classmethod
    def symmetric(cls, view: GraphView, weight: tf.Tensor | None = None) -> Self:
        links = view.topology if weight is None else view.topology.weighted(weight)
        own = tf.math.rsqrt(1 + links.total())
        before = links.at_source(view.share("degree", own))
        after = tf.math.rsqrt(before**-2 + links.weight)
        a = links.weight * links.at_target(own) * after
        return cls(view, links.weighted(a), own**2, links.weighted(a * after / before), links.total(a**2))

    def blend(self, other: Adjacency, share: Any) -> Self:
        later = Adjacency(self.view, self.later, self.loop).blend(other, share).links
        return replace(super().blend(other, share), later=later, echo=self.echo * (1 - share) ** 2)

    def hop(self, hops: list[tf.Tensor], name: str) -> tf.Tensor:
        if len(hops) == 1:
            return self(hops[0], name)
        return Adjacency(self.view, self.later, self.loop)(hops[-1], name) + self.echo[:, None] * hops[-2]

    def at_neighbours(self, states: tf.Tensor, name: str) -> tf.Tensor:
        """`[edges, width]`: the neighbour's row of `A @ states`, once the new node is linked to it."""
        links, share = self.links, self.view.share
        own, pooled = (links.at_source(share(key, states)) for key in (name, name + POOLED))
        loop = own * links.at_source(share("degree", self.loop))[:, None] ** 2
        kept = tf.math.divide_no_nan(self.later.weight, links.weight)[:, None]
        return kept * (pooled - loop) + kept**2 * loop + links.weight[:, None] * links.at_target(states)
