"""Trains trials by Keras's `fit`, one stage's model at a time."""

import gc
import math
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import keras
import tensorflow as tf
from numpy.typing import NDArray

from tf_coalign.arrays import is_large
from tf_coalign.graph.batches.packing import with_class_weights
from tf_coalign.graph.graph import Graph
from tf_coalign.graph.release_memory import release_memory
from tf_coalign.graph.view.view import Seeds
from tf_coalign.models.base import GraphModel
from tf_coalign.models.keras_api import STEPS_PER_EXECUTION
from tf_coalign.training.callbacks import TrialRecorder, TrialValidation
from tf_coalign.training.compiler_memory import drop_compiled_programs
from tf_coalign.training.plan import Plan, make_plan, precomputes
from tf_coalign.training.progress import ProgressDisplay
from tf_coalign.training.settings import Settings
from tf_coalign.training.trials import Stage, Trial
from tf_coalign.training.validation import ValidationSet

AVERAGING = 0.9  # the momentum of the running mean of the weights, which is steadier than the weights


def build_model(graph: Graph, model: Any, options: Any, settings: Settings) -> GraphModel:
    """A compiled model. A user's instance is kept, and so is the way in which they compiled it."""
    if isinstance(model, type):
        model = model(graph.spec, **{"seed": settings.seed, **options})
    if not model.compiled:
        optimizer = model.default_optimizer(use_ema=model.average_weights, ema_momentum=AVERAGING)
        model.compile(
            optimizer, steps_per_execution=min(settings.updates or STEPS_PER_EXECUTION, STEPS_PER_EXECUTION)
        )
    for optimizer in model.optimizers if settings.learning_rate else ():
        optimizer.learning_rate = settings.learning_rate
    return model


def finished_model(trial: Trial, graph: Graph, settings: Settings) -> GraphModel:
    """An uncompiled model with the trial's best weights, and only the parts that its candidate uses."""
    stage = trial.stage
    if not isinstance(stage.model, type):
        stage.model.set_weights(trial.best)
        model = type(stage.model).from_config(stage.model.get_config())
    else:
        model = stage.model(graph.spec, **{"seed": settings.seed, **stage.options})
    model.set_weights(trial.best)
    return model.specialised(trial.candidate.options) if isinstance(stage.model, type) else model


class Fitter:
    """Holds the model and the data of the stage that is being searched.

    Attributes:
        plans: Each stage's plan, by the name of its first candidate. Checkpoints keep them, because a
            resumed run may find another amount of free memory and must not plan anew.
        trial: The trial that is being trained.
        callbacks: Called in every `fit`, after the trial has recorded the epoch.
    """

    def __init__(
        self,
        graph: Graph,
        settings: Settings,
        validation: ValidationSet,
        strategy: tf.distribute.Strategy,
        display: ProgressDisplay,
        user_callbacks: Sequence[keras.callbacks.Callback] = (),
    ) -> None:
        self.display = display
        self.graph, self.settings, self.validation, self.strategy = graph, settings, validation, strategy
        self.user_callbacks, self.callbacks = list(user_callbacks), list[keras.callbacks.Callback]()
        self.plans: dict[str, Plan] = {}
        self.trial: Trial | None = None
        self._loaded: _Loaded | None = None

    def plan(self, stage: Stage) -> Plan:
        if (name := stage.candidates[0].name) not in self.plans:
            self.plans[name] = make_plan(
                self.graph, stage.model, self.settings, self.strategy.num_replicas_in_sync
            )
        return self.plans[name]

    def load(self, stage: Stage) -> _Loaded:
        """Makes the stage's model and data, after freeing those of the last stage."""
        if self._loaded is None or self._loaded.stage is not stage:
            self.unload()
            self.display.show(f"Preparing and compiling {stage.candidates[0].name}")
            self._loaded = _Loaded(self, stage)
        return self._loaded

    def unload(self) -> None:
        """Frees the stage's model, its traced functions and its data."""
        if self._loaded is not None:
            self._loaded = None
            for callback in self.callbacks:
                callback.set_model(None)
            gc.collect()
            if self.strategy.num_replicas_in_sync == 1 and not tf.config.functions_run_eagerly():
                drop_compiled_programs()
            release_memory(self.graph.tables)

    def advance(self, trial: Trial, updates: int) -> None:
        """Trains until the trial has made this many updates, rounded up to whole epochs, or has stopped."""
        while trial.replay and trial.status == "running" and trial.done < updates:
            trial.record(trial.replay.pop(0))
        if trial.status != "running" or trial.done >= updates:
            return
        loaded, plan, self.trial = self.load(trial.stage), self.plan(trial.stage), trial
        model = loaded.model
        for variable, value in zip(loaded.variables, trial.state or loaded.start, strict=True):
            variable.assign(value)
        if trial.candidate.variant is not None:
            model.select(trial.candidate.variant)
        watched = bool(self.user_callbacks) or not isinstance(trial.stage.model, type)
        validation = TrialValidation(self.validation, loaded.scorer, keras_metrics=watched)
        left = min(updates, trial.candidate.updates) - trial.done
        model.fit(
            loaded.dataset(trial.done),
            initial_epoch=len(trial.history),
            epochs=len(trial.history) + math.ceil(left / plan.epoch),
            steps_per_epoch=plan.epoch,
            callbacks=[
                validation,
                *self.user_callbacks,
                TrialRecorder(trial, validation, loaded.variables),
                *self.callbacks,
            ],
            verbose=0,
        )
        if trial.status != "running":
            trial.state = []


class _Loaded:
    """One stage's compiled model, its variables as they start, and its data."""

    def __init__(self, fitter: Fitter, stage: Stage) -> None:
        graph, settings, plan = fitter.graph, fitter.settings, fitter.plan(stage)
        self.stage, self.strategy = stage, fitter.strategy
        with self.strategy.scope() if self.strategy.num_replicas_in_sync > 1 else nullcontext():
            self.model = model = build_model(graph, stage.model, stage.options, settings)
        weights = (
            None if settings.class_weight is None else graph.spec.task.class_weights(settings.class_weight)
        )
        self._class_weights, self._loader = weights, None
        if precomputes(model) and any(map(is_large, graph.features.values())):
            self._whole = _with_features_on_disk(graph, model, weights)
            model.precompute_for(self._whole)
        elif plan.batch_size is None:
            self._whole = self._weighted(graph.dataset("train", content=model.reads_content))
            model.precompute_for(self._whole)
        else:
            unlabelled = plan.batch_size * model.reads_unlabelled
            options: dict[str, Any] = {"fanout": plan.fanout, "unlabelled": unlabelled, "seed": settings.seed}
            self._loader = graph.batches(plan.batch_size, content=model.reads_content, **options)
        self.scorer = model.scorer(graph.whole(content=model.serves_content), fitter.validation.scored_nodes)
        metrics = {id(variable) for variable in model.metrics_variables}
        own = [variable for variable in model.variables if id(variable) not in metrics]
        self.variables = [
            *own,
            *(variable for optimizer in model.optimizers for variable in optimizer.variables),
        ]
        self.start = [tf.convert_to_tensor(variable) for variable in self.variables]

    def _weighted(self, dataset: tf.data.Dataset) -> tf.data.Dataset:
        return dataset if self._class_weights is None else with_class_weights(dataset, self._class_weights)

    def dataset(self, done: int) -> Any:
        """The training batches from this update on."""
        replicas, loader = self.strategy.num_replicas_in_sync, self._loader
        if loader is None:
            return self._whole
        if replicas == 1:
            return self._weighted(loader.stream(done, 1))
        return self.strategy.distribute_datasets_from_function(
            lambda worker: self._weighted(
                loader.stream(done * replicas + worker.input_pipeline_id, worker.num_input_pipelines)
            )
        )


def _with_features_on_disk(graph: Graph, model: GraphModel, class_weights: NDArray[Any] | None) -> Any:
    """As `graph.dataset("train")`, for a model that precomputes, without making a tensor of the features."""
    train, dataset = graph.readout("train"), tf.data.Dataset.from_tensors(0)
    weight = train.weight if class_weights is None else class_weights[train.target[:, 0].astype(int)]
    seeds = Seeds(
        tf.constant(train.node, tf.int32), tf.constant(train.target), tf.constant(weight, tf.float32)
    )
    dataset.whole_graph = replace(graph.whole(content=model.reads_content), seeds=seeds)
    return dataset
