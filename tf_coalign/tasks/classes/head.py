"""From logits to losses, probabilities and decisions."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import keras
import tensorflow as tf

from tf_coalign.errors import check_positive
from tf_coalign.tasks.head import Head, Tensors

if TYPE_CHECKING:
    from tf_coalign.tasks.classes.base import ClassTask

SHARPENING = 0.5  # the temperature of a consistency target
ALIGNMENT_ROUNDS = 3
LEAST_SHARE = 0.003  # keeps the logarithm of an empty bin finite


@keras.saving.register_keras_serializable(package="tf_coalign")
class Calibration(keras.layers.Layer):
    """Turns logits into probabilities, `[nodes, classes]`, and probabilities into decisions.

        p = (1 - doubt) * softmax(scale * logits + shift) + doubt / classes

    Multi-label targets take the sigmoid, and no doubt. The weights are not trained by gradient. They start as
    the identity, with thresholds of one half, and `coalign.train` fits them on the validation nodes.

    Example:
        >>> layer = coalign.layers.Calibration(classes=2, multi_label=False)
        >>> layer.decide(layer(tf.constant([[0.0, 2.0]]))).numpy().tolist()
        [[False, True]]
    """

    def __init__(self, *, classes: int, multi_label: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_positive(classes=classes)
        self.classes, self.multi_label = classes, multi_label
        self.scale, self.shift, self.thresholds = (
            self.add_weight(
                shape=(classes,), initializer=keras.initializers.Constant(start), trainable=False, name=name
            )
            for name, start in [("scale", 1.0), ("shift", 0.0), ("thresholds", 0.5)]
        )
        self.doubt = self.add_weight(shape=(), initializer="zeros", trainable=False, name="doubt")
        self.built = True

    def call(self, logits: tf.Tensor) -> tf.Tensor:
        return (1 - self.doubt) * self.activate(logits * self.scale + self.shift) + self.doubt / self.classes

    def activate(self, logits: tf.Tensor) -> tf.Tensor:
        """Probabilities without calibration."""
        return tf.sigmoid(logits) if self.multi_label else tf.nn.softmax(logits)

    def decide(self, probabilities: tf.Tensor) -> tf.Tensor:
        """Boolean `[nodes, classes]`: the labels that reach their thresholds, or the class furthest above."""
        if self.multi_label:
            return tf.greater_equal(probabilities, self.thresholds)
        return tf.one_hot(tf.argmax(probabilities / self.thresholds, axis=1), self.classes, True, False)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "classes": self.classes, "multi_label": self.multi_label}


class Accuracy(keras.metrics.CategoricalAccuracy):
    """Counts a class that the model lacks as an error. Keras takes its row of zeros for the first class."""

    def update_state(self, y_true: tf.Tensor, y_pred: tf.Tensor, sample_weight: Any = None) -> Any:
        predicted = tf.one_hot(tf.argmax(y_pred, axis=1), y_pred.shape[1])
        return super().update_state(y_true - predicted / 2, y_pred, sample_weight)


class ClassHead(Head):
    """The head of both classification tasks."""

    def __init__(self, task: ClassTask) -> None:
        self.task = task

    @cached_property
    def calibration(self) -> Calibration:
        return Calibration(classes=self.task.width, multi_label=not self.task.exclusive, name="calibration")

    def activate(self, outputs: tf.Tensor) -> tf.Tensor:
        return self.calibration.activate(outputs)

    def histogram(self, packed: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(tf.one_hot(_class_numbers(packed), self.task.width), axis=1)

    def distribution(self, outputs: tf.Tensor) -> tf.Tensor:
        return tf.nn.softmax(outputs)

    def project_histogram(self, packed: tf.Tensor, codes: tf.Tensor) -> tf.Tensor:
        numbers = _class_numbers(packed)
        rows = tf.where(numbers < self.task.width, numbers + 1, 0)
        return tf.reduce_sum(tf.gather(tf.pad(codes, [[1, 0], [0, 0]]), rows), axis=1)

    targets = histogram
    predicted_histogram = activate

    def loss(self, packed: tf.Tensor, outputs: tf.Tensor) -> tf.Tensor:
        """The cross-entropy (CoGL's Eq. 7 and 8), or the sum of the labels' binary cross-entropies."""
        labels = self.histogram(packed)
        if self.task.exclusive:
            return -tf.reduce_sum(labels * tf.nn.log_softmax(outputs), axis=1)
        return tf.reduce_sum(tf.nn.sigmoid_cross_entropy_with_logits(labels, outputs), axis=1)

    def metrics(self) -> list[keras.Metric]:
        return [(Accuracy if self.task.exclusive else keras.metrics.BinaryAccuracy)(name="accuracy")]

    def outputs_for(self, histogram: tf.Tensor) -> tf.Tensor:
        present = tf.math.log(histogram + LEAST_SHARE)
        return present if self.task.exclusive else present - tf.math.log(1 - histogram + LEAST_SHARE)

    def consistency_target(self, teacher: tf.Tensor, counted: tf.Tensor, alignment: Any) -> tf.Tensor:
        """Sharpened probabilities, with ReMixMatch's distribution alignment against a drift to one class."""
        target = self.activate(teacher / SHARPENING)
        for _ in range(ALIGNMENT_ROUNDS if self.task.exclusive else 0):
            mean = tf.reduce_sum(target * counted[:, None], axis=0) / tf.maximum(tf.reduce_sum(counted), 1.0)
            target *= (tf.constant(self.task.shares) / (mean + 1e-6)) ** alignment
            target /= tf.reduce_sum(target, axis=1, keepdims=True)
        return target

    def predict(self, outputs: tf.Tensor) -> Tensors:
        probabilities = self.calibration(outputs)
        return {"probabilities": probabilities, "chosen": self.calibration.decide(probabilities)}

    def serving(self) -> Callable[[tf.Tensor, tf.Tensor], Tensors]:
        with tf.device("CPU"):
            names = tf.Variable(self.task.classes, trainable=False)

        def answer(outputs: tf.Tensor, answered: tf.Tensor) -> Tensors:
            found = self.predict(outputs)
            chosen = found["chosen"] & answered[:, None]
            classes = tf.broadcast_to(names, tf.shape(chosen))
            joined = tf.strings.reduce_join(tf.where(chosen, "|" + classes, ""), axis=1)
            return {
                "label": tf.strings.regex_replace(joined, r"^\|", "", replace_global=False),
                "classes": tf.ensure_shape(classes, chosen.shape),
                "probabilities": tf.where(answered[:, None], found["probabilities"], 0.0),
                "chosen": chosen,
            }

        return answer

    def evidence(self, outputs: tf.Tensor, column: int) -> tf.Tensor:
        scaled = outputs * self.calibration.scale + self.calibration.shift
        if not self.task.exclusive:
            return scaled[column]
        return scaled[column] - tf.reduce_logsumexp(tf.concat([scaled[:column], scaled[column + 1 :]], 0))


def _class_numbers(packed: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.where(tf.math.is_nan(packed), -1.0, packed), tf.int32)
