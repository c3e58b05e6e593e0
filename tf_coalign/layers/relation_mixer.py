"""A head that learns what each relation says, for graphs with many labels."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_coalign.errors import check_positive
from tf_coalign.graph.view import GraphView
from tf_coalign.layers.base import GraphLayer


def label_histograms(graph: GraphView, labels: tf.Tensor, edge_sets: Sequence[int]) -> list[tf.Tensor]:
    """For each listed edge set, the training labels one hop and two hops away: `[nodes, classes]` each.

    Counts are divided by their total plus one half, so that few labels say little. A node's own label, which
    would come back to it over two hops, is taken out exactly.
    """
    near = graph.source_states(labels, "labels")
    damping = tf.math.rsqrt(1 + graph.omitted + graph.adjacency.segment_sum())  # a hub counts for less
    far = graph.source_states(graph.adjacency.pool(near) * damping[:, None], "labels")
    damping, back, counts = graph.source_states(damping, "damping"), graph.derived_edges().reverse_weight, []
    for number in edge_sets:
        edges = graph.edge_sets[number]
        returning = edges.segment_sum(edges.weight * back[number] * edges.at_source(damping))
        counts += [edges.pool(near), edges.pool(far) - returning[:, None] * labels]
    return [tf.stop_gradient(count / (tf.reduce_sum(count, axis=1, keepdims=True) + 0.5)) for count in counts]


class RelationMixer(GraphLayer):
    """Hidden units from a node's own state and each relation apart, as in R-GCN, with label inputs.

        out = z U + sum_r (mean_r(z) V_r + mean_r(mean(z)) V'_r + histograms_r L_r) + b

    Smoothing assumes that neighbours are alike. These weights can also learn that they differ. The histograms
    count the neighbours' training labels, and are absent if the spec has no task.

    Args:
        input_width: The width of the states `z`.

    Call arguments:
        states: `z`, `[nodes, input_width]`.
        label_weight: Multiplies the histograms.

    Returns:
        `[nodes, units]`, before any activation.

    Example:
        >>> layer = coalign.layers.RelationMixer(graph_tensor, units=8, input_width=3)
        >>> layer(graph_tensor, tf.ones([4, 3])).shape
        TensorShape([4, 8])
    """

    def __init__(self, spec: Any, *, units: int, input_width: int, **kwargs: Any) -> None:
        super().__init__(spec, **kwargs)
        check_positive(units=units, input_width=input_width)
        self.units, self.input_width = units, input_width
        self.read = tuple(
            i for i, way in enumerate(self.spec.edge_sets) if way.target_type in self.spec.labelled
        )
        width = input_width + len(self.read) * 2 * (input_width + self.spec.task.label_width)
        self.kernel = self.add_kernel("kernel", width, units)
        self.bias = self.add_weight(shape=(units,), initializer="zeros", name="bias")
        self._head = self.spec.task.head()

    def call(self, graph: GraphView, states: tf.Tensor, label_weight: Any = 1.0) -> tf.Tensor:
        near = graph.source_states(states)
        far = graph.source_states(graph.adjacency.row_normalised().pool(near))
        means = [graph.edge_sets[number].row_normalised() for number in self.read]
        parts = [states, *(edges.pool(source) for edges in means for source in (near, far))]
        if self.spec.task.label_width:
            labels = self._head.histogram(graph.labels)
            parts += [label_weight * histogram for histogram in label_histograms(graph, labels, self.read)]
        kernels = tf.split(self.kernel, [part.shape[1] for part in parts])  # joined parts would be too large
        return sum(map(tf.matmul, parts, kernels, strict=True)) + self.bias
