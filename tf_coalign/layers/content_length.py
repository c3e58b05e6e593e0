"""How much content a node has, which rows of equal length no longer show."""

from typing import Any

import tensorflow as tf

from tf_coalign.errors import check_positive
from tf_coalign.graph.view import GraphView
from tf_coalign.layers.base import GraphLayer

FURTHEST = 2.0  # so that an empty or an endless text does not drown all else


class ContentLength(GraphLayer):
    """Projects each node's number `n` of non-zero features, such as its different words: `[nodes, units]`.

        out = clip(log(1 + n) - mean) w_t

    The mean is over the nodes of its type `t`, in the graph that the spec was taken from.

    Example:
        >>> coalign.layers.ContentLength(graph_tensor, units=8)(graph_tensor).shape
        TensorShape([4, 8])
    """

    def __init__(self, spec: Any, *, units: int, **kwargs: Any) -> None:
        super().__init__(spec, **kwargs)
        check_positive(units=units)
        self.units = units
        self.kernel = self.add_weight(
            shape=(len(self.spec.widths), units), initializer="zeros", name="kernel"
        )

    def call(self, graph: GraphView) -> tf.Tensor:
        kernels, parts = dict(zip(self.spec.widths, tf.unstack(self.kernel), strict=True)), []
        for name, features in graph.features.items():
            count = features.map(lambda values: tf.cast(values != 0, tf.float32)).row_sums()
            excess = tf.math.log1p(count) - self.spec.log_lengths.get(name, 0.0)
            parts.append(tf.clip_by_value(excess, -FURTHEST, FURTHEST)[:, None] * kernels[name])
        return tf.concat(parts, 0)
