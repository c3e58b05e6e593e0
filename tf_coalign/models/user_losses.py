"""Adapts the losses and metrics that a user gives to `compile` to the targets in a batch."""

from typing import Any

import keras
import tensorflow as tf

from tf_coalign.tasks.head import Head


def wants_class_numbers(given: Any) -> bool:
    """Whether a Keras loss or metric, or its name, is one of the sparse ones."""
    name = given if isinstance(given, str) else getattr(given, "__name__", type(given).__name__)
    return name.lower().startswith("sparse")


def user_node_losses(loss: Any, head: Head, packed: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    """A Keras loss for each node. It gets the logits if it was made with `from_logits`."""
    truth = head.targets(packed)
    truth = tf.argmax(truth, axis=1) if wants_class_numbers(loss) else truth
    predicted = (
        logits
        if getattr(loss, "from_logits", False) or getattr(loss, "_fn_kwargs", {}).get("from_logits")
        else head.activate(logits)
    )
    losses = (loss.call if isinstance(loss, keras.Loss) else loss)(truth, predicted)
    return tf.reduce_mean(losses, axis=1) if losses.shape.rank > 1 else losses


class ForSparseTargets(keras.metrics.Metric):
    """Passes class numbers to a sparse Keras metric."""

    def __init__(self, metric: Any) -> None:
        inner = keras.metrics.get(metric)
        inner = (
            inner
            if isinstance(inner, keras.Metric)
            else keras.metrics.MeanMetricWrapper(inner, name=inner.__name__)
        )
        super().__init__(name=inner.name)
        self.inner, self._direction = inner, getattr(inner, "_direction", None)

    def update_state(self, y_true: tf.Tensor, y_pred: tf.Tensor, sample_weight: Any = None) -> None:
        self.inner.update_state(tf.argmax(y_true, axis=1), y_pred, sample_weight)

    def result(self) -> tf.Tensor:
        return self.inner.result()

    def reset_state(self) -> None:
        self.inner.reset_state()
