"""Runs a model's steps over a dataset, in place of Keras's own runners.

Keras relaxes shapes when it meets a second graph, which a GraphTensor does not survive and XLA cannot use.
These compile once for each shape instead.
"""

from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any

import keras
import tensorflow as tf

type Logs = dict[str, tf.Tensor]


class Resident:
    """Tensors, or a GraphTensor, that were copied to the default device once and stay there.

    A `tf.data` element is copied from the host at every step, and so is any int32 tensor. So those are held
    as the bits of uint32, which a compiled function reads back for nothing.
    """

    def __init__(self, data: Any) -> None:
        parts = [tf.convert_to_tensor(part) for part in tf.nest.flatten(data, expand_composites=True)]
        self.spec = tf.nest.map_structure(tf.type_spec_from_value, data)
        self.tensors = [tf.identity(tf.bitcast(x, tf.uint32) if x.dtype == tf.int32 else x) for x in parts]


def over_resident(function: Callable[[Any], Any], wrap: Callable[..., Any]) -> Callable[[Resident], Any]:
    """`function` of what a `Resident` holds. `wrap` compiles it, once for each structure."""
    compiled_for: list[tuple[Any, Any]] = []

    def run(resident: Resident) -> Any:
        spec = resident.spec

        def unpacked(*tensors: tf.Tensor) -> Any:
            parts = [tf.bitcast(x, tf.int32) if x.dtype == tf.uint32 else x for x in tensors]
            return function(tf.nest.pack_sequence_as(spec, parts, expand_composites=True))

        found = next((made for known, made in compiled_for if known is spec or known == spec), None)
        if found is None:
            # As a partial, or TensorFlow would take every model's function for one that keeps retracing.
            compiled_for.append((spec, found := wrap(partial(unpacked))))
        return found(*resident.tensors)

    return run


def ticks(resident: Resident, count: int | None = None) -> tf.data.Dataset:
    """What Keras iterates over while the steps read `resident`."""
    dataset = tf.data.Dataset.from_tensors(0).repeat(count)
    dataset.resident = resident
    return dataset


def compiled(model: keras.Model, function: Callable[..., Any]) -> Callable[..., Any]:
    """The function as the model was told to run its steps."""
    return (
        function
        if model.run_eagerly
        else tf.function(function, jit_compile=model.jit_compile, autograph=False)
    )


def is_distributed(model: keras.Model) -> bool:
    return bool(model.distribute_strategy.num_replicas_in_sync > 1)


def sharded(model: keras.Model, dataset: tf.data.Dataset) -> Any:
    """Each replica gets batches of its own. Keras would cut one batch into rows, and a graph has none."""
    if not is_distributed(model):
        return dataset
    return model.distribute_strategy.distribute_datasets_from_function(
        lambda worker: dataset.shard(worker.num_input_pipelines, worker.input_pipeline_id)
    )


def replicated(model: keras.Model, dataset: Any) -> Any:
    """Each replica gets every batch, so that all of them agree on exact scores."""
    if not is_distributed(model) or isinstance(dataset, tf.distribute.DistributedDataset):
        return dataset
    replicas = model.distribute_strategy.num_replicas_in_sync
    return sharded(model, dataset.flat_map(lambda graph: dataset.from_tensors(graph).repeat(replicas)))


def step_runner(
    model: Any, step: Callable[[Any], Any], whole: Callable[[Any], Any], results: Callable[[], Logs]
) -> Callable[[Any], Logs]:
    """A function that takes up to `steps_per_execution` steps from an iterator, and returns `results`.

    While the model has a resident graph, it calls `whole` on that instead.
    """
    one_step, limit = compiled(model, step), model.steps_per_execution

    def run(data: Any) -> None:
        model.distribute_strategy.run(one_step, args=(data,))

    def several(iterator: Any) -> tuple[tf.Tensor, Logs]:
        def take(done: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            batch = iterator.get_next_as_optional()
            tf.cond(batch.has_value(), lambda: run(batch.get_value()), lambda: None)
            return done + tf.cast(batch.has_value(), tf.int32), batch.has_value()

        done, _ = tf.while_loop(
            lambda done, more: more & (done < limit), take, (0, True), parallel_iterations=1
        )
        return done, results()

    def on_whole(data: Any) -> Logs:
        whole(data)
        return results()

    in_graph = tf.function(several, autograph=False)
    on_resident = over_resident(on_whole, lambda function: compiled(model, function))
    one_by_one = run if model.run_eagerly else tf.function(run, autograph=False)
    looped = not model.run_eagerly and not is_distributed(model)  # replicas cannot synchronise in a loop

    def runner(iterator: Any) -> Logs:
        if model.resident is not None:
            return on_resident(model.resident)
        if looped and isinstance(iterator, tf.data.Iterator):
            done, logs = in_graph(iterator)
        else:
            done = len([one_by_one(data) for data in islice(iterator, limit)])
            logs = results()
        if not done:
            raise StopIteration
        return logs

    return runner
