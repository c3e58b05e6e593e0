"""The learned content graph: CoGL's Eq. 3, and CoAlign's repair of it."""

from collections.abc import Mapping
from typing import Any, Literal

import tensorflow as tf

from tf_coalign.errors import InputError
from tf_coalign.graph.view import GraphView
from tf_coalign.graph.view.normalised import NormalisedAdjacency, Propagation
from tf_coalign.layers.base import GraphLayer
from tf_coalign.layers.projection import TypeProjection
from tf_coalign.ops.all_pairs import AllPairs
from tf_coalign.ops.sparse_adjacency import SparseAdjacency

type Pairs = Literal["auto", "all", "nearest"]
CONTENT_UNITS = 70  # the paper's `d`
ALL_PAIRS_UP_TO = 2000  # nodes; the cost of a step grows with their square


class _LearnedDistance(GraphLayer):
    """Holds `W_p`, a projection to `units` dimensions, and `W_c`, a weight for each of them."""

    def __init__(self, spec: Any, *, units: int, **kwargs: Any) -> None:
        super().__init__(spec, **kwargs)
        self.units = units
        self.projection = TypeProjection(self.spec, units=units, seed=self.next_seed(), name="projection")
        self.scale = self.add_kernel("scale", units, 1)


class ContentGraph(_LearnedDistance):
    """CoGL's Eq. 3. Returns the matrix as a function that multiplies states by it.

        A_ij = softmax_j(ReLU(W_c . |X_i W_p - X_j W_p|))

    Args:
        pairs: Whether `j` runs over "all" nodes, as in the paper, or over node `i` and its "nearest"
            neighbours by content. "auto" chooses by the size of the graph.

    Call arguments:
        widths: A name for each product that will follow, with the width of its states.

    Returns:
        A function of states `[nodes, width]` and their name, which gives `A @ states`.

    Example:
        >>> multiply = coalign.layers.ContentGraph(graph_tensor)(graph_tensor, {"hidden": 2})
        >>> multiply(tf.ones([4, 2]), "hidden").shape
        TensorShape([4, 2])
    """

    def __init__(
        self, spec: Any, *, units: int = CONTENT_UNITS, pairs: Pairs = "auto", **kwargs: Any
    ) -> None:
        super().__init__(spec, units=units, **kwargs)
        if pairs not in ("auto", "all", "nearest"):
            raise InputError(f"`pairs` must be 'auto', 'all' or 'nearest'. Received: pairs={pairs!r}")
        by_size = "all" if 0 < self.spec.node_count <= ALL_PAIRS_UP_TO else "nearest"
        self.pairs = by_size if pairs == "auto" else pairs

    def call(self, graph: GraphView, widths: Mapping[str, int]) -> Propagation:
        points, scale = self.projection(graph), self.scale[:, 0]
        every_pair = self.pairs == "all"
        if every_pair and graph.inductive:
            raise InputError("An export cannot compare new nodes with all pairs. Use pairs='nearest'.")
        if every_pair and graph.component is None:
            return AllPairs(points, scale, graph.present, widths)
        edges = _pairs_within_components(graph) if every_pair else graph.knn_graph()
        distances = edges.l1_distance(points, graph.source_states(points, "points"), scale)
        return NormalisedAdjacency.stochastic(graph, edges.softmax(tf.nn.relu(distances), loop=True))


def _pairs_within_components(graph: GraphView) -> SparseAdjacency:
    """An edge between every two nodes of one graph, so that the graphs of a batch do not meet."""
    component: Any = graph.component
    pairs = tf.where((component[:, None] == component) & ~tf.eye(graph.count, dtype=tf.bool))
    source, target = tf.unstack(tf.cast(pairs, tf.int32), num=2, axis=1)
    return SparseAdjacency(source, target, tf.ones_like(source, tf.float32), graph.count, graph.count)


class ContentAffinity(_LearnedDistance):
    """CoAlign's content graph, over each node's nearest neighbours by content and without self-loops.

        A_ij = softmax_j(-softplus(W_c) . |X_i W_p - X_j W_p|)

    Eq. 3 gives identical nodes the lowest score that there is. This gives them the highest.

    Call arguments:
        strength: Multiplies the scores.

    Returns:
        A function of states `[nodes, width]` and a name for them, which gives `A @ states`.

    Example:
        >>> multiply = coalign.layers.ContentAffinity(graph_tensor)(graph_tensor)
        >>> multiply(tf.ones([4, 2]), "hidden").shape
        TensorShape([4, 2])
    """

    def __init__(self, spec: Any, *, units: int = 16, **kwargs: Any) -> None:
        super().__init__(spec, units=units, **kwargs)

    def call(self, graph: GraphView, strength: Any = 1.0) -> NormalisedAdjacency:
        edges, points = graph.knn_graph(), self.projection(graph)
        distances = edges.l1_distance(
            points, graph.source_states(points, "affinity"), strength * tf.nn.softplus(self.scale[:, 0])
        )
        return NormalisedAdjacency.stochastic(graph, edges.softmax(-distances))
