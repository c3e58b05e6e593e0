"""Normalised adjacency matrices: what a graph convolution multiplies by."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import tensorflow as tf

from tf_coalign.graph.view import GraphView
from tf_coalign.ops.sparse_adjacency import SparseAdjacency


class Propagation(Protocol):
    """Multiplies states by a matrix. `name` is the one under which the states are shared."""

    def __call__(self, states: tf.Tensor, name: str) -> tf.Tensor: ...


@dataclass(frozen=True)
class Adjacency:
    """`diag(loop) + links`."""

    view: GraphView
    links: SparseAdjacency
    loop: tf.Tensor

    def __call__(self, states: tf.Tensor, name: str) -> tf.Tensor:
        return self.loop[:, None] * states + self.links.pool(self.view.share(name, states))

    def hop(self, hops: list[tf.Tensor], name: str) -> tf.Tensor:
        """The states after one more hop, from those after each hop so far."""
        return self(hops[-1], name)

    @classmethod
    def symmetric(cls, view: GraphView, weight: tf.Tensor | None = None) -> Self:
        """`D^-1/2 (I + A) D^-1/2`, where `A` is the given edges, or the same edges with another `weight`."""
        links, omitted = view.topology, view.omitted
        if weight is not None:
            # Edges that sampling left out are taken to have been reweighted like the rest.
            omitted *= tf.stop_gradient(
                tf.math.divide_no_nan(tf.reduce_sum(weight), tf.reduce_sum(links.weight))
            )
            links = links.weighted(weight)
        scale = tf.math.rsqrt(1 + omitted + links.total())
        both_ends = links.at_target(scale) * links.at_source(view.share("degree", scale))
        return cls(view, links.weighted(links.weight * both_ends), (1 + omitted) * scale**2)

    @classmethod
    def stochastic(cls, view: GraphView, links: SparseAdjacency) -> Self:
        """SparseAdjacency whose weights sum to at most one at each target, with the rest on the self-loop."""
        return cls(view, links, 1 - links.total())

    def frozen(self) -> Self:
        """The same matrix, without a gradient for its weights."""
        return replace(
            self,
            links=self.links.weighted(tf.stop_gradient(self.links.weight)),
            loop=tf.stop_gradient(self.loop),
        )

    def blend(self, other: Adjacency, share: tf.Tensor | float) -> Self:
        """`(1 - share) * self + share * other`."""
        parts = [
            part.weighted(part.weight * factor)
            for part, factor in [(self.links, 1 - share), (other.links, share)]
        ]
        return replace(
            self, links=SparseAdjacency.join(parts), loop=(1 - share) * self.loop + share * other.loop
        )


def smoothing(adjacency: Adjacency, weights: Sequence[Any], prefix: str = "") -> Propagation:
    """`sum_k weights[k] A^k`. A weight of None skips its hop."""

    def smooth(states: tf.Tensor, name: str) -> tf.Tensor:
        hops = [states]
        for hop in range(1, len(weights)):
            hops.append(adjacency.hop(hops, f"{prefix}{name}_{hop}"))
        return tf.add_n(
            [weight * hop for weight, hop in zip(weights, hops, strict=True) if weight is not None]
        )

    return smooth
