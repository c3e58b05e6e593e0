"""A head that learns what each relation says, for graphs with many labels."""

from typing import Any

import tensorflow as tf

from tf_coalign.graph.spec import GraphSpec
from tf_coalign.graph.view import GraphView
from tf_coalign.layers.base import GraphLayer, check_positive, serializable


def label_votes(graph: GraphView, edge_sets: list[int]) -> list[tf.Tensor]:
    """For each listed edge set, the training labels one hop and two hops away: `[nodes, classes]` each.

    Votes are shares of their total plus one half, so that few votes say little. A node's own label, which
    would come back to it over two hops, is taken out exactly.
    """
    around = graph.topology.pool(graph.share("labels", graph.known))
    damping = tf.math.rsqrt(1 + graph.omitted + graph.topology.total())  # a hub's neighbours count for less
    passed_on, damping = (
        graph.share("labels_around", around * damping[:, None]),
        graph.share("damping", damping),
    )
    votes = []
    for number in edge_sets:
        links = graph.edge_sets[number]
        returning = links.total(links.weight * graph.returning[number] * links.at_source(damping))
        votes += [
            links.pool(graph.share("labels", graph.known)),
            links.pool(passed_on) - returning[:, None] * graph.known,
        ]
    return [tf.stop_gradient(vote / (tf.reduce_sum(vote, axis=1, keepdims=True) + 0.5)) for vote in votes]


@serializable
class RelationMixer(GraphLayer):
    """Hidden units from a node's own state and each relation apart: `[nodes, units]`, before activation.

        out = z U + sum_r (mean_r(z) V_r + mean_r(mean(z)) V'_r + votes_r L_r) + b

    Smoothing assumes that neighbours are alike. These weights can also learn that they differ.

    Args:
        input_width: The width of the states `z`.
    """

    def __init__(self, spec: GraphSpec, *, units: int, input_width: int, **kwargs: Any) -> None:
        super().__init__(spec, **kwargs)
        check_positive(units=units, input_width=input_width)
        self.units, self.input_width = units, input_width
        self.read = tuple(
            i for i, way in enumerate(self.spec.edge_sets) if way.target_type in self.spec.labelled
        )
        width = input_width + len(self.read) * 2 * (input_width + len(self.spec.classes))
        self.kernel = self.add_kernel("kernel", width, units)
        self.bias = self.add_weight(shape=(units,), initializer="zeros", name="bias")

    def call(self, graph: GraphView, states: tf.Tensor, labels: Any = 1.0) -> tf.Tensor:
        """`labels` multiplies the votes."""
        near = graph.share(self.name, states)
        far = graph.share(f"{self.name}_far", graph.topology.averaging().pool(near))
        parts = [
            states,
            *(graph.edge_sets[i].averaging().pool(source) for i in self.read for source in (near, far)),
        ]
        parts += [labels * vote for vote in label_votes(graph, list(self.read))]
        kernels = tf.split(self.kernel, [part.shape[1] for part in parts])  # joined parts would be too large
        return sum(map(tf.matmul, parts, kernels, strict=True)) + self.bias
