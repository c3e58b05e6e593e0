"""From a model's output to a loss, a value in the user's units, and its interval."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_coalign.tasks.head import Head, Tensors, has_target
from tf_coalign.tasks.regression.regression import BIN_CENTRES, FURTHEST, HUBER, Regression

NORMAL_RADIUS = 1.645  # holds 90% of standard normal targets, whatever the model


class ValueCalibration(keras.layers.Layer):
    """`value = centre + gain * spread * sinh(deviation * output + mean)`: `[nodes, 1]`.

    It is not below zero if the task is `non_negative`. `coalign.train` fits the `gain`, the `limits` of the
    output, and the `radius` of the interval around it.
    """

    def __init__(self, task: Regression, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.task = task
        self.gain, self.radius = (
            self.add_weight(
                shape=(), initializer=keras.initializers.Constant(start), trainable=False, name=name
            )
            for name, start in [("gain", 1.0), ("radius", NORMAL_RADIUS)]
        )
        start = keras.initializers.Constant(np.array(task.bounds))
        self.limits = self.add_weight(shape=(2,), initializer=start, trainable=False, name="limits")
        self.built = True

    def call(self, outputs: tf.Tensor) -> tf.Tensor:
        return self.value(outputs)

    def value(self, outputs: tf.Tensor) -> tf.Tensor:
        """The calibrated value, in the precision of `outputs`."""
        limits = tf.cast(self.limits, outputs.dtype)
        return self.bounded_values(tf.clip_by_value(outputs, limits[0], limits[1]), gain=self.gain)

    def bounded_values(self, outputs: tf.Tensor, *, gain: Any = 1.0, shift: Any = 0.0) -> tf.Tensor:
        """`to_values` of the outputs within the task's `bounds`, after they are moved by `shift`."""
        moved = tf.clip_by_value(outputs, *self.task.bounds) + tf.cast(shift, outputs.dtype)
        values = self.to_values(moved, gain)
        return tf.nn.relu(values) if self.task.non_negative else values

    def to_values(self, outputs: tf.Tensor, gain: Any = 1.0) -> tf.Tensor:
        """`Regression.to_values`, in the precision of `outputs`."""
        centre, spread, mean, deviation = self.task.scaling
        return centre + tf.cast(gain, outputs.dtype) * spread * tf.sinh(outputs * deviation + mean)


class RegressionHead(Head):
    def __init__(self, task: Regression) -> None:
        self.task = task

    @cached_property
    def calibration(self) -> ValueCalibration:
        return ValueCalibration(self.task, name="calibration")

    def activate(self, outputs: tf.Tensor) -> tf.Tensor:
        return self.calibration.to_values(tf.clip_by_value(outputs, -2 * FURTHEST, 2 * FURTHEST))

    def targets(self, packed: tf.Tensor) -> tf.Tensor:
        return self.calibration.to_values(_filled(packed))

    def loss(self, packed: tf.Tensor, outputs: tf.Tensor) -> tf.Tensor:
        error = tf.abs(tf.clip_by_value(_filled(packed), -FURTHEST, FURTHEST) - outputs)[:, 0]
        return tf.where(error < HUBER, error**2 / 2, HUBER * (error - HUBER / 2))

    def metrics(self) -> list[keras.Metric]:
        return [keras.metrics.MeanAbsoluteError(name="mae"), keras.metrics.RootMeanSquaredError(name="rmse")]

    def histogram(self, packed: tf.Tensor) -> tf.Tensor:
        return self.predicted_histogram(_filled(packed)) * has_target(packed)[:, None]

    def predicted_histogram(self, outputs: tf.Tensor) -> tf.Tensor:
        distance = tf.abs(tf.clip_by_value(outputs, BIN_CENTRES[0], BIN_CENTRES[-1]) - BIN_CENTRES)
        return tf.nn.relu(1 - distance / (BIN_CENTRES[1] - BIN_CENTRES[0]))

    def outputs_for(self, histogram: tf.Tensor) -> tf.Tensor:
        return tf.matmul(histogram, self.task.bin_outputs)

    def consistency_target(self, teacher: tf.Tensor, counted: tf.Tensor, alignment: Any) -> tf.Tensor:
        return self.predicted_histogram(teacher)

    def predict(self, outputs: tf.Tensor) -> Tensors:
        layer, outputs = self.calibration, tf.cast(outputs[:, 0], tf.float64)
        value = layer.value(outputs)
        low, high = (layer.bounded_values(outputs, shift=sign * layer.radius) for sign in (-1.0, 1.0))
        return {"value": value, "low": tf.minimum(low, value), "high": tf.maximum(high, value)}

    def serving(self) -> Callable[[tf.Tensor, tf.Tensor], Tensors]:
        def answer(outputs: tf.Tensor, answered: tf.Tensor) -> Tensors:
            found = self.predict(outputs).items()
            return {name: tf.where(answered, values, np.float64(np.nan)) for name, values in found}

        return answer

    def evidence(self, outputs: tf.Tensor, column: int) -> tf.Tensor:
        return self.calibration.to_values(outputs[0], self.calibration.gain)


def _filled(packed: tf.Tensor) -> tf.Tensor:
    return tf.where(tf.math.is_nan(packed), 0.0, packed)
