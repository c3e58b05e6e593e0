"""The learned content graph: CoGL's Eq. 3, and CoAlign's repair of it."""

from collections.abc import Mapping
from typing import Any, Literal

import tensorflow as tf

from tf_coalign.errors import InputError
from tf_coalign.graph.adjacency import Adjacency, Propagation
from tf_coalign.graph.spec import GraphSpec
from tf_coalign.graph.view import GraphView
from tf_coalign.layers.base import GraphLayer, serializable
from tf_coalign.layers.projection import TypeProjection
from tf_coalign.ops.all_pairs import AllPairs

Pairs = Literal["auto", "all", "nearest"]
CONTENT_UNITS = 70  # the paper's `d`
ALL_PAIRS_UP_TO = 2000  # nodes; the cost of a step grows with their square


class _LearnedDistance(GraphLayer):
    """Holds `W_p`, a projection to `units` dimensions, and `W_c`, a weight for each of them."""

    def __init__(self, spec: GraphSpec, *, units: int, **kwargs: Any) -> None:
        super().__init__(spec, **kwargs)
        self.units = units
        self.projection = TypeProjection(self.spec, units=units, seed=self.next_seed(), name="projection")
        self.scale = self.add_kernel("scale", units, 1)


@serializable
class ContentGraph(_LearnedDistance):
    """CoGL's Eq. 3. Returns the matrix as a function that multiplies states by it.

        A_ij = softmax_j(ReLU(W_c . |X_i W_p - X_j W_p|))

    Args:
        pairs: Whether `j` runs over "all" nodes, as in the paper, or over node `i` and its "nearest"
            neighbours by content. "auto" chooses by the size of the graph.
    """

    def __init__(
        self, spec: GraphSpec, *, units: int = CONTENT_UNITS, pairs: Pairs = "auto", **kwargs: Any
    ) -> None:
        super().__init__(spec, units=units, **kwargs)
        if pairs not in ("auto", "all", "nearest"):
            raise InputError(f"`pairs` must be 'auto', 'all' or 'nearest'. Received: pairs={pairs!r}")
        by_size = "all" if self.spec.node_count <= ALL_PAIRS_UP_TO else "nearest"
        self.pairs = by_size if pairs == "auto" else pairs

    def call(self, graph: GraphView, widths: Mapping[str, int]) -> Propagation:
        """`widths` names each product that will follow, with the width of its states."""
        points, scale = self.projection(graph), self.scale[:, 0]
        if self.pairs == "all":
            return AllPairs(points, scale, graph.present, widths)
        links = graph.content_links()
        return Adjacency.stochastic(
            graph, links.softmax(tf.nn.relu(links.distance(points, points, scale)), loop=True)
        )


@serializable
class ContentAffinity(_LearnedDistance):
    """CoAlign's content graph, over each node's nearest neighbours by content and without self-loops.

        A_ij = softmax_j(-softplus(W_c) . |X_i W_p - X_j W_p|)

    Eq. 3 gives identical nodes the lowest score that there is. This gives them the highest.
    """

    def __init__(self, spec: GraphSpec, *, units: int = 16, **kwargs: Any) -> None:
        super().__init__(spec, units=units, **kwargs)

    def call(self, graph: GraphView, strength: Any = 1.0) -> Adjacency:
        """`strength` multiplies the scores."""
        links, points = graph.content_links(), self.projection(graph)
        distances = links.distance(
            points, graph.share(self.name, points), strength * tf.nn.softplus(self.scale[:, 0])
        )
        return Adjacency.stochastic(graph, links.softmax(-distances))
