"""TF Serving's gRPC interface."""

import math
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import grpc
import tensorflow as tf
from numpy.typing import NDArray
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

from tf_coalign.errors import InputError, ServingError
from tf_coalign.serving.clients.transport import (
    Version,
    VersionUnloaded,
    decode_strings,
    description_in,
    malformed,
)
from tf_coalign.serving.description import DESCRIBE, ID, Arrays, strings

UNLIMITED = [("grpc.max_receive_message_length", -1), ("grpc.max_send_message_length", -1)]


def predict_request(model: str, signature: str, inputs: Arrays) -> predict_pb2.PredictRequest:
    tensors = {name: tf.make_tensor_proto(values) for name, values in inputs.items()}
    return predict_pb2.PredictRequest(model_spec={"name": model, "signature_name": signature}, inputs=tensors)


class Grpc:
    """A model at `grpc://HOST:PORT/NAME[/versions/N]`, or at `grpcs://` with TLS."""

    def __init__(self, address: str, timeout: float) -> None:
        parts = urlsplit(address)
        self.address, self.timeout = address, timeout
        self.model, pinned, version = parts.path.strip("/").partition("/versions/")
        if not parts.netloc or not self.model or "/" in self.model or (pinned and not version.isdecimal()):
            raise InputError(f"A gRPC address is like grpc://localhost:8500/papers. Received: {address!r}.")
        self.version = int(version) if pinned else None
        if parts.scheme == "grpcs":
            channel = grpc.secure_channel(parts.netloc, grpc.ssl_channel_credentials(), UNLIMITED)
        else:
            channel = grpc.insecure_channel(parts.netloc, UNLIMITED)
        self.stub = prediction_service_pb2_grpc.PredictionServiceStub(channel)

    def current(self) -> Version:
        """Every reply names the version that gave it, so the request for the description also finds that."""
        outputs, number = self._predict(self.version, DESCRIBE, {ID: strings([""])})
        number = self.version if number is None else number
        return Version(description_in(outputs, self.address), partial(self._send, number), number is not None)

    def _send(self, version: int | None, signature: str, inputs: Arrays) -> Arrays:
        return self._predict(version, signature, inputs)[0]

    def _predict(self, version: int | None, signature: str, inputs: Arrays) -> tuple[Arrays, int | None]:
        """The outputs, and the version that gave them."""
        request = predict_request(self.model, signature, inputs)
        if version is not None:
            request.model_spec.version.value = version
        try:
            response = self.stub.Predict(request, timeout=self.timeout)
        except grpc.RpcError as error:
            cause = {
                grpc.StatusCode.DEADLINE_EXCEEDED: f"no answer within {self.timeout:g} s",
                grpc.StatusCode.UNAVAILABLE: "cannot reach the server. Is gRPC running on this port?",
            }.get(error.code(), f"the server answered {error.code().name}")
            unloaded = error.code() == grpc.StatusCode.NOT_FOUND and version != self.version
            kind = VersionUnloaded if unloaded else ServingError
            raise kind(f"{self.address}: {cause} ({error.details()})") from error
        answered = response.model_spec.version.value if response.model_spec.HasField("version") else None
        if None not in (version, answered) and answered != version:
            raise malformed(self.address, f"it comes from version {answered}, not {version}")
        try:
            return {name: _array(tensor) for name, tensor in response.outputs.items()}, answered
        except (ValueError, TypeError) as error:
            raise malformed(self.address, str(error)) from error


def _array(tensor: Any) -> NDArray[Any]:
    """TF Serving sends every value. `make_ndarray` would fill a short tensor up by repeating its last one."""
    size = math.prod(dimension.size for dimension in tensor.tensor_shape.dim)
    given = sum(len(values) for field, values in tensor.ListFields() if field.name.endswith("_val"))
    if not tensor.tensor_content and given != size:
        raise ValueError(f"a tensor of {size} values holds {given}")
    return decode_strings(tf.make_ndarray(tensor))
