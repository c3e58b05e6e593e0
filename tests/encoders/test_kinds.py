"""A column kind that is registered from outside the package."""

import json
import sys

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import tf_coalign as coalign
from tf_coalign.encoders import fit_encoders, load_encoders, save_encoders
from tf_coalign.io.columns.kinds import KINDS


class Ending(coalign.ColumnEncoder):
    """One-hot of a string's last bytes."""

    @classmethod
    def fit(cls, column):
        size = int(column.option or 1)
        endings = sorted({text[-size:] for text in column.values})
        return cls(column.name, endings, {"endings": np.array(endings), "size": np.int64(size)})

    def __call__(self, values):
        last = tf.strings.regex_replace(values, f"^.*(.{{{self.state.arrays['size']}}})$", r"\1")
        return tf.cast(last[:, None] == self.variable("endings"), tf.float32)


@pytest.fixture
def registered():
    coalign.register_column_kind("ending", Ending, option="BYTES")
    yield
    KINDS.pop("ending", None)


def test_it_trains_saves_loads_and_exports(registered, tmp_path):
    ids = [f"n{row}" for row in range(60)]
    nodes = pd.DataFrame(
        {"id": ids, "code": [f"{row}-{'ab'[row % 2]}x" for row in range(60)], "y": ["A", "B"] * 30}
    )
    edges = pd.DataFrame({"source": ids[:-2], "target": ids[2:]})
    graph = coalign.read_graph(nodes, edges, label="y", kinds={"code": "ending:2"})
    assert graph.encoders["node"].names == ["ax", "bx"]
    trained = coalign.train(graph, model="gcn", updates=40, out=tmp_path / "run")
    run = coalign.load_run(tmp_path / "run")
    pd.testing.assert_frame_equal(run.predictions(), trained.predictions())
    export = coalign.export(run.model, run.graph, tmp_path / "export")

    del KINDS["ending"]  # the export holds the encoder, and the run does not
    new = pd.DataFrame({"id": ["p", "q"], "code": ["new-bx", "new-ax"]})
    assert coalign.Client(export).predict(new)["label"].tolist() == ["B", "A"]
    with pytest.raises(coalign.InputError, match=r"'ending' is not registered.*register_column_kind"):
        coalign.load_run(tmp_path / "run").graph.encoders["node"].transform(graph.tables.nodes["node"])


def test_a_stored_name_is_never_imported(table, tmp_path):
    encoders = fit_encoders({"node": table(x=("number", [1, 2]))})
    encoders["node"].encoders[0].kind = "this:s"
    save_encoders(encoders, tmp_path)
    assert json.loads((tmp_path / "encoders.json").read_text())["types"]["node"][0]["kind"] == "this:s"
    with pytest.raises(coalign.InputError, match="'this' is not registered"):
        load_encoders(tmp_path)
    assert "this" not in sys.modules


@pytest.mark.parametrize(
    ("name", "cells", "message"),
    [("text", "strings", "built in"), ("a:b", "strings", "only letters"), ("own", "words", "cells must be")],
)
def test_a_bad_registration_is_refused(name, cells, message):
    with pytest.raises(coalign.InputError, match=message):
        coalign.register_column_kind(name, Ending, cells=cells)


@pytest.mark.parametrize("kind", ["words", "text:big"])
def test_an_unknown_kind_or_option_lists_the_kinds(registered, example_files, kind):
    with pytest.raises(coalign.InputError, match=r"the kinds are 'text'.*'ending\[:BYTES\]'"):
        coalign.read_graph(*example_files, label="topic", kinds={"title": kind})
