"""What an export holds, and what faults leave behind."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import tf_coalign as coalign
from tests.serving import tables
from tf_coalign.io.schema import ColumnSchema, Schema
from tf_coalign.serving import versions
from tf_coalign.serving.description import Description, Inputs, Neighbours
from tf_coalign.serving.signatures import ExportedGraph


@pytest.fixture(scope="module")
def small(plain):
    return coalign.ContentOnly(plain.graph.spec, seed=0), plain.graph


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def write_marker(draft):
    draft.mkdir()
    (draft / "saved_model.pb").write_text("whole")


def test_no_text_vocabulary_or_optimizer_is_exported(plain, typed):
    for exported in (plain, typed):
        content = b"".join(path.read_bytes() for path in exported.version.rglob("*") if path.is_file())
        assert not [word for word in (b"telescope", b"word17", b"article", b"momentum") if word in content]


def test_held_out_labels_are_not_exported(plain):
    graph, labels = plain.graph, plain.graph.tables.labels
    rows = np.where(labels.split == 1, np.arange(len(labels.split)), 0)  # all others take the first's label
    other = graph.with_labels(replace(labels, matrix=labels.matrix[rows]))
    description = Description.of(Schema.of(graph.tables), graph.spec.task)
    before, after = (ExportedGraph(plain.model, one, description).outputs for one in (graph, other))
    tf.nest.map_structure(np.testing.assert_array_equal, before, after)


def test_the_graph_file_does_not_grow_with_the_nodes(tmp_path):
    sizes = []
    for count in (100, 10_000):
        graph = coalign.read_graph(*tables.papers(count), label="topic", drop=["year", "kind"])
        recipe = coalign.Recipe("short", first_hops=(0, 1), second_hops=(1,), gamma=0.2, rho=1)
        version = coalign.export(coalign.CoAlign(graph.spec, recipe=recipe), graph, tmp_path)
        sizes.append((version / "saved_model.pb").stat().st_size)
    assert sizes[1] < 1.02 * sizes[0]
    assert names(tmp_path) == ["1", "2"]


def test_a_model_that_gives_nan_is_refused(plain, tmp_path):
    model = coalign.ContentOnly(plain.graph.spec)
    model.second.bias.assign([0, np.nan, 0])
    with pytest.raises(coalign.ServingError, match="NaN"):
        coalign.export(model, plain.graph, tmp_path)
    assert names(tmp_path) == []


def test_wrong_arguments_are_refused(small, typed, tmp_path):
    model, graph = small
    with pytest.raises(coalign.InputError, match="Received: Graph and ContentOnly"):
        coalign.export(graph, model, tmp_path)
    with pytest.raises(coalign.InputError, match="other types, features or classes"):
        coalign.export(model, typed.graph, tmp_path)
    with pytest.raises(coalign.InputError, match="one version"):
        coalign.export(model, graph, typed.version)


@pytest.mark.parametrize("room", [10_000, 100_000])  # bytes: too few for the variables, then for the graph
def test_a_full_disk_adds_no_version(small, tmp_path, room):
    resource = pytest.importorskip("resource")
    versions.add_version(tmp_path, write_marker)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(coalign.ServingError, match=r"added no version.*File too large"):
            coalign.export(*small, tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert names(tmp_path) == ["1"]


def test_a_kill_leaves_no_version_and_its_draft_is_cleared_later(tmp_path):
    versions.add_version(tmp_path, write_marker)
    script = """
import os, pathlib, sys
from tf_coalign.serving.versions import add_version
def write(draft):
    draft.mkdir()
    (draft / "saved_model.pb").write_text("half")
    os.kill(os.getpid(), 9)
add_version(pathlib.Path(sys.argv[1]), write)
"""
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == -signal.SIGKILL
    draft, kept = names(tmp_path)
    assert draft.startswith(".") and (versions.newest(tmp_path) / "saved_model.pb").read_text() == "whole"
    versions.add_version(tmp_path, write_marker)
    assert names(tmp_path) == [draft, kept, "2"]  # it might still have been in use
    os.utime(tmp_path / draft, (0, 0))
    versions.add_version(tmp_path, write_marker)
    assert names(tmp_path) == ["1", "2", "3"]


def test_exports_that_pick_the_same_number_get_different_versions(tmp_path, monkeypatch):
    both, listed = threading.Barrier(2, timeout=60), versions.versions

    def at_once(folder):
        if not (found := listed(folder)):
            both.wait()
        return found

    monkeypatch.setattr(versions, "versions", at_once)
    with ThreadPoolExecutor() as pool:
        made = list(pool.map(versions.add_version, [tmp_path] * 2, [write_marker] * 2))
    assert sorted(path.name for path in made) == names(tmp_path) == ["1", "2"]


def test_versions_are_ordered_as_numbers(tmp_path):
    for name in ("9", "10", "notes"):
        write_marker(tmp_path / name)
    assert versions.add_version(tmp_path, write_marker) == versions.newest(tmp_path) == tmp_path / "11"


def test_input_names_follow_columns_and_relations(typed):
    paper = typed.client.description.inputs["paper"]
    assert paper.columns.items() >= {("title", "title"), ("Date_of_issue", "Date of issue")}
    assert paper.neighbours == {
        "cites": Neighbours("paper:cites:paper", ("source",)),
        "cites_reverse": Neighbours("paper:cites:paper", ("target",)),
        "writes": Neighbours("author:writes:paper", ("target",)),
        "in_2": Neighbours("paper:in:venue", ("source",)),
    }
    columns = dict.fromkeys(["Année", "标题", "2nd name", "has term", "A", "a"], ColumnSchema("text"))
    inputs = Inputs.of(Schema({"p": columns}, {"p:has:term": False, "p:has:venue": False}, ("p",)), "p")
    expected = ["Annee", "input", "input_2nd_name", "has_term", "A", "a_2", "has_term_2", "has_venue"]
    assert [*inputs.columns, *inputs.neighbours] == expected


@pytest.mark.parametrize("columns", [["x"], []])
def test_a_graph_without_edges_or_without_columns(columns, tmp_path):
    vectors = list(np.random.default_rng(0).normal(size=(30, 4)))
    nodes = pd.DataFrame({"id": range(30), "x": vectors, "y": ["a", "b"] * 15})[["id", "y", *columns]]
    edges = pd.DataFrame({"source": range(0 if columns else 29)}).eval("target = source + 1")
    graph = coalign.read_graph(nodes, edges, label="y")
    recipe = coalign.Recipe("short", first_hops=(0, 1), second_hops=(1,), gamma=0.2, rho=1)
    client = coalign.Client(coalign.export(coalign.CoAlign(graph.spec, recipe=recipe), graph, tmp_path))
    table = client.predict(nodes.assign(id=range(100, 130)))
    assert len(table) == 30 and table["probability"].between(0.5, 1).all()
