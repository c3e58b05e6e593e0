"""The two Keras callbacks that make a `fit` part of a trial. A user's callbacks run between them."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from tf_coalign.training.trials import Trial
from tf_coalign.training.validation import ValidationSet


class TrialValidation(keras.callbacks.Callback):
    """Adds the search's validation scores to an epoch's logs.

    If the optimizer keeps a running mean of the weights, the model holds that mean until `restore`.

    Args:
        keras_metrics: Whether to add the compiled loss and metrics too, as `validation_data` would.
    """

    def __init__(
        self, validation: ValidationSet, scorer: Callable[[], NDArray[Any]], *, keras_metrics: bool
    ) -> None:
        super().__init__()
        self.validation, self.scorer, self.keras_metrics = validation, scorer, keras_metrics

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        model, weights = self.model, self.model.optimized_weights
        self._raw = [(weight, tf.convert_to_tensor(weight)) for weight in weights if model.optimizer.use_ema]
        model.optimizer.finalize_variable_values(weights)
        outputs = self.scorer()
        self.outputs = outputs[: len(self.validation.nodes)]
        if not np.isfinite(logs["loss"]) or not np.isfinite(outputs).all():
            logs["diverged"] = 1.0
            return
        logs |= self.validation.measure(outputs)
        if self.keras_metrics:
            found = model.score_logits(self.validation.seeds, self.outputs)
            logs |= {f"val_{name}": float(value) for name, value in found.items()}

    def restore(self) -> None:
        for weight, value in self._raw:
            weight.assign(value)


class TrialRecorder(keras.callbacks.Callback):
    """Keeps each epoch, the best weights and the latest state in the trial, and ends `fit` when it stops."""

    def __init__(
        self, trial: Trial, validation: TrialValidation, variables: Sequence[keras.Variable]
    ) -> None:
        super().__init__()
        self.trial, self.validation, self.variables, self.updates = trial, validation, variables, trial.done

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.updates += self.model.steps_per_execution
        self.model.stop_training |= self.updates >= self.trial.candidate.updates

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        trial, model = self.trial, self.model
        if logs.get("val_score", -np.inf) > trial.score:
            trial.best = [tf.convert_to_tensor(weight) for weight in model.weights]
            trial.best_outputs = self.validation.outputs
        self.validation.restore()
        trial.state = [tf.convert_to_tensor(variable) for variable in self.variables]
        scalars = {name: float(value) for name, value in logs.items() if np.ndim(value) == 0}
        stopped = {"stopped": 1.0} if model.stop_training and self.updates < trial.candidate.updates else {}
        trial.record({"updates": self.updates, **scalars, **stopped})
        model.stop_training = trial.status != "running"
