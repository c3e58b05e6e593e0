"""`GraphModel`: a backbone that gives node states, joined to the head of the graph's task."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, ClassVar, Self

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from tf_coalign.errors import InputError
from tf_coalign.graph.spec import GraphSpec
from tf_coalign.graph.view import GraphView, view_of
from tf_coalign.graph.view.embedding_cache import EmbeddingCache
from tf_coalign.graph.view.view import Seeds
from tf_coalign.layers.base import OverGraph
from tf_coalign.models.keras_api import GraphTrainer
from tf_coalign.models.losses import half_squared_kernels
from tf_coalign.models.step_runner import Resident, over_resident
from tf_coalign.models.user_losses import user_node_losses
from tf_coalign.ops.random_masks import RandomMasks
from tf_coalign.tasks.head import has_target

EAGER_UP_TO = 2e7  # values in a GraphTensor; one pass over a smaller one ends before XLA has compiled it

type Terms = dict[str, tuple[Any, tf.Tensor]]  # each loss by name: its weight in the objective, and its value


@dataclass
class Outputs:
    """A forward pass, for every node.

    Attributes:
        logits: `[nodes, task.width]`, for the task's head. For regression, the scaled target.
        content_logits: Those of the content branch, if one ran.
        trust: The factor on each edge of `graph.adjacency`, if the model weighs edges so.
        scored: `[nodes]`, zero where the task's loss must not count, as when the label was an input.
        terms: Losses besides the task's.
    """

    logits: tf.Tensor
    embedding: tf.Tensor
    content_logits: tf.Tensor | None = None
    trust: tf.Tensor | None = None
    scored: tf.Tensor | None = None
    terms: Terms = field(default_factory=dict)


def default_weight_decay(spec: GraphSpec) -> float:
    """The papers' 5e-4, which suits a few hundred labels. A prior weighs less as the labels grow."""
    return 5e-4 * min(1.0, 200 / max(spec.train_count, 1))


class GraphModel(OverGraph, GraphTrainer):
    """A Keras model that predicts the nodes' targets, for any task.

    Called on a GraphTensor, it gives the probabilities or the values of the nodes that it reads out. A
    subclass writes `node_states`, and a linear layer maps those to the task's outputs. For losses of its own,
    or to make the outputs itself, it overrides `forward` instead.

    Args:
        spec: `graph.spec`.
        weight_decay: The loss gains half of this times the squared kernels. See `default_weight_decay`.

    Example:
        >>> class Sage(coalign.GraphModel):
        ...     def __init__(self, spec, units=16, **kwargs):
        ...         super().__init__(spec, **kwargs)
        ...         self.project = coalign.layers.TypeProjection(spec, units=units)
        ...
        ...     def node_states(self, graph, training):
        ...         own = tf.nn.relu(self.project(graph))
        ...         return tf.concat([own, graph.neighbour_mean(own)], axis=1)
        >>> Sage(graph.spec)(graph.tensor("val")).shape == (len(graph.ids("val")), len(graph.spec.classes))
        True
    """

    updates: ClassVar[int] = 200  # the most that `coalign.train` makes
    patience: ClassVar[int] = 100  # the updates without progress after which it stops
    average_weights: ClassVar[bool] = False  # whether `coalign.train` judges and keeps their running mean
    reads_content: bool = False  # whether it needs the content neighbours of `graph.dataset(content=True)`
    state_width: ClassVar[int] = 32  # about how many numbers a layer holds for a node, for planning memory
    whole_graph_up_to: ClassVar[float] = 2e7  # stored values, above which it trains on sampled batches
    updates_per_epoch: ClassVar[int] = 10  # on a whole graph, between two validations of `coalign.train`
    needs_deep_sampling: ClassVar[bool] = False  # whether few labels call for more than two hops
    loss_names: ClassVar[tuple[str, ...]] = ()  # those of `Outputs.terms` that get a curve

    def __init__(self, spec: Any, *, weight_decay: float | None = None, **kwargs: Any) -> None:
        super().__init__(spec, **kwargs)
        if not self.spec.task.width:
            raise InputError("A model needs `graph.spec`, which knows the target. See `coalign.read_graph`.")
        self.weight_decay = default_weight_decay(self.spec) if weight_decay is None else weight_decay
        self.head = self.spec.task.head()
        self.calibration = self.head.calibration
        if type(self).forward is GraphModel.forward:
            self.output_layer = keras.layers.Dense(self.spec.task.width, name="output_layer")
        names = ["loss", *(f"{name}_loss" for name in (self.spec.task.loss_name, *self.loss_names))]
        self._trackers = {name: keras.metrics.Mean(name=name) for name in names}
        compile_with_xla = partial(tf.function, jit_compile=True, autograph=False)
        self._compiled_inference = cache(
            lambda states: over_resident(partial(self._inference, states=states), compile_with_xla)
        )

    def node_states(self, graph: GraphView, training: bool) -> tf.Tensor:
        """The backbone: `[nodes, width]` states, which are also the nodes' embeddings."""
        raise NotImplementedError(f"{type(self).__name__} must define `node_states(self, graph, training)`.")

    def forward(self, graph: GraphView, masks: RandomMasks) -> Outputs:
        """One pass over all nodes. It is a training pass if `masks.training`."""
        states = self.node_states(graph, masks.training)
        return Outputs(self.output_layer(states), states)

    def prepare(self, graph: GraphView) -> GraphView:
        """The graph, with `prepared` set to whatever the next few updates on it can share."""
        return graph

    def specialised(self, options: Mapping[str, Any]) -> Self:
        """For a model that can `select` among settings: a copy fixed to `options`, with these weights."""
        return self

    @property
    def reads_unlabelled(self) -> bool:
        """Whether a sampled batch should also have seeds without a label."""
        return False

    @property
    def serves_content(self) -> bool:
        """Whether a prediction needs content neighbours, so that an export needs their index."""
        return self.reads_content

    def call(self, graph: GraphView, training: bool = False, masks: RandomMasks | None = None) -> Any:
        """The predictions for the nodes that are read out. Given an update's `masks`, all of `forward`."""
        if masks is not None:
            return self.forward(graph, masks)
        key = [tf.random.uniform([], maxval=2**31 - 1, dtype=tf.int64)] if training else []
        return self.calibration(tf.gather(self.forward(graph, RandomMasks(*key)).logits, graph.seeds.node))

    def infer(self, graph: Any, *, states: bool = False) -> dict[str, Any]:
        """Exact outputs for every node of `graph.whole`, as arrays: `logits` (uncalibrated) and `embedding`.

        It runs layer by layer, with edges in blocks, and never samples. With `states` it adds `states`, the
        tables of the embedding cache.
        """
        if isinstance(graph, GraphView) or self._infers_eagerly(graph):
            return tf.nest.map_structure(np.asarray, self._inference(graph, states))
        return tf.nest.map_structure(np.asarray, self._compiled_inference(states)(Resident(graph)))

    def scorer(self, graph: Any, nodes: NDArray[Any]) -> Callable[[], NDArray[np.float32]]:
        """A function that gives the current logits of these nodes of `graph.whole`, as after each epoch."""
        if isinstance(graph, GraphView):
            return lambda: self.infer(graph)["logits"][nodes]
        resident = Resident(graph)
        return lambda: np.asarray(self._compiled_inference(False)(resident)["logits"])[nodes]

    def train_on_whole(self, data: Any) -> None:
        graph = self.prepare(self.view(data))

        def update(done: tf.Tensor) -> list[tf.Tensor]:
            self.train_step(graph)
            return [done + 1]

        tf.while_loop(lambda done: done < self.steps_per_execution, update, [0], parallel_iterations=1)

    def train_step(self, data: Any) -> dict[str, tf.Tensor]:
        graph = self.view(data)
        with tf.GradientTape() as tape:
            # Through `__call__`, so that Keras tells the sublayers that they train, and resets their losses.
            outputs = self(graph, training=True, masks=self.step_masks())
            terms = self.loss_terms(graph, outputs)
            loss = self.objective(terms)
        self.apply_gradients(self.optimizer, tape, loss, self.optimized_weights)
        predicted = self.head.activate(tf.gather(outputs.logits, graph.seeds.node))
        return self.update_metrics(graph.seeds, predicted, loss, terms)

    def test_step(self, data: Any) -> dict[str, tf.Tensor]:
        graph = self.view(data)
        return self._score(graph.seeds, self.forward(graph, RandomMasks()).logits)

    def score_logits(self, seeds: Seeds, logits: Any) -> dict[str, tf.Tensor]:
        """What `evaluate` would return if the nodes had these logits."""
        self.reset_metrics()
        self.distribute_strategy.run(self._score, (seeds, tf.constant(logits)))
        return self.test_results()

    def _score(self, seeds: Seeds, logits: tf.Tensor) -> dict[str, tf.Tensor]:
        self.update_metrics(
            seeds, self.calibration(tf.gather(logits, seeds.node)), self.task_loss(seeds, logits), {}
        )
        return self.test_results()

    def loss_terms(self, graph: GraphView, outputs: Outputs) -> Terms:
        """The task's loss, and the model's own."""
        loss = self.task_loss(graph.seeds, outputs.logits, outputs.scored)
        return {self.spec.task.loss_name: (1.0, loss), **outputs.terms}

    def task_loss(self, seeds: Seeds, logits: tf.Tensor, scored: tf.Tensor | None = None) -> tf.Tensor:
        """The weighted mean loss of the seeds that have a target."""
        logits, counted = tf.gather(logits, seeds.node), has_target(seeds.target)
        counted *= 1.0 if scored is None else tf.gather(scored, seeds.node)
        if self.user_loss is None:
            losses = self.head.loss(seeds.target, logits)
        else:
            losses = user_node_losses(self.user_loss, self.head, seeds.target, logits)
        return tf.math.divide_no_nan(tf.reduce_sum(losses * seeds.weight * counted), tf.reduce_sum(counted))

    def penalty(self) -> tf.Tensor:
        """Weight decay, and Keras's `losses`: the regularizers of stock layers, and `add_loss`."""
        decay = self.weight_decay and self.weight_decay * half_squared_kernels(self.optimized_weights)
        return sum(self.losses) + decay

    def objective(self, terms: Terms) -> tf.Tensor:
        """What an update minimises: the weighted sum of the terms, plus `penalty`."""
        return tf.add_n([weight * value for weight, value in terms.values()]) + self.penalty()

    def view(self, data: Any) -> GraphView:
        """The `GraphView` of a batch that has targets."""
        graph = view_of(keras.utils.unpack_x_y_sample_weight(data)[0], self.spec)
        if not graph.has_targets:
            raise InputError(
                "A plain GraphTensor has no targets to train on. Pass it to `coalign.read_graph`, and use "
                "that graph's `dataset`."
            )
        return graph

    def step_masks(self) -> RandomMasks:
        """The dropout masks of the current update, which depend on the seed, the step and the replica."""
        step = self.optimizer.iterations
        replica = tf.distribute.get_replica_context().replica_id_in_sync_group
        return RandomMasks(self.seed, step, replica, step=step)

    def apply_gradients(
        self, optimizer: Any, tape: tf.GradientTape, loss: tf.Tensor, weights: list[Any]
    ) -> None:
        """Applies one gradient update. Replicas' gradients are summed, so each is scaled by their number."""
        if weights:
            share = tf.constant(1 / tf.distribute.get_strategy().num_replicas_in_sync)
            gradients = tape.gradient(loss, [w.value for w in weights], share, tf.UnconnectedGradients.ZERO)
            optimizer.apply([tf.convert_to_tensor(gradient) for gradient in gradients], weights)

    def update_metrics(
        self, seeds: Seeds, predicted: tf.Tensor, loss: tf.Tensor, terms: Terms
    ) -> dict[str, Any]:
        """Updates the curves and the metrics, and returns them."""
        self._trackers["loss"].update_state(loss)
        for name, (_, value) in terms.items():
            if f"{name}_loss" in self._trackers:
                self._trackers[f"{name}_loss"].update_state(value)
        return self.compute_metrics(
            None, self.head.targets(seeds.target), predicted, has_target(seeds.target)
        )

    def test_results(self) -> dict[str, tf.Tensor]:
        return {"loss": self._trackers["loss"].result(), **self._compile_metrics.result()}

    @property
    def metrics(self) -> list[keras.Metric]:
        return [*self._trackers.values(), *([self._compile_metrics] if self.compiled else [])]

    def _infers_eagerly(self, graph: Any) -> bool:
        parts = tf.nest.flatten(graph, expand_composites=True)
        return sum(part.shape.num_elements() for part in parts) <= EAGER_UP_TO

    def _inference(self, graph: Any, states: bool) -> dict[str, Any]:
        view = replace(view_of(graph, self.spec), cache=EmbeddingCache("write" if states else "off"))
        outputs = self.forward(view, RandomMasks())
        extras = {"states": view.cache.tables} if states else {}
        return {"logits": outputs.logits, "embedding": outputs.embedding, **extras}
