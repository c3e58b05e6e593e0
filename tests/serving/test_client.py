"""The client, in process and against stand-ins that keep TF Serving's rules for requests and answers."""

import json
import shlex
import shutil
import socket
import subprocess
import sys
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
from tf_coalign.serving.clients.rest import curl
from tf_coalign.serving.description import DESCRIPTION_FILE
from tf_coalign.serving.ids import IdTable

MISSING = "Servable not found for request"


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture(scope="module")
def servers(plain):
    """The address of `papers` for each protocol, and the size of each request that arrived."""
    loaded, sizes = tf.saved_model.load(plain.version), []

    def answer(signature, inputs):
        sizes.append(len(next(iter(inputs.values()))))
        return loaded.signatures[signature](**inputs)

    class Rest(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status, body = 404, {"error": MISSING}
            if self.path in ("/v1/models/papers:predict", "/v1/models/papers/versions/1:predict"):
                signature, rows = request["signature_name"], request["instances"]
                specs = loaded.signatures[signature].structured_input_signature[1]
                assert all(set(row) == set(specs) for row in rows)
                outputs = answer(
                    signature, {k: tf.constant([r[k] for r in rows], s.dtype) for k, s in specs.items()}
                )
                rows = zip(*(tensor.numpy().tolist() for tensor in outputs.values()), strict=True)
                named = [dict(zip(outputs, row, strict=True)) if len(row) > 1 else row[0] for row in rows]
                status, body = 200, {"predictions": named}
            self.send_response(status)
            self.end_headers()
            self.wfile.write(
                b"<html>" if "other" in self.path else json.dumps(body, default=bytes.decode).encode()
            )

    class Grpc(prediction_service_pb2_grpc.PredictionServiceServicer):
        def Predict(self, request, context):
            if request.model_spec.name != "papers" or request.model_spec.version.value > 1:
                context.abort(grpc.StatusCode.NOT_FOUND, MISSING)
            inputs = {name: tf.constant(tf.make_ndarray(tensor)) for name, tensor in request.inputs.items()}
            outputs = answer(request.model_spec.signature_name, inputs)
            return predict_pb2.PredictResponse(
                outputs={k: tf.make_tensor_proto(v) for k, v in outputs.items()}
            )

    rpc = grpc.server(ThreadPoolExecutor(1))
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(Grpc(), rpc)
    port = rpc.add_insecure_port("127.0.0.1:0")
    rpc.start()
    with ThreadingHTTPServer(("127.0.0.1", 0), Rest) as http:
        threading.Thread(target=http.serve_forever, daemon=True).start()
        rest = f"http://127.0.0.1:{http.server_port}/v1/models/papers"
        yield {"rest": rest, "grpc": f"grpc://127.0.0.1:{port}/papers", "sizes": sizes}
        http.shutdown()
    rpc.stop(None)


def test_tables_become_the_documented_inputs(plain, arrivals):
    table = plain.client.predict(*arrivals)
    inputs = {
        "title": ["orbit comet telescope", "enzyme protein", ""],
        "year": [2001, np.nan, 2020],
        "kind": ["note", "", ""],
        "neighbours": ["", "p10=1", "9007199254740993=2.5|é/x=2.5|a%7Cb=2.5|x%3D2=2.5|50%257C=2.5"],
    }
    outputs = plain.client.request("new_nodes", inputs)
    assert table["id"].tolist() == ["n0", "n1", "n5"] and table["label"].tolist() == outputs["label"].tolist()
    np.testing.assert_allclose(table["probability"], outputs["probabilities"].max(axis=1), atol=1e-6)
    assert not table["unknown_neighbours"].any()


def test_unusable_edges_are_counted_and_harm_no_row(plain, arrivals):
    nodes, edges = arrivals
    extra = [("n0", "n1", 1), ("n0", "nobody", 1), ("none", "n0", 1), ("p10", "p11", 1)]
    table = plain.client.predict(nodes, pd.concat([edges, pd.DataFrame(extra, columns=tables.EDGE_COLUMNS)]))
    np.testing.assert_array_equal(table["probability"], plain.client.predict(nodes, edges)["probability"])
    assert table["unknown_neighbours"].tolist() == [2, 0, 0]
    assert set(table.attrs["notes"]) >= {
        "Edges between two new nodes, ignored: 1.",
        "Edges that touch none of the nodes to predict, ignored: 1.",
        "Edges to ids that the export does not know, ignored: 2.",
    }


def test_known_ids_are_answered_as_new_and_that_is_said(typed):
    table = typed.client.predict(typed.nodes, typed.edges)
    stored = coalign.Run(typed.graph, typed.model, {}, {}).predictions()
    pd.testing.assert_frame_equal(table[stored.columns], stored, atol=1e-5)
    notes = " ".join(table.attrs["notes"])
    assert "already knows: 75." in notes and "type venue get no prediction" in notes


@pytest.mark.parametrize("protocol", ["rest", "grpc"])
def test_a_server_answers_as_the_folder_does_in_chunks(plain, servers, arrivals, protocol):
    client = coalign.Client(f"{servers[protocol]}/versions/1", batch_size=2)
    for method, arguments in [("lookup", [["é/x", "?", 7]]), ("similar", ["7"]), ("predict", arrivals)]:
        served, local = (getattr(side, method)(*arguments) for side in (client, plain.client))
        pd.testing.assert_frame_equal(served, local, check_dtype=False, atol=1e-5)
    assert servers["sizes"][-2:] == [2, 1]


def test_rest_needs_no_tensorflow(servers, arrivals, tmp_path):
    arrivals[0].to_csv(tmp_path / "new.csv", index=False)
    script = """
import sys, tf_coalign
print(*tf_coalign.Client(sys.argv[1]).predict(sys.argv[2]).id, "tensorflow" in sys.modules)
"""
    command = [sys.executable, "-c", script, servers["rest"], tmp_path / "new.csv"]
    assert subprocess.check_output(command, text=True) == "n0 n1 n5 False\n"


@pytest.mark.parametrize(("protocol", "status"), [("rest", "404"), ("grpc", "NOT_FOUND")])
def test_a_servers_error_is_passed_on(servers, protocol, status):
    with pytest.raises(coalign.ServingError, match=rf"answered {status} \({MISSING}\)"):
        coalign.Client(f"{servers[protocol]}/versions/2")


def test_another_kind_of_server_is_named(servers):
    with pytest.raises(coalign.ServingError, match="not TF Serving's: 404 '<html>'"):
        coalign.Client(servers["rest"].replace("papers", "other"))


@pytest.mark.parametrize("address", ["http://127.0.0.1:{}/v1/models/papers", "grpc://127.0.0.1:{}/papers"])
def test_a_closed_port_and_a_silent_one(address):
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        with pytest.raises(coalign.ServingError, match="cannot reach the server"):
            coalign.Client(address.format(own.getsockname()[1]))
    with (
        socket.create_server(("127.0.0.1", 0)) as own,
        pytest.raises(coalign.ServingError, match=r"within 0\.2 s"),
    ):
        coalign.Client(address.format(own.getsockname()[1]), timeout=0.2)


def test_an_address_without_a_model_is_explained(servers):
    for address in (
        servers["rest"].removesuffix("/v1/models/papers"),
        servers["grpc"].removesuffix("papers"),
    ):
        with pytest.raises(coalign.InputError, match="address is like"):
            coalign.Client(address)


def test_missing_damaged_and_newer_exports_are_refused(plain, tmp_path):
    with pytest.raises(coalign.InputError, match="no export is there"):
        coalign.Client(tmp_path)
    version = shutil.copytree(plain.version, tmp_path / "1")
    for damaged in ("variables/variables.index", "saved_model.pb"):
        (version / damaged).write_bytes(b"cut")
        with pytest.raises(coalign.ServingError, match="export is damaged"):
            coalign.Client(tmp_path).lookup("7")
    for text, cause in [('{"format": 99}', "Upgrade"), ("{", "description is damaged")]:
        (version / DESCRIPTION_FILE).write_text(text)
        with pytest.raises(coalign.ServingError, match=cause):
            coalign.Client(tmp_path)


def test_curl_survives_the_shell():
    command = shlex.split(curl("my papers", "serving_default", {"id": np.array(["O'Neil $x"], object)}))
    assert command[:3] == ["curl", "http://localhost:8501/v1/models/my%20papers:predict", "-d"]
    assert json.loads(command[3]) == {"signature_name": "serving_default", "instances": [{"id": "O'Neil $x"}]}


def test_an_absent_weight_is_the_median(plain, arrivals):
    (nodes, edges), median = arrivals, np.median(plain.graph.tables.relations[0].weight)
    absent, empty, usual, one = (
        plain.client.predict(nodes, table)["probability"]
        for table in (edges.drop(columns="weight"), *(edges.assign(weight=w) for w in (np.nan, median, 1)))
    )
    np.testing.assert_allclose([absent, empty], [usual, usual], atol=1e-6)
    assert not np.allclose(one, usual, atol=1e-4)


def test_ends_are_matched_as_in_training(plain, arrivals):
    nodes = arrivals[0].assign(id=["n0", "n1", "55"])
    clean, messy = (
        plain.client.predict(nodes, edges)
        for edges in (
            [["n0", "p10"], ["p11", "n1"], ["55", "7"]],
            [["n0 ", " p10"], ["p11\xa0", " n1"], ["55.0", "7.0"]],
        )
    )
    pd.testing.assert_frame_equal(messy, clean)


def test_an_end_that_is_a_known_id_is_not_respelled(plain, arrivals):
    nodes = arrivals[0][:1]
    alike, other = (plain.client.predict(nodes.assign(id=new), [[new, "p10"]]) for new in ("p10 ", "n0"))
    assert alike["probability"].tolist() == other["probability"].tolist()


def test_known_ids_with_outer_spaces_are_found_as_ends():
    table = IdTable(pd.Index(["a ", "b", " b", "7 "]))
    links, unknown = table.links(tf.constant(["a| b|7.0|b "]), 1.0)
    assert (links.source.numpy().tolist(), unknown.numpy().tolist()) == ([0, 2, 3], [1])
    assert table.rows(tf.constant(["a", "a "])).numpy().tolist() == [-1, 0]


def test_new_rows_of_an_array_are_not_confused_with_known_ids(tmp_path):
    features = np.random.default_rng(0).normal(size=(12, 3))
    graph = coalign.read_graph(features, np.arange(10)[:, None] + [0, 2], label=[0, 1] * 6)
    coalign.export(coalign.GCN(graph.spec, seed=0), graph, tmp_path)
    client = coalign.Client(tmp_path)
    for edges in ([[0, 0]], [[0, 2]]):
        with pytest.raises(coalign.InputError, match=r"ids of their own.*'features': list"):
            client.predict(features[:3], edges)
    named = client.predict(pd.DataFrame({"id": [12, 13, 14], "features": list(features[:3])}), [[12, 2]])
    changed = ~np.isclose(named["probability"], client.predict(features[:3])["probability"])
    assert changed.tolist() == [True, False, False]
