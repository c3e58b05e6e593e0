"""Trains entrants against the validation nodes, drops the hopeless ones early, and names a winner."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf_coalign.errors import TrainingError
from tf_coalign.graph.allocators import release_memory
from tf_coalign.graph.graph import Graph
from tf_coalign.models.recipe import has_many_labels
from tf_coalign.training.entrants import Entrant
from tf_coalign.training.plan import Plan
from tf_coalign.training.scores import validation_scores

FIRST_ROUND = 100  # updates that every entrant gets
FINALISTS = 3
MARGIN = 0.02  # how far behind the leader's score a finalist's promise may be
MARGIN_NODES = 1000  # with more validation nodes than this, scores are surer and the margin shrinks
LEAST_GAIN = 0.002  # with many labels, a score that creeps up by less has stopped improving
COLLAPSE = 0.97  # this share of nodes in one class is a collapse, unless the labels are as lopsided
VALIDATION_VALUES = 2**20  # the most validation logits that are scored after each epoch


class Race:
    """Iterating over it trains, and yields the running entrant after each epoch, when its state is whole.

    What happens next depends only on the entrants, so a race that is restored from a checkpoint repeats the
    one that was interrupted.
    """

    def __init__(self, graph: Graph, entrants: Sequence[Entrant], plan: Plan, seed: int) -> None:
        self.graph, self.entrants, self.plan = graph, entrants, plan
        content = entrants[0].model.reads_content
        self.whole = graph.whole(content=content)
        nodes, classes = graph.nodes("val"), len(graph.spec.classes)
        self.validation = nodes[:: -(-len(nodes) * classes // VALIDATION_VALUES)]
        self.truth = graph.tables.labels.dense(self.validation)
        self.labelled = graph.nodes()
        self.commonest = graph.tables.labels.matrix[graph.nodes("train")].mean(axis=0).max()
        self.quick = entrants[0].recipe is not None and has_many_labels(graph.spec)  # recipes then peak early
        self.stream: Callable[[int, int], tf.data.Dataset]
        if plan.batch_size is None:
            repeated = graph.dataset("train", content=content).repeat()
            self.stream = lambda start, stride: repeated
        else:
            unlabelled = plan.batch_size * any(e.recipe and e.recipe.agreement for e in entrants)
            options: dict[str, Any] = {"fanout": plan.fanout, "unlabelled": unlabelled, "seed": seed}
            self.stream = graph.batches(plan.batch_size, content=content, **options).stream

    def __iter__(self) -> Iterator[Entrant]:
        if len(self.entrants) > 1 and all(entrant.done <= self._first_round for entrant in self.entrants):
            for entrant in self.entrants:
                yield from self._train(entrant, self._first_round)
            self._cut()
        for entrant in self.entrants:
            yield from self._train(entrant, entrant.updates)

    def leader(self) -> Entrant:
        sound = [entrant for entrant in self.entrants if entrant.best and entrant.status != "diverged"]
        if not sound:
            raise TrainingError(
                "The loss became NaN or infinite, so there is no model to keep. The likely cause is too "
                "large a learning rate or loss weight, or edge weights that span many orders of magnitude."
            )
        return max(sound, key=lambda entrant: entrant.score)

    @property
    def _first_round(self) -> int:
        return -(-FIRST_ROUND // (2 if self.quick else 1) // self.plan.epoch) * self.plan.epoch

    def _cut(self) -> None:
        """Only the leader and the most promising of the others go on."""
        sound = [entrant for entrant in self.entrants if entrant.status != "diverged"]
        leader = max(sound or self.entrants, key=lambda entrant: entrant.score)
        least = leader.score - MARGIN * min(1.0, MARGIN_NODES / len(self.validation)) ** 0.5
        others = sorted((e for e in sound if e is not leader), key=lambda entrant: -entrant.promise)
        for place, entrant in enumerate(others, start=2):
            if entrant.status == "running" and (place > FINALISTS or entrant.promise < least):
                entrant.status, entrant.state, entrant.best = "dropped", [], []

    def _train(self, entrant: Entrant, until: int) -> Iterator[Entrant]:
        if entrant.status != "running" or entrant.done >= until:
            return
        model = entrant.model
        entrant.enter()
        model.make_train_function()
        batches = iter(self._batches(model.distribute_strategy, entrant.done))
        while entrant.status == "running" and entrant.done < until:
            model.reset_metrics()
            executions = -(-min(self.plan.epoch, entrant.updates - entrant.done) // model.steps_per_execution)
            for _ in range(executions):
                logs = model.train_function(batches)
            losses = {name: float(value) for name, value in logs.items()}
            entrant.leave()
            model.optimizer.finalize_variable_values(model.classifier_weights)  # their mean, if one is kept
            self._judge(entrant, losses, executions * model.steps_per_execution)
            entrant.enter(optimizers=False)
            yield entrant

    def _batches(self, strategy: tf.distribute.Strategy, done: int) -> Any:
        replicas = strategy.num_replicas_in_sync
        if replicas == 1:
            return self.stream(done, 1)
        return strategy.distribute_datasets_from_function(
            lambda worker: self.stream(done * replicas + worker.input_pipeline_id, worker.num_input_pipelines)
        )

    def _judge(self, entrant: Entrant, logs: dict[str, float], updates: int) -> None:
        release_memory(self.graph.tables)
        logits = entrant.model.infer(self.whole)["logits"]
        if not np.isfinite(logs["loss"]) or not np.isfinite(logits).all():
            entrant.status = "diverged"
            return
        multi_label = self.graph.spec.multi_label
        scores = validation_scores(self.truth, logits[self.validation], multi_label=multi_label)
        largest = np.bincount(logits[self.labelled].argmax(axis=1)).max() / len(self.labelled)
        collapsed = float(not multi_label and largest > COLLAPSE and self.commonest < 0.8)
        scores["score"] -= collapsed
        if scores["score"] > entrant.score:
            entrant.best = entrant.model.get_weights()
        validation = {f"val_{name}": value for name, value in scores.items()}
        entrant.history.append(
            {"updates": entrant.done + updates, **logs, **validation, "collapsed": collapsed}
        )
        patience = entrant.model.patience // (3 if self.quick else 1)
        if entrant.done >= min(entrant.updates, entrant.came_within(LEAST_GAIN * self.quick) + patience):
            entrant.status = "finished"
