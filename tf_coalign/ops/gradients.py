"""`tf.custom_gradient` without its leak."""

import weakref
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.python.framework.ops import _gradient_registry


def custom_gradient(function: Callable[..., Any]) -> Callable[..., Any]:
    """As `tf.custom_gradient`, but a traced graph can be freed afterwards.

    TensorFlow registers every traced call's gradient for the life of the process, and that closure holds the
    whole graph. Here the graph holds the closure, and the registry only a weak reference.
    """

    def call(*arguments: Any) -> Any:
        outputs = tf.custom_gradient(function)(*arguments)
        if not tf.executing_eagerly():
            operation, registry = tf.nest.flatten(outputs)[0].op, _gradient_registry._registry
            name = operation.get_attr("_gradient_op_type").decode()
            gradient = registry[name]["type"]
            operation.graph.coalign_gradients = [*getattr(operation.graph, "coalign_gradients", ()), gradient]
            registry[name] = {"type": weakref.proxy(gradient), "location": None}
            weakref.finalize(gradient, registry.pop, name, None)
        return outputs

    return call
