"""Normalised adjacency matrices, and their polynomials: what a graph convolution multiplies by."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import tensorflow as tf

from tf_coalign.graph.view.view import GraphView
from tf_coalign.ops.ell_adjacency import EllAdjacency
from tf_coalign.ops.gradients import custom_gradient
from tf_coalign.ops.sparse_adjacency import SparseAdjacency, in_xla


class Propagation(Protocol):
    """Multiplies states by a matrix. `name` is theirs in the embedding cache."""

    def __call__(self, states: tf.Tensor, name: str) -> tf.Tensor: ...


@dataclass(frozen=True)
class NormalisedAdjacency:
    """`diag(loop) + edges`.

    Attributes:
        constant: Whether no gradient is wanted for the weights.
    """

    graph: GraphView
    edges: SparseAdjacency
    loop: tf.Tensor
    constant: bool = False

    def __call__(self, states: tf.Tensor, name: str) -> tf.Tensor:
        return self.loop[:, None] * states + self.edges.pool(self.graph.source_states(states, name))

    def hop(self, hops: list[tf.Tensor], name: str) -> tf.Tensor:
        """The states after one more hop, from those after each hop so far."""
        return self(hops[-1], name)

    @classmethod
    def symmetric(cls, graph: GraphView, weight: tf.Tensor | None = None) -> Self:
        """`D^-1/2 (I + A) D^-1/2`, where `A` is the given edges, or the same edges with another `weight`."""
        edges, omitted = graph.adjacency, graph.omitted
        if weight is not None:
            # Edges that sampling left out are taken to have been reweighted like the rest.
            omitted *= tf.stop_gradient(
                tf.math.divide_no_nan(tf.reduce_sum(weight), tf.reduce_sum(edges.weight))
            )
            edges = edges.weighted(weight)
        scale = tf.math.rsqrt(1 + omitted + edges.segment_sum())
        both_ends = edges.at_target(scale) * edges.at_source(graph.source_states(scale, "degree"))
        return cls(graph, edges.weighted(edges.weight * both_ends), (1 + omitted) * scale**2)

    @classmethod
    def stochastic(cls, graph: GraphView, edges: SparseAdjacency) -> Self:
        """Edges whose weights sum to at most one at each target, with the rest on the self-loop."""
        return cls(graph, edges, 1 - edges.segment_sum())

    def detached(self) -> Self:
        """The same matrix, without a gradient for its weights."""
        edges = self.edges.weighted(tf.stop_gradient(self.edges.weight))
        return replace(self, edges=edges, loop=tf.stop_gradient(self.loop)).as_constant()

    def as_constant(self) -> Self:
        """The same matrix, whose weights depend on nothing that is trained. That compiles to less work."""
        return replace(self, edges=constant_edges(self.edges), constant=True)

    def blend(self, other: NormalisedAdjacency, share: tf.Tensor | float) -> Self:
        """`(1 - share) * self + share * other`."""
        own = self.edges.weighted(self.edges.weight * (1 - share))
        edges = own.plus([other.edges.weighted(other.edges.weight * share)])
        return replace(self, edges=edges, loop=(1 - share) * self.loop + share * other.loop, constant=False)

    def polynomial(self, weights: Sequence[Any], prefix: str = "") -> Propagation:
        """`sum_k weights[k] A^k`. A weight of None skips its hop."""

        def unrolled(states: tf.Tensor, name: str) -> tf.Tensor:
            hops = [states]
            for _ in weights[1:]:
                hops.append(self.hop(hops, prefix + name))
            return tf.add_n([w * hop for w, hop in zip(weights, hops, strict=True) if w is not None])

        def horner(edges: SparseAdjacency, states: tf.Tensor) -> tf.Tensor:
            table = tf.stack([0.0 if weight is None else weight for weight in weights])
            # XLA would take the index of a slice for a constant, and compile each recipe apart.
            last = tf.reduce_max(tf.where(table != 0, tf.range(len(weights)), 0))

            def step(hop: tf.Tensor, total: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
                return hop - 1, self.loop[:, None] * total + edges.pool(total) + tf.gather(
                    table, hop - 1
                ) * states

            return tf.while_loop(lambda hop, _: hop > 0, step, (last, tf.gather(table, last) * states))[1]

        def looped(states: tf.Tensor, name: str) -> tf.Tensor:
            """One loop compiles much sooner than its hops one by one, and its gradient is the same loop."""
            assert isinstance(self.edges, EllAdjacency)
            forward = replace(self.edges, by_source=None)
            if self.edges.by_source is None:
                return horner(forward, states)
            back = self.edges.transposed()
            return custom_gradient(lambda x: (horner(forward, x), lambda up: horner(back, up)))(states)

        can_loop = self.constant and isinstance(self.edges, EllAdjacency) and self.graph.cache.mode == "off"
        return looped if can_loop and in_xla() and len(weights) > 2 else unrolled


def constant_edges(edges: SparseAdjacency) -> SparseAdjacency:
    """The same edges, for several products in a compiled step that needs no gradient for their weights."""
    if not in_xla():  # an explanation differentiates by the weights
        return edges
    edges = edges.weighted(tf.stop_gradient(edges.weight))
    return edges.with_transpose() if isinstance(edges, EllAdjacency) else edges
