"""HANE's Eq. 1: a projection for each node type."""

from typing import Any

import tensorflow as tf

from tf_coalign.errors import check_positive
from tf_coalign.graph.view import GraphView
from tf_coalign.layers.base import GraphLayer


class TypeProjection(GraphLayer):
    """`g(f_i) = f_i W_t`, where `t` is the type of node `i`. Gives `[nodes, units]`.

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
