"""TF Serving's gRPC interface."""

from urllib.parse import urlsplit

import grpc
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

from tf_coalign.errors import InputError, ServingError
from tf_coalign.serving.description import Arrays

UNLIMITED = [("grpc.max_receive_message_length", -1), ("grpc.max_send_message_length", -1)]


def predict_request(model: str, signature: str, inputs: Arrays) -> predict_pb2.PredictRequest:
    tensors = {name: tf.make_tensor_proto(values) for name, values in inputs.items()}
    return predict_pb2.PredictRequest(model_spec={"name": model, "signature_name": signature}, inputs=tensors)


class Grpc:
    """A model at `grpc://HOST:PORT/NAME[/versions/N]`, or at `grpcs://` with TLS."""

    def __init__(self, address: str, timeout: float) -> None:
        parts = urlsplit(address)
        self.address, self.timeout = address, timeout
        self.model, pinned, self.version = parts.path.strip("/").partition("/versions/")
        if (
            not parts.netloc
            or not self.model
            or "/" in self.model
            or (pinned and not self.version.isdecimal())
        ):
            raise InputError(f"A gRPC address is like grpc://localhost:8500/papers. Received: {address!r}.")
        if parts.scheme == "grpcs":
            channel = grpc.secure_channel(parts.netloc, grpc.ssl_channel_credentials(), UNLIMITED)
        else:
            channel = grpc.insecure_channel(parts.netloc, UNLIMITED)
        self.stub = prediction_service_pb2_grpc.PredictionServiceStub(channel)

    def __call__(self, signature: str, inputs: Arrays) -> Arrays:
        request = predict_request(self.model, signature, inputs)
        if self.version:
            request.model_spec.version.value = int(self.version)
        try:
            response = self.stub.Predict(request, timeout=self.timeout)
        except grpc.RpcError as error:
            cause = {
                grpc.StatusCode.DEADLINE_EXCEEDED: f"no answer within {self.timeout:g} s",
                grpc.StatusCode.UNAVAILABLE: "cannot reach the server. Is gRPC running on this port?",
            }.get(error.code(), f"the server answered {error.code().name}")
            raise ServingError(f"{self.address}: {cause} ({error.details()})") from error
        return {name: tf.make_ndarray(tensor) for name, tensor in response.outputs.items()}
