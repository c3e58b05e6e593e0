"""HANE's Eq. 1: a projection for each node type."""

from typing import Any

import tensorflow as tf

from tf_coalign.errors import InputError, check_positive
from tf_coalign.graph.view import GraphView
from tf_coalign.layers.base import GraphLayer


def check_states(layer: Any, states: tf.Tensor | None) -> None:
    """A layer reads `states` if it was made with `input_width`, and otherwise the graph's features."""
    if (width := None if states is None else states.shape[-1]) != layer.input_width:
        raise InputError(
            f"{type(layer).__name__} was made with input_width={layer.input_width}, which must be the width "
            f"of `states`, or None to read the graph's features. Received: {width or 'no states'}."
        )


class TypeProjection(GraphLayer):
    """Projects nodes of all types into one space: `[nodes, units]`.

        g_i = f_i W_t,    where `t` is the type of node `i`

    A type without attributes has the one constant feature 1, so it learns a vector that its nodes share.

    Args:
        input_width: The width of the states that will be passed. By default it takes the features.

    Call arguments:
        states: `[nodes, input_width]`, if `input_width` was given.

    Example:
        >>> coalign.layers.TypeProjection(graph_tensor, units=8)(graph_tensor).shape
        TensorShape([4, 8])
    """

    def __init__(self, spec: Any, *, units: int, input_width: int | None = None, **kwargs: Any) -> None:
        super().__init__(spec, **kwargs)
        check_positive(units=units)
        self.units, self.input_width = units, input_width
        self.kernels = [
            self.add_kernel(f"kernel_{i}", input_width or width or 1, units)
            for i, width in enumerate(self.spec.widths.values())
        ]

    def call(self, graph: GraphView, states: tf.Tensor | None = None) -> tf.Tensor:
        check_states(self, states)
        kernels = dict(zip(self.spec.widths, self.kernels, strict=True))
        if states is not None:
            return tf.concat(
                [tf.matmul(part, kernels[name]) for name, part in graph.by_type(states).items()], 0
            )
        parts = [
            features.project(kernels[name].value)
            if self.spec.widths[name]
            else tf.tile(kernels[name], [features.count, 1])
            for name, features in graph.features.items()
        ]
        return tf.concat(parts, 0)
