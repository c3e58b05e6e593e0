"""What a layer sees of a graph, whether that is padded by us, built by the user, or a request's new nodes."""

from typing import Any

from tf_coalign.errors import InputError
from tf_coalign.graph._tfgnn import tfgnn
from tf_coalign.graph.spec import GraphSpec
from tf_coalign.graph.view.padded import is_padded, padded_view
from tf_coalign.graph.view.plain import plain_spec, plain_view
from tf_coalign.graph.view.view import GraphView

__all__ = ["GraphView", "spec_of", "view_of"]


def view_of(graph: Any, spec: GraphSpec) -> GraphView:
    """The view of any GraphTensor. A view is returned as it is."""
    if isinstance(graph, GraphView):
        return graph
    if not isinstance(graph, tfgnn.GraphTensor):
        raise InputError(
            f"Expected a GraphTensor, such as `graph.tensor()`. Received: {type(graph).__name__}."
        )
    return padded_view(graph, spec) if is_padded(graph) else plain_view(graph, spec)


def spec_of(given: Any) -> GraphSpec:
    """The spec that a layer or model was given: as itself, as its config, or as a plain GraphTensor."""
    if isinstance(given, GraphSpec):
        return given
    if isinstance(given, dict):
        return GraphSpec.from_config(given)
    if isinstance(given, tfgnn.GraphTensor | tfgnn.GraphTensorSpec):
        return plain_spec(given)
    raise InputError(f"`spec` must be `graph.spec` or a plain GraphTensor. Received: {type(given).__name__}")
