"""Checks that need a process of their own: two virtual devices, or one of two workers.

Arguments: the node and edge files, a folder to write to and, for a worker, a command to be killed in.
"""

import os
import signal
import sys
from pathlib import Path
from unittest.mock import patch

import tf_coalign as coalign  # first, so that TensorFlow starts as it does for the command

# isort: split
import keras
import numpy as np
import pytest
import tensorflow as tf

from tf_coalign import cli
from tf_coalign.models.base import GraphModel
from tf_coalign.models.step_runner import Resident
from tf_coalign.ops.random_masks import RandomMasks
from tf_coalign.registry import model_class
from tf_coalign.training import distribution, monitoring, training
from tf_coalign.training.settings import Settings
from tf_coalign.training.trials import Trial

RECIPE = coalign.Recipe("all", first_hops=(1,), second_hops=(0, 1), gamma=0.2, agreement=1, tau=1)
OPTIONS = {"cogl": {"pairs": "nearest"}, "hane": {"hidden": 8}, "coalign": {"recipe": RECIPE}}
SAMPLED = {"batch_size": 36, "fanout": (3, 3)}


def plain_descent(make, **options):
    model = make()
    second = [keras.optimizers.SGD(1.0)] if hasattr(model, "discriminator") else []
    model.compile(keras.optimizers.SGD(1.0), *second, steps_per_execution=1, **options)
    return model


def flat(model):
    return np.concatenate([weight.numpy().ravel() for weight in model.trainable_weights])


def check_second_device(graph):
    """Compiled steps read the weights and the graph on that device, and nothing may move by itself."""
    tf.config.set_soft_device_placement(False)
    second, place, devices = tf.distribute.OneDeviceStrategy("CPU:1"), Resident.__init__, set()

    def watched(resident, data):
        place(resident, data)
        devices.update(tensor.device for tensor in resident.tensors)

    switching = {"options": {"recipe": ["plain", "content-only"]}}
    with patch.object(Resident, "__init__", watched):
        for name, options in [("coalign", switching), ("aggregates", {}), ("content", SAMPLED)]:
            run = training.train(
                graph, Settings(name, updates=20, learning_rate=0.03, **options), strategy=second
            )
            devices.update(weight.value.device for weight in run.model.weights)
            assert run.metrics["val"]["accuracy"] > 0.5, run.metrics
    assert [device[-5:] for device in devices] == ["CPU:1"], devices
    tf.config.set_soft_device_placement(True)


def check_one_step(strategy, graph):
    """With the same batch and dropout on both replicas, a step is the single device's."""
    for name, options in OPTIONS.items():

        def make(name=name, options=options):
            return model_class(name)(graph.spec, seed=0, **options)

        alone = plain_descent(make, run_eagerly=True)
        with strategy.scope():
            together = plain_descent(make, run_eagerly=True)
        start = flat(alone)
        with patch.object(GraphModel, "step_masks", lambda self: RandomMasks(0)):
            logs = [m.train_on_batch(graph.tensor("train"), return_dict=True) for m in (alone, together)]
        assert np.abs(flat(alone) - start).max() > 1e-3
        np.testing.assert_allclose(flat(together), flat(alone), atol=1e-6)
        np.testing.assert_allclose(*([*found.values()] for found in logs), rtol=1e-5)


def check_sharding(strategy, graph):
    """The first step of `fit` and of `train` is the mean of single steps on the first two batches."""

    def make():
        return coalign.GCN(graph.spec, seed=0, dropout=0.0)

    singles = [plain_descent(make, run_eagerly=True) for _ in range(2)]
    batches = graph.dataset("train", content=False, **SAMPLED)
    losses = [
        model.train_on_batch(batch, return_dict=True)["loss"]
        for model, batch in zip(singles, batches, strict=False)
    ]
    assert abs(losses[0] - losses[1]) > 1e-4
    with strategy.scope():
        model = plain_descent(make)
    batches, val = graph.dataset("train", content=False, **SAMPLED), graph.dataset("val", content=False)
    history = model.fit(batches, validation_data=val, steps_per_epoch=1, verbose=0).history
    np.testing.assert_allclose(flat(model), np.mean([flat(one) for one in singles], axis=0), atol=1e-6)
    singles[0].set_weights(model.get_weights())
    np.testing.assert_allclose(history["val_loss"], singles[0].evaluate(val, verbose=0)[0], rtol=1e-5)
    np.testing.assert_allclose(model.predict(val, verbose=0), singles[0].predict(val, verbose=0), atol=1e-6)

    run = training.train(
        graph, Settings("gcn", updates=1, options={"dropout": 0.0}, **SAMPLED), strategy=strategy
    )
    np.testing.assert_allclose(run.history["gcn"][0]["loss"], np.mean(losses), rtol=1e-5)


def check_training(strategy, graph, folder):
    """With two optimizers, and the default's search, cut to one recipe."""
    for name, options in [("cogl", OPTIONS["cogl"]), ("coalign", {})]:
        settings = Settings(name, updates=10, learning_rate=0.05, options=options)
        with patch("tf_coalign.training.portfolio.suitable_recipes", lambda *_: (RECIPE,)):
            run = training.train(graph, settings, out=folder / name, strategy=strategy)
        assert run.metrics["val"]["accuracy"] > 0.6, run.metrics
        assert run.metrics["device"].startswith("2 replicas on CPU") and run.metrics["plan"]["batch_size"]
        assert (training.SAMPLED_ONLY in run.metrics["verdict"]) == (name == "coalign")


def lose_a_worker(strategy, graph, folder, command):
    """Trains once to the end, then by the command, during which the second worker is killed."""
    settings = Settings("gcn", updates=40, **SAMPLED)
    training.train(graph, settings, out=folder / "whole", strategy=strategy)
    monitoring.CHECKPOINT_SECONDS, record = 0, Trial.record

    def record_or_die(trial, epoch):
        record(trial, epoch)
        if trial.done == 20 and not distribution.is_chief(strategy):
            os.kill(os.getpid(), signal.SIGKILL)

    Trial.record, distribution.default_strategy, sys.argv[1:] = record_or_die, lambda: strategy, command
    cli.main()


def main(nodes, edges, folder, *command):
    if not command:
        (cpu,) = tf.config.list_physical_devices("CPU")
        tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    strategy = (
        distribution.default_strategy() if command else tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    )
    assert strategy.num_replicas_in_sync == 2
    graph = coalign.read_graph(nodes, edges, label="topic")
    folder = Path(folder, "chief" if distribution.is_chief(strategy) else "other")
    if not command:
        check_second_device(graph)
        check_one_step(strategy, graph)
    check_sharding(strategy, graph)
    if not command:
        check_training(strategy, graph, folder)
    else:
        with pytest.raises(coalign.TrainingError, match="workers have different"):
            training.train(graph, Settings("gcn", int(distribution.is_chief(strategy))), strategy=strategy)
        lose_a_worker(strategy, graph, folder, command)


if __name__ == "__main__":
    main(*sys.argv[1:])
