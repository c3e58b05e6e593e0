"""The Keras model that all of ours extend: compiling, the steps of `fit`, and exact inference."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import keras
import numpy as np
import tensorflow as tf

from tf_coalign.errors import InputError
from tf_coalign.graph.spec import GraphSpec
from tf_coalign.graph.view import GraphView, multi_hot
from tf_coalign.layers.base import OverGraph, check_positive
from tf_coalign.layers.calibration import Calibration
from tf_coalign.models.accuracy import Accuracy
from tf_coalign.models.losses import cross_entropy, weighted_mean
from tf_coalign.models.stepping import compiled, copied_out, is_distributed, shared_out, step_runner
from tf_coalign.ops.random_masks import RandomMasks

STEPS_PER_EXECUTION = 10
Terms = dict[str, tuple[Any, tf.Tensor]]  # each loss by name: its weight in the objective, and its value


@dataclass
class Outputs:
    """A forward pass, for every node.

    Attributes:
        content_logits: Those of the content branch, if one ran.
        trust: The factor on each edge of `graph.topology`, if the model weighs edges so.
        terms: Losses that need no labels.
    """

    logits: tf.Tensor
    embedding: tf.Tensor
    content_logits: tf.Tensor | None = None
    trust: tf.Tensor | None = None
    terms: Terms = field(default_factory=dict)


def default_weight_decay(spec: GraphSpec) -> float:
    """The papers' 5e-4, which suits a few hundred labels. A prior weighs less as the labels grow."""
    return 5e-4 * min(1.0, 200 / max(spec.train_count, 1))


def half_squared_kernels(weights: Sequence[keras.Variable]) -> tf.Tensor:
    return tf.add_n([tf.nn.l2_loss(weight) for weight in weights if weight.name.startswith("kernel")])


def _checked(dataset: Any, taker: str) -> Any:
    if not isinstance(dataset, tf.data.Dataset | tf.distribute.DistributedDataset):
        raise InputError(f"`{taker}` takes a `graph.dataset(split)`. Received: {type(dataset).__name__}")
    return dataset


class GraphModel(OverGraph, keras.Model):
    """A node classifier. Called on a GraphTensor, it gives the probabilities of the nodes that it reads out.

    A subclass writes `forward`.

    Args:
        weight_decay: The loss gains half of this times the squared kernels. See `default_weight_decay`.
    """

    train_function: Any
    test_function: Any
    predict_function: Any

    learning_rate: ClassVar[float] = 0.01
    updates: ClassVar[int] = 200  # the most that `coalign.train` makes
    patience: ClassVar[int] = 100  # the updates without progress after which it stops
    reads_content: ClassVar[bool] = False  # whether training needs `graph.dataset(content=True)`
    loss_names: ClassVar[tuple[str, ...]] = ("classification",)

    def __init__(self, spec: GraphSpec, *, weight_decay: float | None = None, **kwargs: Any) -> None:
        super().__init__(spec, **kwargs)
        self.weight_decay = default_weight_decay(self.spec) if weight_decay is None else weight_decay
        self.calibration = Calibration(
            classes=len(self.spec.classes), multi_label=self.spec.multi_label, name="calibration"
        )
        self._trackers = {
            name: keras.metrics.Mean(name=name) for name in ["loss", *map("{}_loss".format, self.loss_names)]
        }
        self._infer = tf.function(self._inference, jit_compile=True, autograph=False)

    def forward(self, graph: GraphView, noise: RandomMasks) -> Outputs:
        """One pass over all nodes. It is a training pass if `noise.active`."""
        raise NotImplementedError

    def call(self, graph: GraphView, training: bool = False) -> tf.Tensor:
        noise = (
            RandomMasks(tf.random.uniform([], maxval=2**31 - 1, dtype=tf.int32))
            if training
            else RandomMasks()
        )
        return self.calibration(tf.gather(self.forward(graph, noise).logits, graph.readout["node"]))

    def infer(self, graph: Any, *, states: bool = False) -> dict[str, Any]:
        """Exact outputs for every node of `graph.whole`, as arrays: `logits` (uncalibrated) and `embedding`.

        It runs layer by layer, with edges in blocks, and never samples. With `states` it adds `states`, all
        that nodes share with their neighbours.
        """
        run = self._inference if isinstance(graph, GraphView) else self._infer
        return tf.nest.map_structure(np.asarray, run(graph, states))

    def compile(
        self,
        optimizer: Any = None,
        *,
        metrics: Sequence[Any] | None = None,
        jit_compile: bool | None = None,
        steps_per_execution: int = STEPS_PER_EXECUTION,
        run_eagerly: bool = False,
    ) -> None:
        """Every argument has a working default. The loss is the model's own.

        Args:
            metrics: Reported besides accuracy. They get multi-hot labels and probabilities.
            jit_compile: XLA is on, also on a CPU, except under `run_eagerly` or a distribution strategy.
            steps_per_execution: Also the number of updates in an epoch over a whole graph.
        """
        check_positive(steps_per_execution=steps_per_execution)
        if keras.backend.backend() != "tensorflow":
            raise InputError("These models need Keras's TensorFlow backend. Set KERAS_BACKEND=tensorflow.")
        if jit_compile is None:
            jit_compile = not run_eagerly and not is_distributed(self)
        accuracy = keras.metrics.BinaryAccuracy if self.spec.multi_label else Accuracy
        extra = [metric for metric in metrics or () if metric not in ("accuracy", "acc")]
        super().compile(
            optimizer=optimizer or keras.optimizers.Adam(self.learning_rate),
            weighted_metrics=[accuracy(name="accuracy"), *extra],
            jit_compile=jit_compile,
            steps_per_execution=steps_per_execution,
            run_eagerly=run_eagerly,
            auto_scale_loss=False,
        )
        if not self.optimizer.built:
            self.optimizer.build(self.classifier_weights)
        rows = keras.KerasTensor((None, len(self.spec.classes)))
        self._compile_metrics.build(rows, rows)  # now, while a strategy's scope is open

    def fit(self, x: Any = None, *args: Any, **kwargs: Any) -> keras.callbacks.History:
        """Keras's `fit`. An epoch over a whole graph makes `steps_per_execution` updates."""
        batches = int(_checked(x, "fit").cardinality())
        if batches == 1 or is_distributed(self):
            steps = max(
                -(-batches // self.distribute_strategy.num_replicas_in_sync), self.steps_per_execution
            )
            x = shared_out(self, x.repeat())
            kwargs["steps_per_epoch"] = kwargs.get("steps_per_epoch") or steps
        if kwargs.get("validation_data") is not None:
            kwargs["validation_data"] = copied_out(
                self, _checked(kwargs["validation_data"], "validation_data")
            )
        return super().fit(x, *args, **{"shuffle": False, **kwargs})

    def evaluate(self, x: Any = None, *args: Any, **kwargs: Any) -> Any:
        """Keras's `evaluate`. Its loss is the classification loss alone."""
        return super().evaluate(copied_out(self, _checked(x, "evaluate")), *args, **kwargs)

    def predict(
        self, x: Any, batch_size: int | None = None, verbose: Any = 0, *args: Any, **kwargs: Any
    ) -> Any:
        """Keras's `predict`, quietly. Rows follow `graph.ids(split)`, and columns `graph.spec.classes`."""
        return super().predict(copied_out(self, _checked(x, "predict")), batch_size, verbose, *args, **kwargs)

    def train_step(self, data: Any) -> dict[str, tf.Tensor]:
        graph = self._view(data)
        with tf.GradientTape() as tape:
            outputs = self.forward(graph, self._noise())
            terms = self.loss_terms(graph, outputs)
            loss = self._total(terms)
        self._descend(self.optimizer, tape, loss, self.classifier_weights)
        return self._report(graph, self.calibration.activate, outputs, terms, loss)

    def test_step(self, data: Any) -> dict[str, tf.Tensor]:
        graph = self._view(data)
        outputs = self.forward(graph, RandomMasks())
        loss = self.classification_loss(graph, outputs.logits)
        self._report(graph, self.calibration, outputs, {}, loss)
        return self._test_results()

    def loss_terms(self, graph: GraphView, outputs: Outputs) -> Terms:
        return {"classification": (1.0, self.classification_loss(graph, outputs.logits)), **outputs.terms}

    def classification_loss(self, graph: GraphView, logits: tf.Tensor) -> tf.Tensor:
        labels = multi_hot(graph.readout["label"], len(self.spec.classes))
        losses = cross_entropy(
            labels, tf.gather(logits, graph.readout["node"]), multi_label=self.spec.multi_label
        )
        return weighted_mean(losses, graph.readout["weight"])

    def penalty(self) -> tf.Tensor:
        return self.weight_decay * half_squared_kernels(self.classifier_weights)

    @property
    def classifier_weights(self) -> list[keras.Variable]:
        """The weights that `optimizer` updates."""
        return self.trainable_weights

    @property
    def optimizers(self) -> list[keras.Optimizer]:
        return [self.optimizer]

    @property
    def metrics(self) -> list[keras.Metric]:
        return [*self._trackers.values(), *([self._compile_metrics] if self.compiled else [])]

    def make_train_function(self, force: bool = False) -> None:
        if force or self.train_function is None:
            self.train_function = step_runner(self, self.train_step, self.get_metrics_result)

    def make_test_function(self, force: bool = False) -> None:
        if force or self.test_function is None:
            self.test_function = step_runner(self, self.test_step, self._test_results)

    def make_predict_function(self, force: bool = False) -> None:
        if force or self.predict_function is None:
            step = compiled(self, lambda data: self(self._view(data)))
            local = self.distribute_strategy.experimental_local_results
            self.predict_function = lambda batches: tf.concat([step(local(data)[0]) for data in batches], 0)

    def get_compile_config(self) -> dict[str, Any] | None:
        if not self.compiled:
            return None
        options = {
            "optimizer": self.optimizer,
            "metrics": self._compile_metrics.metrics[1:],
            "jit_compile": self.jit_compile,
        }
        return keras.saving.serialize_keras_object(
            {**options, "steps_per_execution": self.steps_per_execution}
        )

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(**keras.saving.deserialize_keras_object(config))

    def _maybe_symbolic_build(self, **_: Any) -> None:
        """Under a strategy, Keras would build by averaging a batch. Our weights exist from the start."""

    def _inference(self, graph: Any, states: bool) -> dict[str, Any]:
        view = self._view(graph)
        outputs = self.forward(view, RandomMasks())
        extras = {"states": view.shared} if states else {}
        return {"logits": outputs.logits, "embedding": outputs.embedding, **extras}

    def _view(self, data: Any) -> GraphView:
        return GraphView.of(keras.utils.unpack_x_y_sample_weight(data)[0], self.spec)

    def _noise(self) -> RandomMasks:
        return RandomMasks(
            self.seed, self.optimizer.iterations, tf.distribute.get_replica_context().replica_id_in_sync_group
        )

    def _total(self, terms: Terms) -> tf.Tensor:
        return tf.add_n([weight * value for weight, value in terms.values()]) + self.penalty()

    def _descend(self, optimizer: Any, tape: tf.GradientTape, loss: tf.Tensor, weights: list[Any]) -> None:
        """One update. Replicas' gradients are summed, so each is scaled by their number."""
        if weights:
            share = tf.constant(1 / tf.distribute.get_strategy().num_replicas_in_sync)
            gradients = tape.gradient(loss, [w.value for w in weights], share, tf.UnconnectedGradients.ZERO)
            optimizer.apply([tf.convert_to_tensor(gradient) for gradient in gradients], weights)

    def _report(
        self, graph: GraphView, activate: Any, outputs: Outputs, terms: Terms, loss: tf.Tensor
    ) -> dict[str, Any]:
        self._trackers["loss"].update_state(loss)
        for name, (_, value) in terms.items():
            if f"{name}_loss" in self._trackers:
                self._trackers[f"{name}_loss"].update_state(value)
        labels = multi_hot(graph.readout["label"], len(self.spec.classes))
        probabilities = activate(tf.gather(outputs.logits, graph.readout["node"]))
        return self.compute_metrics(None, labels, probabilities, tf.sign(graph.readout["weight"]))

    def _test_results(self) -> dict[str, tf.Tensor]:
        return {"loss": self._trackers["loss"].result(), **self._compile_metrics.result()}
