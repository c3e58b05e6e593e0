"""Writes a model and its graph as the next version of a SavedModel."""

from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

from tf_coalign.errors import InputError, ServingError
from tf_coalign.graph.graph import Graph
from tf_coalign.io.schema import Schema
from tf_coalign.models.base import GraphModel
from tf_coalign.serving.clients.grpc import predict_request
from tf_coalign.serving.description import DESCRIPTION_FILE, EXTRAS, Description
from tf_coalign.serving.sample_requests import example_requests
from tf_coalign.serving.signatures import ExportedGraph
from tf_coalign.serving.versions import add_version, check_base

WARMUP_FILE = EXTRAS / "tf_serving_warmup_requests"


def export(model: GraphModel, graph: Graph, folder: str | Path) -> Path:
    """Publishes the next version in `folder`, whole or not at all, and returns its path.

    The export answers for the nodes of `graph`, which may be newer than the model's training graph.

    Example:
        >>> run = coalign.train(graph, "gcn", updates=10)
        >>> coalign.export(run.model, run.graph, "saved_models/papers").name
        '1'
    """
    if not isinstance(model, GraphModel) or not isinstance(graph, Graph):
        received = f"{type(model).__name__} and {type(graph).__name__}"
        raise InputError(f"`export` takes a `GraphModel` and its `Graph`. Received: {received}.")
    folder = Path(folder)
    check_base(folder)
    description = Description.of(Schema.of(graph.tables), model.spec.task)
    with tf.device("CPU"):  # the export records its variables' devices, and must load without a GPU
        stored = ExportedGraph(_on_host(model), graph, description)
    signatures = stored.signatures()

    def write(draft: Path) -> None:
        # A worker's devices have the name of its job, which no server would have.
        policy = "save_variable_devices" if stored.json.device.startswith("/job:localhost/") else None
        options = tf.saved_model.SaveOptions(
            experimental_custom_gradients=False, experimental_variable_policy=policy
        )
        tf.saved_model.save(_holder(signatures), draft, signatures, options)
        (draft / EXTRAS).mkdir()
        (draft / DESCRIPTION_FILE).write_text(description.to_json(), encoding="utf-8")
        with tf.io.TFRecordWriter(str(draft / WARMUP_FILE)) as records:
            for signature, inputs in example_requests(graph, description).items():
                log = prediction_log_pb2.PredictLog(request=predict_request(folder.name, signature, inputs))
                records.write(prediction_log_pb2.PredictionLog(predict_log=log).SerializeToString())

    try:
        return add_version(folder, write)
    except (OSError, tf.errors.OpError) as error:
        cause = str(getattr(error, "strerror", None) or getattr(error, "message", error)).splitlines()[0]
        raise ServingError(f"{folder}: cannot write the export, and added no version: {cause}") from error


def _on_host(model: GraphModel) -> GraphModel:
    """The model, or a copy in the open device scope if its weights are elsewhere."""
    if all(weight.value.device.endswith("CPU:0") for weight in model.weights):
        return model
    copy: GraphModel = type(model).from_config(model.get_config())
    copy.set_weights(model.get_weights())
    return copy


def _holder(signatures: dict[str, Any]) -> tf.Module:
    """Tracks only the variables that the signatures read, so no optimizer or vocabulary is saved."""
    root = tf.Module()
    root.tables = list({id(v): v for function in signatures.values() for v in function.variables}.values())
    return root
