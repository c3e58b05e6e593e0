"""The terms of the training objective, as pure functions. Each is a mean, so none grows with the graph."""

from collections.abc import Sequence

import keras
import tensorflow as tf

from tf_coalign.graph.view import GraphView
from tf_coalign.ops.feature_matrix import Features


def weighted_mean(values: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    return tf.math.divide_no_nan(tf.reduce_sum(values * weights), tf.reduce_sum(weights))


def half_squared_kernels(weights: Sequence[keras.Variable]) -> tf.Tensor:
    return sum(tf.nn.l2_loss(weight) for weight in weights if weight.name.startswith("kernel"))


def content_loss(graph: GraphView, embeddings: tf.Tensor) -> tf.Tensor:
    """CoGL's Eq. 5 over `N` squared, within each content type, without an `N x N` matrix.

        |X X^T - Z Z^T|^2 = |X^T X|^2 - 2 |X^T Z|^2 + |Z^T Z|^2

    The first term is left out, because no weight changes it. `X` is the softmax of the features.
    """
    present, by_type = graph.by_type(graph.present), graph.by_type(embeddings * graph.present[:, None])
    loss = tf.constant(0.0)
    for name in graph.spec.content_types:
        z, count = by_type[name], tf.maximum(tf.reduce_sum(present[name]), 1.0)
        loss += tf.reduce_sum((tf.matmul(z, z, transpose_a=True) / count) ** 2)
        loss -= 2 * tf.reduce_sum((softmax_cross(graph.features[name], z) / count) ** 2)
    return loss


def softmax_cross(features: Features, embeddings: tf.Tensor) -> tf.Tensor:
    """`softmax(X)^T Z`. Since `exp(X) = 1 + expm1(X)`, sparse features stay sparse."""
    excess = features.map(lambda values: tf.math.expm1(tf.minimum(values, 60.0)))
    scaled = embeddings / (features.width + excess.row_sums())[:, None]
    return excess.project_back(scaled) + tf.reduce_sum(scaled, axis=0, keepdims=True)


def consistency_loss(probabilities: tf.Tensor, target: tf.Tensor, counted: tf.Tensor) -> tf.Tensor:
    """The mean squared distance to the target."""
    return weighted_mean(tf.reduce_sum((probabilities - target) ** 2, axis=1), counted)


def discriminator_loss(real: tf.Tensor, fake: tf.Tensor) -> tf.Tensor:
    """Minus CoGL's Eq. 9 for each pair of samples, from the discriminator's logits."""
    return tf.nn.softplus(-real) + tf.nn.softplus(fake)


def generator_loss(fake: tf.Tensor) -> tf.Tensor:
    """`-log D(z)`: the generator wants its samples classed as real, as the paper's text has it."""
    return tf.nn.softplus(-fake)
