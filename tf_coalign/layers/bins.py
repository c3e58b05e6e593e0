"""Piecewise-linear encoding of numbers (Gorishniy, Rubachev and Babenko, 2022)."""

from typing import Any

import numpy as np
import tensorflow as tf

from tf_coalign.graph.view import GraphView
from tf_coalign.layers.base import GraphLayer


class PiecewiseLinearBins(GraphLayer):
    """Spreads each tabular feature over bins between its quantiles `q`, so that a network can bend it.

        out_k = clip((x - q_k) / (q_(k+1) - q_k), 0, 1)

    The features and their quantiles are `spec.bins`. The layer has no weights.

    Returns:
        `[nodes, width]`. Each node type has columns of its own, which are zero for the others.

    Example:
        >>> layer = coalign.layers.PiecewiseLinearBins(graph_tensor)
        >>> layer(graph_tensor).shape == (4, layer.width)
        True
    """

    def __init__(self, spec: Any, **kwargs: Any) -> None:
        super().__init__(spec, **kwargs)
        counts = [len(row) - 2 for name in self.spec.widths for row in self.spec.bins.get(name, [])]
        self.width, self.feature_count = sum(counts), len(counts)
        self._averaging = np.repeat(np.diag(1 / np.array(counts, np.float32)), counts, axis=0)

    def call(self, graph: GraphView) -> tf.Tensor:
        parts, start = {}, 0
        for name in self.spec.widths:
            rows = self.spec.bins.get(name, [])
            bins = np.array(
                [(k, *row[i : i + 2]) for k, row in enumerate(rows) for i in range(1, len(row) - 1)]
            )
            if name in graph.features:
                encoded = tf.zeros([graph.sizes[name], 0])
                if rows:
                    feature, low, high = bins.T
                    values = graph.features[name].columns([row[0] for row in rows])
                    values = tf.gather(values, feature.astype(np.int32), axis=1)
                    encoded = tf.clip_by_value((values - low) / (high - low), 0.0, 1.0)
                parts[name] = tf.pad(encoded, [[0, 0], [start, self.width - start - len(bins)]])
            start += len(bins)
        return tf.concat(list(parts.values()), 0)

    def ranks(self, bins: tf.Tensor) -> tf.Tensor:
        """`[nodes, feature_count]`: the mean of each feature's bins, which is about its percentile."""
        return tf.matmul(bins, self._averaging)
