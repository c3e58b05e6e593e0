"""Keras's `compile`, `fit`, `evaluate` and `predict`, for datasets of GraphTensors."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, Literal
from weakref import WeakKeyDictionary

import keras
import tensorflow as tf

from tf_coalign.errors import InputError, check_positive
from tf_coalign.graph.batches.packing import with_class_weights
from tf_coalign.graph.spec import GraphSpec
from tf_coalign.models.step_runner import (
    Resident,
    compiled,
    is_distributed,
    replicated,
    sharded,
    step_runner,
    ticks,
)
from tf_coalign.models.user_losses import ForSparseTargets, wants_class_numbers
from tf_coalign.tasks.head import Head

STEPS_PER_EXECUTION = 10


class GraphTrainer(keras.Model):
    """The part of `GraphModel` that talks to Keras.

    Attributes:
        resident: The whole graph that the steps read at the moment, in place of a dataset's batches.
    """

    spec: GraphSpec
    head: Head
    train_function: Any
    test_function: Any
    predict_function: Any

    learning_rate: ClassVar[float] = 0.01
    resident: Resident | None = None
    user_loss: Any = None

    def default_optimizer(self, **options: Any) -> keras.Optimizer:
        return keras.optimizers.Adam(**{"learning_rate": self.learning_rate, **options})

    def precompute(self, graph: Any, *, training: bool) -> Any:
        """What the steps read of a whole GraphTensor. `fit` calls it once for each dataset."""
        return graph

    def precompute_for(self, dataset: tf.data.Dataset) -> None:
        """Does now what the first `fit` on this dataset would do before its first step."""
        if self._is_whole(dataset):
            self._resident(dataset, training=True)

    def compile(
        self,
        optimizer: Any = None,
        *,
        loss: Any = None,
        metrics: Sequence[Any] | None = None,
        jit_compile: bool | Literal["auto"] | None = None,
        steps_per_execution: int = STEPS_PER_EXECUTION,
        run_eagerly: bool = False,
    ) -> None:
        """Every argument has a working default.

        Args:
            loss: A Keras loss, in place of the task's. A model's other losses stay.
            metrics: Reported besides the task's own. Both get multi-hot labels and probabilities, or values
                in the user's units. One whose name starts with "sparse" gets class numbers.
            jit_compile: XLA is on, also on a CPU, except under `run_eagerly` or a distribution strategy.
            steps_per_execution: Also the number of updates in an epoch over a whole graph.
        """
        check_positive(steps_per_execution=steps_per_execution)
        if keras.backend.backend() != "tensorflow":
            raise InputError("These models need Keras's TensorFlow backend. Set KERAS_BACKEND=tensorflow.")
        if jit_compile in (None, "auto"):
            jit_compile = not run_eagerly and not is_distributed(self)
        own = self.head.metrics()
        extra = [metric for metric in metrics or () if metric not in ("acc", *(m.name for m in own))]
        super().compile(
            optimizer=optimizer or self.default_optimizer(),
            weighted_metrics=[*own, *(ForSparseTargets(m) if wants_class_numbers(m) else m for m in extra)],
            jit_compile=jit_compile,
            steps_per_execution=steps_per_execution,
            run_eagerly=run_eagerly,
            auto_scale_loss=False,
        )
        self.user_loss = loss and keras.losses.get(loss)
        self._user_metrics: Callable[[], list[Any]] = lambda: extra  # Keras would track a list
        self._residents: Any = WeakKeyDictionary()
        if not self.optimizer.built:
            self.optimizer.build(self.optimized_weights)
        rows = keras.KerasTensor((None, self.spec.task.width))
        self._compile_metrics.build(rows, rows)  # now, while a strategy's scope is open

    def fit(
        self, x: Any = None, *args: Any, class_weight: Mapping[Any, float] | None = None, **kwargs: Any
    ) -> keras.callbacks.History:
        """Keras's `fit`. An epoch over a whole graph makes `steps_per_execution` updates.

        Args:
            class_weight: By class number or name. It replaces the weights that rare classes get by default.
        """
        self._assert_compile_called("fit")
        x = _checked(x, "fit")
        if class_weight is not None:
            x = with_class_weights(x, self.spec.task.class_weights(class_weight))
        if self._is_whole(x):
            x, steps = ticks(self._resident(x, training=True)), self.steps_per_execution
            kwargs["steps_per_epoch"] = kwargs.get("steps_per_epoch") or steps
        elif isinstance(x, tf.data.Dataset) and (x.cardinality() == 1 or is_distributed(self)):
            steps = max(
                -(-int(x.cardinality()) // self.distribute_strategy.num_replicas_in_sync),
                self.steps_per_execution,
            )
            x, kwargs["steps_per_epoch"] = sharded(self, x.repeat()), kwargs.get("steps_per_epoch") or steps
        if (given := kwargs.get("validation_data")) is not None:
            kwargs["validation_data"] = self._for_scoring(_checked(given, "validation_data"))
        with self._reading(x):
            return super().fit(x, *args, **{"shuffle": False, **kwargs})

    def evaluate(self, x: Any = None, *args: Any, **kwargs: Any) -> Any:
        """Keras's `evaluate`. Its loss is the task's alone."""
        self._assert_compile_called("evaluate")
        x = self._for_scoring(_checked(x, "evaluate"))
        with self._reading(x):
            return super().evaluate(x, *args, **kwargs)

    def predict(
        self, x: Any, batch_size: int | None = None, verbose: Any = 0, *args: Any, **kwargs: Any
    ) -> Any:
        """Keras's `predict`, quietly. Rows follow `graph.ids(split)`, and columns `graph.spec.classes`."""
        return super().predict(replicated(self, _checked(x, "predict")), batch_size, verbose, *args, **kwargs)

    @property
    def optimized_weights(self) -> list[keras.Variable]:
        """The weights that `optimizer` updates."""
        return self.trainable_weights

    @property
    def optimizers(self) -> list[keras.Optimizer]:
        return [self.optimizer]

    def train_on_whole(self, data: Any) -> None:
        """`steps_per_execution` updates on one graph."""
        raise NotImplementedError

    def test_results(self) -> dict[str, tf.Tensor]:
        raise NotImplementedError

    def make_train_function(self, force: bool = False) -> None:
        if force or self.train_function is None:
            self.train_function = step_runner(
                self, self.train_step, self.train_on_whole, self.get_metrics_result
            )

    def make_test_function(self, force: bool = False) -> None:
        if force or self.test_function is None:
            self.test_function = step_runner(self, self.test_step, self.test_step, self.test_results)

    def make_predict_function(self, force: bool = False) -> None:
        if force or self.predict_function is None:
            step = compiled(self, lambda data: self(keras.utils.unpack_x_y_sample_weight(data)[0]))
            local = self.distribute_strategy.experimental_local_results
            self.predict_function = lambda batches: tf.concat([step(local(data)[0]) for data in batches], 0)

    def get_compile_config(self) -> dict[str, Any] | None:
        if not self.compiled:
            return None
        options = {"optimizer": self.optimizer, "loss": self.user_loss, "metrics": self._user_metrics()}
        options |= {"jit_compile": self.jit_compile, "steps_per_execution": self.steps_per_execution}
        return keras.saving.serialize_keras_object(options)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(**keras.saving.deserialize_keras_object(config))

    def _maybe_symbolic_build(self, **_: Any) -> None:
        """Under a strategy, Keras would build by averaging a batch. Our weights exist from the start."""

    def _is_whole(self, dataset: Any) -> bool:
        return hasattr(dataset, "whole_graph") and not is_distributed(self)

    def _resident(self, dataset: Any, *, training: bool) -> Resident:
        made = self._residents.setdefault(dataset, {}) if training else {}
        if training not in made:
            made[training] = Resident(self.precompute(dataset.whole_graph, training=training))
        return made[training]

    def _for_scoring(self, dataset: Any) -> Any:
        if self._is_whole(dataset):
            return ticks(self._resident(dataset, training=False), 1)
        return replicated(self, dataset)

    @contextmanager
    def _reading(self, dataset: Any) -> Iterator[None]:
        before, self.resident = self.resident, getattr(dataset, "resident", None)
        try:
            yield
        finally:
            self.resident = before


def _checked(dataset: Any, taker: str) -> Any:
    if not isinstance(dataset, tf.data.Dataset | tf.distribute.DistributedDataset):
        raise InputError(f"`{taker}` takes a `graph.dataset(split)`. Received: {type(dataset).__name__}")
    return dataset
