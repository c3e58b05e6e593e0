"""The accuracy that `fit` and `evaluate` report for one label a node."""

from typing import Any

import keras
import tensorflow as tf


class Accuracy(keras.metrics.CategoricalAccuracy):
    """Counts a class that the model lacks as an error. Keras takes its row of zeros for the first class."""

    def update_state(self, y_true: tf.Tensor, y_pred: tf.Tensor, sample_weight: Any = None) -> Any:
        predicted = tf.one_hot(tf.argmax(y_pred, axis=1), y_pred.shape[1])
        return super().update_state(y_true - predicted / 2, y_pred, sample_weight)
