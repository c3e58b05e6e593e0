"""Files that arrive after training."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tf_coalign.errors import InputError
from tf_coalign.io.new_data.read import Schema, read_new, read_newer
from tf_coalign.io.read import read_tables

NODES = (
    "key;title;size;day;secret\n"
    "alpha;nets for images;1,5;13/01/2024;vision\n"
    "beta;an index of trees;2;14/01/2024;storage\n"
    "gamma;nets for video;3;15/01/2024;vision\n"
    "delta;joins of tables;4;16/01/2024;storage\n"
)
NEW = pd.DataFrame({"key": ["007"], "title": ["1984"], "size": ["1,250"], "day": ["01/02/2024"]})


@pytest.fixture
def old(write):
    edges = write("e.csv", "km,b,a\n2,beta,alpha\n")
    return read_tables(
        write("n.csv", NODES), edges, label="secret", source_column="a", target_column="b", weight_column="km"
    )


def test_a_schema_round_trips_and_holds_no_data(old, tmp_path):
    text = Schema.of(old).to_json()
    assert Schema.from_json(text) == Schema.of(old)
    assert not any(word in text for word in ("alpha", "vision", "nets", str(tmp_path)))
    with pytest.raises(InputError, match="damaged"):
        Schema.from_json('{"nodes": []}')


def test_new_nodes_get_the_trained_kinds_and_spellings(old, write):
    edges = write("new.csv", "km,b,a\n1,alpha,007\n3,007,alpha\n1,007,007\n1,007,NA\n")
    new = read_new(Schema.of(old), NEW.rename(columns=str.upper).assign(secret="?", extra=1), edges)
    assert list(new.nodes["node"].ids) == ["007"]
    assert {name: (column.kind, column.values[0]) for name, column in new.nodes["node"].columns.items()} == {
        "title": ("text", "1984"),
        "size": ("number", 1.25),
        "day": ("date", "2024-02-01T00:00:00"),
    }
    assert new.edges["node:edge:node"].to_numpy().tolist() == [["007", "alpha", 3], ["NA", "007", 1]]


def test_new_edges_may_be_absent(old, write):
    assert read_new(Schema.of(old), NEW).edges == {}
    assert read_new(Schema.of(old), NEW, write("new.csv", "a,b\n")).edges["node:edge:node"].empty


@pytest.mark.parametrize(
    ("nodes", "edges", "message"),
    [
        (NEW.drop(columns="size"), None, "no column 'size' that the model was trained on"),
        (NEW.drop(columns="key"), None, "no column 'key' for the ids"),
        (NEW.assign(size="big"), None, "row 0, column 'size': 'big' is not a number"),
        ({"paper": NEW}, None, "node types are 'node'"),
        (NEW, {"node:likes:node": [["a", "b"]]}, "relations are 'node:edge:node'"),
        (NEW, [["007", ""]], "an empty cell is not an id"),
    ],
)
def test_refusals(old, nodes, edges, message):
    with pytest.raises(InputError, match=message):
        read_new(Schema.of(old), nodes, edges)


def test_headerless_files_may_leave_out_the_label(write):
    rows = "".join(
        f"n{row},{'xy'[row % 2]},{','.join(map(str, np.eye(40, dtype=int)[row]))}\n" for row in range(6)
    )
    schema = Schema.of(read_tables(write("n.csv", rows), label="column2"))
    for text in ("new,," + "0," * 39 + "7\n", "new," + "0," * 39 + "7\n"):
        values = read_new(schema, write("new.csv", text)).nodes["node"].columns["features"].values
        assert values.toarray().tolist() == [[0] * 39 + [7]]


@pytest.mark.parametrize(
    "nodes",
    [
        np.array([[1, 2]]),
        pd.DataFrame({"id": [0], "features": ["[1, 2]"]}),
        pd.DataFrame({"id": [0], "a": [1], "b": [2]}),
    ],
)
def test_tables_built_in_code(nodes):
    schema = Schema.of(replace(read_tables(np.ones((4, 2)), [[0, 1]], label=[0, 1, 0, 1]), layout={}))
    new = read_new(schema, nodes, [[0, 3]])
    assert new.nodes["node"].columns["features"].values.tolist() == [[1, 2]]
    assert new.edges["node:edge:node"].dropna(axis=1).to_numpy().tolist() == [["0", "3"]]


def test_newer_tables_keep_labels_and_splits_by_id(old, write):
    header, alpha, _, gamma, delta = NODES.replace("vision", "other").splitlines()
    nodes = write("newer.csv", "\n".join([header, delta, "new;more nets;5;;storage", alpha, gamma]))
    edges = write("newer_edges.csv", "a,b,km\nnew,alpha,4\nbeta,alpha,1\n")
    newer = read_newer(old, nodes, edges, drop_unknown_edges=True, use_labels=False)
    assert newer.labels.classes == ("storage", "vision")
    assert newer.labels.matrix.toarray().tolist() == [[1, 0], [0, 0], [0, 1], [0, 1]]
    assert newer.labels.split.tolist() == [old.labels.split[3], 0, old.labels.split[0], old.labels.split[2]]
    assert (newer.relations[0].source.tolist(), newer.relations[0].weight.tolist()) == ([1], [4])
    assert newer.notes[-1] == "Nodes kept: 3; added: 1; removed: 1."
    with pytest.raises(InputError, match="--drop-unknown-edges"):
        read_newer(old, nodes, edges)
    with pytest.raises(InputError, match="lack 'node:edge:node'"):
        read_newer(old, nodes)


def test_booleans_are_spelled_as_in_training():
    frame = pd.DataFrame({"id": list("abcd"), "open": ["True", "TRUE", "False", "False"], "y": list("xyxy")})
    schema = Schema.of(read_tables(frame, label="y"))
    new = read_new(schema, pd.DataFrame({"id": ["e", "f"], "open": [False, True]}))
    assert list(new.nodes["node"].columns["open"].values) == ["False", "True"]


def test_a_typed_number_has_no_decimal_mark(old):
    new = read_new(Schema.of(old), NEW.assign(size=1.125))
    assert new.nodes["node"].columns["size"].values.tolist() == [1.125]


@pytest.mark.parametrize("edges", ["a,b\nalpha,gamma\n", "a,b,km\nalpha,gamma,\nbeta,delta,70\n"])
def test_an_absent_weight_in_newer_tables_is_the_trained_median(old, write, edges):
    newer = read_newer(old, write("newer.csv", NODES), write("newer_edges.csv", edges))
    assert newer.relations[0].weight[0] == 2
    assert "median" in " ".join(newer.notes)
