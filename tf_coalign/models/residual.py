"""A residual graph network with label inputs (Platonov et al., 2023; Shi et al., 2021)."""

from dataclasses import replace
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_coalign.errors import check_positive
from tf_coalign.graph.spec import GraphSpec
from tf_coalign.graph.view import GraphView
from tf_coalign.graph.view.normalised import constant_edges
from tf_coalign.layers.bins import PiecewiseLinearBins
from tf_coalign.layers.projection import TypeProjection
from tf_coalign.layers.residual_block import ResidualBlock, layer_norm, mean_adjacencies
from tf_coalign.models.base import GraphModel, Outputs
from tf_coalign.models.label_codes import label_codes
from tf_coalign.ops.random_masks import RandomMasks
from tf_coalign.tasks.head import has_target

DEGREE_BINS = 8  # of its logarithm
LABEL_SCALE = 4.0  # so that one label stands out in a mean of normalised states
HIDDEN_LABELS = 0.3  # the share of training labels that a step predicts. The others are its inputs


def default_depth(spec: GraphSpec) -> int:
    """One more than the hops in which a random graph of this size and mean degree is crossed, from 2 to 5."""
    degree = sum(way.count for way in spec.edge_sets) / max(spec.node_count, 1)
    return int(np.clip(np.log(spec.node_count + 1) / np.log(degree + 2) + 1, 2, 5))


class ResidualGNN(GraphModel):
    """The backbone for targets that depend on a pattern among the neighbours, and not just on their mean.

    Features, and piecewise-linear bins of them and of the degree, are projected, and `depth` blocks follow. A
    training node sends its label to its neighbours in every block. A step hides some of the labels and
    predicts those.

    Args:
        depth: The number of `ResidualBlock`s. See `default_depth`.

    Example:
        >>> model = coalign.ResidualGNN(graph.spec, depth=2)
        >>> model(graph.tensor("test")).shape == (len(graph.ids("test")), len(graph.spec.classes))
        True
    """

    updates = 700
    patience = 100
    average_weights = True
    state_width = 128

    def __init__(
        self, spec: Any, *, hidden: int = 32, depth: int | None = None, dropout: float = 0.1, **kwargs: Any
    ) -> None:
        super().__init__(spec, **{"weight_decay": 0.0, **kwargs})
        spec, self.dropout = self.spec, dropout
        self.depth = default_depth(spec) if depth is None else depth
        check_positive(hidden=hidden, depth=self.depth)
        self.codes = label_codes(spec.task.label_width)
        self.bins = PiecewiseLinearBins(spec, seed=0, name="bins")
        self.features = TypeProjection(spec, units=hidden, seed=self.next_seed(), name="features")
        self.blocks = [
            ResidualBlock(spec, units=hidden, dropout=dropout, seed=self.next_seed(), name=f"block_{i}")
            for i in range(self.depth)
        ]
        self.kernel_in = self.add_kernel("kernel_in", self.bins.width + DEGREE_BINS, hidden)
        self.kernel_labels = self.add_kernel("kernel_labels", self.codes.shape[1] + 1, hidden)
        self.kernel = self.add_kernel("kernel", hidden, spec.task.width)
        self.kernel.assign(0.3 * self.kernel)
        self.bias = self.add_weight(shape=(spec.task.width,), initializer="zeros", name="bias")

    def default_optimizer(self, **options: Any) -> keras.Optimizer:
        return super().default_optimizer(weight_decay=0.01, **options)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "depth": self.depth}

    def prepare(self, graph: GraphView) -> GraphView:
        degree = tf.math.log1p(graph.adjacency.segment_sum() + graph.omitted)[:, None]
        inputs = tf.concat(
            [self.bins(graph), tf.clip_by_value(degree - np.arange(DEGREE_BINS), 0.0, 1.0) - 0.5], axis=1
        )
        labels = tf.concat(
            [self.head.project_histogram(graph.labels, self.codes), has_target(graph.labels)[:, None]], axis=1
        )
        return replace(
            graph, prepared=(inputs, labels, [constant_edges(edges) for edges in mean_adjacencies(graph)])
        )

    def forward(self, graph: GraphView, masks: RandomMasks) -> Outputs:
        inputs, labels, means = graph.prepared or self.prepare(graph).prepared
        shown = masks.keep(graph.present, HIDDEN_LABELS)
        sent = tf.matmul(LABEL_SCALE * labels * shown[:, None], self.kernel_labels)
        states = tf.matmul(inputs, self.kernel_in) + self.features(graph)
        for block in self.blocks:
            states = block.call(graph, states, sent, means, masks)
        states = layer_norm(states)
        return Outputs(
            tf.matmul(states, self.kernel) + self.bias, states, scored=1 - shown if masks.training else None
        )
