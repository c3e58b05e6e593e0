"""The devices that a run uses: which ones, their names, their free memory, and what to say when it ends."""

import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import pynvml
import tensorflow as tf

from tf_coalign.errors import TrainingError
from tf_coalign.resources import available_memory, core_count

ON_THE_CPU = "set CUDA_VISIBLE_DEVICES=-1 to train on the CPU"


def select_gpus(*, all_gpus: bool) -> str | None:
    """Hides all GPUs but the first, unless all are wanted. Call it before any TensorFlow operation.

    Returns:
        A line on the machine's cards that will not be used, if there are any.
    """
    gpus = tf.config.list_physical_devices("GPU")
    if not gpus:
        return _unusable_card()
    if all_gpus or len(gpus) == 1:
        return None
    tf.config.set_visible_devices(gpus[:1], "GPU")
    return f"Using the first of {len(gpus)} GPUs. Pass --all-gpus to train on sampled batches on all of them."


def on_device_of(strategy: tf.distribute.Strategy) -> AbstractContextManager[Any]:
    """A strategy of one device only names that device: training on it is compiled and searched as usual."""
    if strategy.num_replicas_in_sync > 1 or strategy is tf.distribute.get_strategy():
        return nullcontext()
    scope: AbstractContextManager[Any] = tf.device(strategy.extended.worker_devices[0])
    return scope


def describe_devices(strategy: tf.distribute.Strategy) -> str:
    """Such as "CPU (8 cores)", "GPU (NVIDIA L4)" or "4 replicas on GPU (NVIDIA L4)"."""
    if (replicas := strategy.num_replicas_in_sync) == 1:
        with on_device_of(strategy):
            return _name(current_device())
    names = dict.fromkeys(_name(tf.DeviceSpec.from_string(name)) for name in strategy.extended.worker_devices)
    return f"{replicas} replicas on {' and '.join(names)}"


def current_device() -> tf.DeviceSpec:
    """Where an operation runs now: on the first GPU if there is one, unless a `tf.device` scope is open."""
    return tf.DeviceSpec.from_string(tf.negative(0.0).device)


def on_gpu() -> bool:
    return bool(current_device().device_type == "GPU")


def free_memory() -> int:
    """The bytes that tensors can still take on the current device: the card's, or without one the host's."""
    device = current_device()
    if device.device_type != "GPU":
        return available_memory()
    name = f"GPU:{device.device_index}"
    return _memory_limit(name) - int(tf.config.experimental.get_memory_info(name)["current"])


@contextmanager
def explaining_out_of_memory(*, sampled: bool) -> Iterator[None]:
    """Turns TensorFlow's pages on a failed allocation into one message with the way out."""
    try:
        yield
    except (tf.errors.ResourceExhaustedError, tf.errors.InternalError) as error:
        # A copy to a full card fails as an internal error.
        if (
            isinstance(error, tf.errors.InternalError)
            and "Dst tensor is not initialized" not in error.message
        ):
            raise
        way = "Pass a smaller --batch-size or --fanout" if sampled else "Pass --batch-size 512"
        where, other = ("The GPU", ON_THE_CPU) if on_gpu() else ("Training", "use a machine with more")
        raise TrainingError(
            f"{where} ran out of memory. {way}, or {other}. Add --overwrite to use the same run folder."
        ) from error


def _name(device: tf.DeviceSpec) -> str:
    if device.device_type == "CPU":
        return f"CPU ({core_count()} core{'s' * (core_count() > 1)})"
    if device.device_type != "GPU":
        return str(device.device_type)
    cards = [  # one for each logical device, since a card can be split into several
        card
        for card in tf.config.get_visible_devices("GPU")
        for _ in tf.config.get_logical_device_configuration(card) or [None]
    ]
    details = tf.config.experimental.get_device_details(cards[device.device_index])
    return f"GPU ({details['device_name']})" if "device_name" in details else "GPU"


def _memory_limit(name: str) -> int:
    """The most that TensorFlow's allocator will take on a device, which only a session tells."""
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        return next(int(d.memory_limit_bytes) for d in session.list_devices() if d.name.endswith(f":{name}"))


def _unusable_card() -> str | None:
    """What to install, if NVIDIA's driver has a card that TensorFlow lacks and the user did not hide."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return None
    try:
        pynvml.nvmlInit()
        try:
            card = pynvml.nvmlDeviceGetName(pynvml.nvmlDeviceGetHandleByIndex(0))
        finally:
            pynvml.nvmlShutdown()
    except pynvml.NVMLError:  # no driver, or no card
        return None
    if sys.platform == "win32":
        return f"TensorFlow cannot use the {card} on Windows. Install tf-coalign[gpu] inside WSL 2."
    return (
        f"TensorFlow cannot use the {card}. Install its CUDA libraries: "
        f'pip install "tensorflow[and-cuda]=={tf.__version__}"'
    )
