"""Lets a model choose between counts and TF-IDF, whichever of them the graph holds."""

from dataclasses import replace
from typing import Any

import keras
import tensorflow as tf

from tf_coalign.graph.view import GraphView
from tf_coalign.layers.base import GraphLayer
from tf_coalign.ops.feature_matrix import row_lengths


class TermWeighting(GraphLayer):
    """Rescales word features, from plain counts (`idf=0`) to TF-IDF (`idf=1`).

        x'_w = x_w * ((1 - idf) * to_counts_w + idf * to_tfidf_w),    gain = |x| / |x'|

    The two factors are `spec.weightings`, or one.

    Returns:
        The graph with `x'` for features, which other layers take, and `gain`, `[nodes, 1]`. That restores a
        row's length, and is cheaper to apply after a projection.

    Example:
        >>> weighted, gain = coalign.layers.TermWeighting(graph_tensor)(graph_tensor, 0.5)
        >>> gain.shape
        TensorShape([4, 1])
    """

    def __init__(self, spec: Any, **kwargs: Any) -> None:
        super().__init__(spec, **kwargs)
        self.factors = [
            self.add_weight(
                shape=(2, width),
                initializer=keras.initializers.Constant(self.spec.weightings.get(name, 1.0)),
                trainable=False,
                name=f"factors_{i}",
            )
            for i, (name, width) in enumerate(self.spec.widths.items())
        ]

    def call(self, graph: GraphView, idf: Any = 1.0) -> tuple[GraphView, tf.Tensor]:
        factors = dict(zip(self.spec.widths, self.factors, strict=True))
        features, gains = {}, []
        for name, given in graph.features.items():
            features[name] = given.scale_columns((1 - idf) * factors[name][0] + idf * factors[name][1])
            lengths = row_lengths(features[name])
            gains.append(tf.where(lengths > 0, tf.math.divide_no_nan(row_lengths(given), lengths), 1.0))
        return replace(graph, features=features), tf.concat(gains, 0)[:, None]
