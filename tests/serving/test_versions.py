"""A client that outlives re-exports, against stand-ins that switch versions as TF Serving does."""

import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

import tf_coalign as coalign
from tests.serving import tables
from tf_coalign.serving.description import DESCRIPTION_FILE

MISSING = "Servable not found for request"
NODES, EDGES = tables.papers(30)
NEW = NODES[10:16].assign(id=list("abcdef"))


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    """Version 2 has a class renamed so that the order changes, a class more, and a column less."""
    folder = tmp_path_factory.mktemp("versions")
    topics = NODES["topic"].replace("biology", "zoology").mask(NODES.index % 5 == 0, "art")
    for nodes in (NODES, NODES.assign(topic=topics).drop(columns="year")):
        graph = coalign.read_graph(nodes, EDGES, label="topic", kinds={"title": "text"})
        coalign.export(coalign.GCN(graph.spec, hidden=4, seed=0), graph, folder)
    return {number: coalign.Client(folder / str(number)) for number in (1, 2)}, folder


class Server:
    """Serves one version at a time: each in `schedule` for one request, and then the last for good."""

    def __init__(self, clients):
        self.clients, self.schedule, self.has_status = clients, [1], True
        self.spoil = self.spoil_reply = lambda answer: None

    def tick(self):
        return self.schedule.pop(0) if len(self.schedule) > 1 else self.schedule[0]

    def answer(self, version, signature, inputs):
        outputs = self.clients[version].request(signature, inputs)
        if signature != "describe":
            self.spoil(outputs)
        return outputs


@pytest.fixture
def server(exports, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    state = Server(exports[0])

    class Rest(BaseHTTPRequestHandler):
        def reply(self, status, body):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def do_GET(self):
            served = state.tick()
            states = [{"version": str(n), "state": "AVAILABLE" if n == served else "END"} for n in (1, 2)]
            if not state.has_status:
                self.reply(403, {"error": "forbidden"})
            elif self.path.endswith("/labels/stable/metadata"):
                self.reply(200, {"model_spec": {"version": str(served)}})
            else:
                self.reply(200, {"model_version_status": states})

        def do_POST(self):
            request, served = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), state.tick()
            if "/versions/" in self.path and f"/versions/{served}:" not in self.path:
                return self.reply(404, {"error": MISSING})
            try:
                outputs = state.answer(served, request["signature_name"], pd.DataFrame(request["instances"]))
            except coalign.ServingError as error:
                return self.reply(400, {"error": str(error)})
            rows = zip(*(values.tolist() for values in outputs.values()), strict=False)
            named = [dict(zip(outputs, row, strict=True)) if len(row) > 1 else row[0] for row in rows]
            return self.reply(200, {"predictions": named})

    class Grpc(prediction_service_pb2_grpc.PredictionServiceServicer):
        def Predict(self, request, context):
            spec, served = request.model_spec, state.tick()
            if spec.HasField("version") and spec.version.value != served:
                context.abort(grpc.StatusCode.NOT_FOUND, MISSING)
            inputs = {name: tf.make_ndarray(tensor) for name, tensor in request.inputs.items()}
            outputs = state.answer(served, spec.signature_name, inputs)
            reply = predict_pb2.PredictResponse(
                model_spec={"version": {"value": served}},
                outputs={name: tf.make_tensor_proto(values) for name, values in outputs.items()},
            )
            if spec.signature_name != "describe":
                state.spoil_reply(reply)
            return reply

    rpc = grpc.server(ThreadPoolExecutor(1))
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(Grpc(), rpc)
    port = rpc.add_insecure_port("127.0.0.1:0")
    rpc.start()
    with ThreadingHTTPServer(("127.0.0.1", 0), Rest) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        rest = f"http://127.0.0.1:{http.server_port}/v1/models/papers"
        state.addresses = {"rest": rest, "gateway": rest, "label": f"{rest}/labels/stable"}
        state.addresses["grpc"] = f"grpc://127.0.0.1:{port}/papers"
        yield state
        http.shutdown()
    rpc.stop(None)


def same(table, expected):
    return table["label"].tolist() == expected["label"].tolist() and np.allclose(
        table["probability"], expected["probability"], atol=1e-5
    )


@pytest.mark.parametrize("way", ["rest", "label", "gateway", "grpc"])
def test_a_switch_between_any_two_requests_gives_one_versions_answers(server, way):
    server.has_status = way != "gateway"
    client = coalign.Client(server.addresses[way], batch_size=3)
    for ask in (lambda side: side.predict(NEW), lambda side: side.lookup(NODES["id"][:6])):
        first, second = (ask(side) for side in server.clients.values())
        assert not same(first, second)
        for requests_before in range(9):
            server.schedule = [1] * requests_before + [2]
            table = ask(client)
            assert same(table, first) or same(table, second)
            assert same(table, second) or requests_before > 2
        assert same(table, first)


@pytest.mark.parametrize("way", ["rest", "grpc"])
def test_a_named_version_is_never_left_and_endless_switching_ends(server, way):
    named, following = (coalign.Client(server.addresses[way] + end) for end in ("/versions/1", ""))
    server.schedule = [2]
    with pytest.raises(coalign.ServingError, match=MISSING):
        named.lookup("7")
    server.schedule = [1, 2] * 20
    with pytest.raises(coalign.ServingError, match="during each of 5 attempts"):
        following.lookup("7")


@pytest.mark.parametrize("way", ["rest", "grpc"])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda outputs: outputs.update({name: values[:-1] for name, values in outputs.items()}),
        lambda outputs: outputs.update({name: values[[0, 0, 1, 2]] for name, values in outputs.items()}),
        lambda outputs: outputs.update(probabilities=outputs["probabilities"][:, 1:]),
        lambda outputs: outputs.update(probabilities=outputs["classes"]),
        lambda outputs: outputs.update(known=outputs["known"].astype(np.int32)),
        lambda outputs: outputs.pop("chosen"),
        lambda outputs: outputs.clear(),
    ],
)
def test_a_malformed_answer_is_a_serving_error(server, way, spoil):
    server.spoil = spoil
    with pytest.raises(coalign.ServingError, match="the answer is"):
        coalign.Client(server.addresses[way]).lookup(NODES["id"][:3])


def test_a_short_tensor_is_not_filled_up(server):
    server.spoil_reply = lambda reply: reply.outputs["known"].bool_val.pop()
    with pytest.raises(coalign.ServingError, match="a tensor of 2 values holds 1"):
        coalign.Client(server.addresses["grpc"]).lookup(["7", "nobody"])


def test_a_folders_client_follows_its_newest_version(exports, tmp_path):
    (clients, source), folder = exports, tmp_path / "m[1]*?\\"
    shutil.copytree(source / "1", folder / "1")
    client, named = coalign.Client(folder), coalign.Client(folder / "1")
    assert same(client.predict(NEW), clients[1].predict(NEW))
    shutil.copytree(source / "2", folder / "2")
    assert same(client.predict(NEW), clients[2].predict(NEW)) and "art" in client.description.classes
    assert "art" not in named.description.classes
    shutil.rmtree(folder)
    assert same(client.predict(NEW), clients[2].predict(NEW))
    shutil.copytree(source / "1", folder / "2")
    assert same(client.predict(NEW), clients[1].predict(NEW))


def test_tf_texts_ops_are_registered_or_the_extra_is_named(exports, tmp_path, fresh_python):
    text = pytest.importorskip("tensorflow_text")
    module = tf.Module()
    module.fold = tf.function(
        lambda id: {"folded": text.case_fold_utf8(id)}, [tf.TensorSpec([None], tf.string)]
    )
    tf.saved_model.save(module, tmp_path, module.fold)
    shutil.copytree((exports[1] / "1" / DESCRIPTION_FILE).parent, (tmp_path / DESCRIPTION_FILE).parent)
    script = """
import sys, tf_coalign
ask = lambda: print(*tf_coalign.Client(sys.argv[1]).request("serving_default", {"id": ["AB"]})["folded"])
sys.modules["tensorflow_text"] = None
try:
    ask()
except tf_coalign.ServingError as error:
    print(error)
del sys.modules["tensorflow_text"]
ask()
"""
    done = fresh_python("-c", script, tmp_path)
    assert done.stdout.endswith("pip install 'tf-coalign[text]'.\nab\n"), done.stderr
