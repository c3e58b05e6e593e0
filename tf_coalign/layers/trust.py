"""How far each given edge is trusted."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_coalign.graph.view import GraphView
from tf_coalign.layers.base import GraphLayer


class EdgeTrust(GraphLayer):
    """A factor for each edge's weight, by how far its ends agree, as in GNNGuard (Zhang and Zitnik, 2020).

        trust = exp(theta_r - tau * (1 - agreement) - rho * (1 - rank))

    `agreement` is the cosine between the predicted class probabilities at the edge's ends, and `rank` the
    percentile of their content cosine among random pairs. No gradient flows through either. `theta` is
    learned for each edge set, when there are several. It starts lower for a denser one, which would drown the
    rest.

    Call arguments:
        probabilities: `[nodes, classes]`. Without them the `tau` term is left out.
        relations: Multiplies `theta`.

    Returns:
        `[edges]`, through all edge sets in the order of `spec.edge_sets`.

    Example:
        >>> coalign.layers.EdgeTrust(graph_tensor)(graph_tensor, tf.ones([4, 2]), tau=2.0, rho=2.0).shape
        TensorShape([6])
    """

    def __init__(self, spec: Any, **kwargs: Any) -> None:
        super().__init__(spec, **kwargs)
        degrees = np.array([edge_set.degree for edge_set in self.spec.edge_sets])
        if len(degrees) > 1:
            start = keras.initializers.Constant(-0.5 * np.log(degrees / degrees.min()))
            self.theta = self.add_weight(shape=degrees.shape, initializer=start, name="theta")

    def call(
        self,
        graph: GraphView,
        probabilities: tf.Tensor | None = None,
        tau: Any = 0.0,
        rho: Any = 0.0,
        relations: Any = 1.0,
    ) -> tf.Tensor:
        edges = graph.adjacency
        if not graph.edge_sets:
            return tf.ones_like(edges.weight)
        exponent = -rho * (1 - tf.concat(graph.derived_edges().rank, 0))
        if probabilities is not None:
            unit = tf.stop_gradient(tf.math.l2_normalize(probabilities, axis=1))
            exponent -= tau * (1 - edges.sddmm(unit, graph.source_states(unit, "trust")))
        if len(graph.edge_sets) > 1:
            parts = zip(tf.unstack(self.theta * relations), graph.edge_sets, strict=True)
            exponent += tf.concat([theta * tf.ones_like(part.weight) for theta, part in parts], 0)
        return tf.exp(exponent)
