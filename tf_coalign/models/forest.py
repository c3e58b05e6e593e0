"""Extremely randomised trees (Geurts et al., 2006): scikit-learn fits them, and TensorFlow ops apply them."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from tf_coalign.resources import core_count

TREES = 64
DEPTH = 14
LEAVES = 512
ROWS = 20_000  # the most that one tree is fitted to


class Forest(keras.layers.Layer):
    """The mean of the trees' leaves: `[rows, inputs]` to `[rows, units]`. It has no trainable weights.

    Each tree has `2 * LEAVES` slots in the weights. A leaf is its own child, so every path has `DEPTH` steps.
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        slots = TREES * 2 * LEAVES
        layout = [
            ("feature", (slots,), "int64"),
            ("children", (2 * slots,), "int64"),
            ("threshold", (slots,), "float32"),
            ("value", (slots, units), "float32"),
        ]
        self.feature, self.children, self.threshold, self.value = (
            self.add_weight(shape, "zeros", dtype, trainable=False, name=name)
            for name, shape, dtype in layout
        )
        self.built = True

    def fit(self, inputs: NDArray[Any], targets: NDArray[Any], weights: NDArray[Any], seed: int) -> None:
        from sklearn.ensemble import ExtraTreesRegressor  # slow to load

        forest = ExtraTreesRegressor(
            TREES,
            max_depth=DEPTH,
            max_leaf_nodes=LEAVES,
            min_samples_leaf=3,
            max_features=0.3,
            bootstrap=True,
            max_samples=min(len(inputs), ROWS),
            random_state=seed,
            n_jobs=core_count(),
        ).fit(inputs, targets, weights)
        feature, children, threshold, value = (np.zeros(w.shape, w.dtype) for w in self.weights)
        for number, tree in enumerate(estimator.tree_ for estimator in forest.estimators_):
            slots = 2 * LEAVES * number + np.arange(tree.node_count)
            below = np.column_stack([tree.children_left, tree.children_right])
            children.reshape(-1, 2)[slots] = np.where(below < 0, slots[:, None], slots[0] + below)
            feature[slots], threshold[slots], value[slots] = (
                tree.feature.clip(0),
                tree.threshold,
                tree.value[..., 0],
            )
        self.set_weights([feature, children, threshold, value])

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        slots = tf.range(TREES, dtype=tf.int64) * 2 * LEAVES + tf.zeros_like(inputs[:, :1], tf.int64)
        for _ in range(DEPTH):
            values = tf.gather(inputs, tf.gather(self.feature.value, slots), batch_dims=1)
            right = tf.cast(values > tf.gather(self.threshold.value, slots), tf.int64)
            slots = tf.gather(self.children.value, 2 * slots + right)
        return tf.reduce_mean(tf.gather(self.value.value, slots), axis=1)
