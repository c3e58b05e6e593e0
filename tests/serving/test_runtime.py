"""Exports in the runtime that TF Serving uses, and in TF Serving itself where it is installed."""

import json
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

import tf_coalign as coalign
from tf_coalign.serving.clients.client import BATCH_SIZE
from tf_coalign.serving.export import WARMUP_FILE

CONFIGS = Path(__file__).parents[2] / "saved_models"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="loads the Linux wheel's libtensorflow_cc")


def meta_graph(version):
    return SavedModel.FromString((version / "saved_model.pb").read_bytes()).meta_graphs[0]


def op_names(version):
    graph = meta_graph(version).graph_def
    return sorted(
        {node.op for nodes in [graph.node, *(f.node_def for f in graph.library.function)] for node in nodes}
    )


def warmup_requests(version):
    """By signature. The one instance is repeated, and a blank one added."""
    requests = {}
    for record in tf.data.TFRecordDataset(str(version / WARMUP_FILE)).as_numpy_iterator():
        request = PredictionLog.FromString(record).predict_log.request
        arrays = {name: tf.make_ndarray(tensor) for name, tensor in request.inputs.items()}
        requests[request.model_spec.signature_name] = {
            name: [rows[0].decode()] * 2 + [""] if rows.dtype == object else [*rows.tolist() * 2, np.nan]
            for name, rows in arrays.items()
        }
    return requests


def job(version, requests):
    signatures, calls = meta_graph(version).signature_def, []
    for name, inputs in requests.items():
        takes, gives = signatures[name].inputs, signatures[name].outputs
        fed = {takes[key].name: (takes[key].dtype, values) for key, values in inputs.items()}
        calls.append({"inputs": fed, "outputs": [gives[key].name for key in sorted(gives)]})
    return {"folder": str(version), "ops": op_names(version), "calls": calls}


def through_c_api(*jobs):
    script = Path(__file__).with_name("c_api.py")
    done = subprocess.run([sys.executable, script], input=json.dumps(jobs), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@linux_only
@pytest.mark.parametrize("name", ["plain", "typed"])
def test_every_signature_runs_in_the_c_api_without_xla_after_a_move(name, request, tmp_path):
    exported = request.getfixturevalue(name)
    moved = shutil.copytree(exported.version, tmp_path / "elsewhere")
    requests = warmup_requests(moved) | {"describe": {"id": ["", "", ""]}}
    assert set(requests) == set(meta_graph(moved).signature_def) - {"__saved_model_init_op"}
    (result,) = through_c_api(job(moved, requests))
    assert result["unlinked"] == []
    assert not [op for op in op_names(moved) if "PyFunc" in op or "Xla" in op]
    for (signature, inputs), answer in zip(requests.items(), result["answers"], strict=True):
        assert not isinstance(answer, str), answer
        expected = exported.client.request(signature, inputs)
        for key, values in zip(sorted(expected), answer, strict=True):
            assert len(values) == 3
            if expected[key].dtype.kind == "f":
                np.testing.assert_allclose(values, expected[key], atol=1e-5, equal_nan=False)
            else:
                assert values == expected[key].tolist()


@linux_only
def test_the_c_api_check_catches_xla_and_unlinked_ops(tmp_path):
    module = tf.Module()
    module.double = tf.function(lambda x: {"y": 2 * x}, [tf.TensorSpec([None])], jit_compile=True)
    tf.saved_model.save(module, tmp_path, module.double)
    (result,) = through_c_api(
        job(tmp_path, {"serving_default": {"x": [1.0]}}) | {"ops": ["Mul", "EagerPyFunc"]}
    )
    assert "XLA compilation disabled" in result["answers"][0]
    assert result["unlinked"] == ["EagerPyFunc"]


def test_signatures_suit_row_format_and_batching(plain, typed):
    for exported in (plain, typed):
        for name, signature in meta_graph(exported.version).signature_def.items():
            if not name.startswith("__"):
                for key, tensor in [*signature.inputs.items(), *signature.outputs.items()]:
                    first, *others = (dim.size for dim in tensor.tensor_shape.dim)
                    assert first == -1 and -1 not in others, (name, key)


def test_the_committed_configs_agree():
    models = text_format.Parse((CONFIGS / "models.config").read_text(), ModelServerConfig())
    assert [(m.name, m.base_path) for m in models.model_config_list.config] == [("papers", "/models/papers")]
    assert (
        int((CONFIGS / "batching.config").read_text().split("max_batch_size { value:")[1].split()[0])
        >= BATCH_SIZE
    )
    ports = [
        line.split('"')[1] for line in (CONFIGS / "compose.yaml").read_text().splitlines() if ":850" in line
    ]
    assert ports == ["127.0.0.1:8500:8500", "127.0.0.1:8501:8501"]


@pytest.mark.skipif(
    not shutil.which("tensorflow_model_server"), reason="tensorflow_model_server is not on PATH"
)
def test_tf_serving_answers_as_the_folder_does(plain, arrivals):
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        grpc, rest = one.getsockname()[1], other.getsockname()[1]
    flags = {
        "port": grpc,
        "rest_api_port": rest,
        "model_name": "papers",
        "model_base_path": plain.version.parent,
        "enable_batching": "true",
        "batching_parameters_file": CONFIGS / "batching.config",
    }
    with subprocess.Popen(["tensorflow_model_server", *(f"--{k}={v}" for k, v in flags.items())]) as server:
        try:
            for address in (f"http://127.0.0.1:{rest}/v1/models/papers", f"grpc://127.0.0.1:{grpc}/papers"):
                client = wait_for(address, server)
                for method, arguments in [
                    ("predict", arrivals),
                    ("lookup", [["7", "?"]]),
                    ("similar", ["7"]),
                ]:
                    served, local = (getattr(side, method)(*arguments) for side in (client, plain.client))
                    pd.testing.assert_frame_equal(served, local, check_dtype=False, atol=1e-5)
        finally:
            server.kill()


def wait_for(address, server):
    for _ in range(240):
        assert server.poll() is None, "the server stopped"
        try:
            return coalign.Client(address)
        except coalign.ServingError:
            time.sleep(0.5)
    return coalign.Client(address)
