"""Training on several replicas: the strategy, the one worker that writes, and workers that differ or die."""

import json
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import tensorflow as tf

from tf_coalign.errors import InputError, TrainingError

LOST_WORKER = (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError)


def default_strategy() -> tf.distribute.Strategy:
    """The workers of `TF_CONFIG`, else the GPUs that `select_gpus` left. Call it before any TensorFlow op."""
    if config := os.environ.get("TF_CONFIG"):
        try:
            return tf.distribute.MultiWorkerMirroredStrategy()
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"TF_CONFIG does not describe a cluster ({error}). It is: {config}") from error
    if len(tf.config.get_visible_devices("GPU")) > 1:
        return tf.distribute.MirroredStrategy()
    return tf.distribute.get_strategy()


def is_chief(strategy: tf.distribute.Strategy) -> bool:
    """Whether this process writes the run."""
    return _alone(strategy) or bool(strategy.extended.should_checkpoint)


def require_agreement(strategy: tf.distribute.Strategy, state: Callable[[], Any]) -> None:
    """Refuses workers that start from different states, since they would wait for each other for ever."""
    if _alone(strategy):
        return
    checksum = tf.constant([zlib.crc32(json.dumps(state()).encode())], tf.int64)
    found = strategy.gather(strategy.run(tf.function(lambda: tf.identity(checksum))), axis=0)
    if len(set(found.numpy())) > 1:
        raise TrainingError(
            "The workers have different data, options or checkpoints. Give each the same command and files, "
            "and, to resume, a run folder that all of them can read."
        )


@contextmanager
def explaining_lost_workers(strategy: tf.distribute.Strategy) -> Iterator[None]:
    try:
        yield
    except LOST_WORKER as error:
        if _alone(strategy):
            raise
        raise TrainingError("Lost a worker. To go on, start all workers again with --resume.") from error


def _alone(strategy: tf.distribute.Strategy) -> bool:
    return not isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy)
