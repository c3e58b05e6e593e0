"""The TensorFlow side of a task: the loss, and the way from a model's outputs to its answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

type Tensors = dict[str, tf.Tensor]


class Head(ABC):
    """`outputs` are a model's, `[nodes, task.width]`. `packed` are targets from `Task.pack`."""

    @property
    @abstractmethod
    def calibration(self) -> Any:
        """The Keras layer that maps outputs to what `model.predict` returns. It is made on first use."""

    @abstractmethod
    def activate(self, outputs: tf.Tensor) -> tf.Tensor:
        """What `calibration` would give before it was fitted: probabilities, or values."""

    @abstractmethod
    def targets(self, packed: tf.Tensor) -> tf.Tensor:
        """The true values of what `activate` predicts, for Keras's losses and metrics."""

    @abstractmethod
    def loss(self, packed: tf.Tensor, outputs: tf.Tensor) -> tf.Tensor:
        """`[nodes]`. It is finite for a node without a target, which the caller weighs by zero."""

    @abstractmethod
    def metrics(self) -> list[keras.Metric]:
        """What `fit` and `evaluate` always report."""

    @abstractmethod
    def histogram(self, packed: tf.Tensor) -> tf.Tensor:
        """`Task.histogram`, with zeros for a node without a target."""

    @abstractmethod
    def predicted_histogram(self, outputs: tf.Tensor) -> tf.Tensor:
        """`[nodes, task.label_width]`: the histogram that the outputs predict."""

    @abstractmethod
    def outputs_for(self, histogram: tf.Tensor) -> tf.Tensor:
        """The outputs that predict this histogram: about the inverse of `predicted_histogram`."""

    @abstractmethod
    def consistency_target(self, teacher: tf.Tensor, counted: tf.Tensor, alignment: Any) -> tf.Tensor:
        """What a consistency loss pulls `predicted_histogram` toward.

        Args:
            teacher: The outputs of a pass without dropout.
            counted: `[nodes]`, one for the nodes in that loss.
            alignment: From 0 to 1, how far the mean target is moved to the validation nodes' class shares.
        """

    @abstractmethod
    def predict(self, outputs: tf.Tensor) -> Tensors:
        """Calibrated answers by name, which the task turns into scores and columns."""

    @abstractmethod
    def serving(self) -> Callable[[tf.Tensor, tf.Tensor], Tensors]:
        """The function from outputs, and whether each node is answered, to a signature's outputs."""

    @abstractmethod
    def evidence(self, outputs: tf.Tensor, column: int) -> tf.Tensor:
        """The scalar that an explanation differentiates, from one node's outputs: log odds, or the value."""

    def distribution(self, outputs: tf.Tensor) -> tf.Tensor:
        """`predicted_histogram`, in rows that sum to one also where several labels can hold."""
        return self.predicted_histogram(outputs)

    def project_histogram(self, packed: tf.Tensor, codes: tf.Tensor) -> tf.Tensor:
        """`histogram(packed) @ codes`."""
        return tf.matmul(self.histogram(packed), codes)


def has_target(packed: tf.Tensor) -> tf.Tensor:
    """`[nodes]`: one where `Task.pack` gave a target, and zero where the row is NaN."""
    return tf.cast(~tf.math.is_nan(packed[:, 0]), tf.float32)
