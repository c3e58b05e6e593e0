"""The named data sets, on the real files."""

import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp

from tf_coalign.datasets import NAMES, load_named
from tf_coalign.errors import InputError


def split_sizes(tables):
    return [len(tables.labels.nodes(name)) for name in ("train", "val", "test")]


def homophily(tables):
    classes, (edges,) = tables.labels.matrix.toarray().argmax(axis=1), tables.relations
    return np.mean(classes[edges.source] == classes[edges.target])


def test_an_unknown_name_lists_the_known_ones():
    assert NAMES == ("cora", "citeseer", "pubmed", "dblp", "aminer")
    with pytest.raises(InputError, match=r"'kora'.*cora, citeseer, pubmed, dblp, aminer"):
        load_named("kora")


def test_tensorflow_is_not_imported():
    code = "import sys, tf_coalign.datasets; assert 'tensorflow' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("name", "shape", "stored", "edges", "classes", "same_class"),
    [
        ("cora", (2708, 1433), 49_216, 5278, 7, 0.81),
        ("citeseer", (3327, 3703), 105_165, 4552, 6, 0.736),
        ("pubmed", (19_717, 500), 988_031, 44_324, 3, 0.802),
    ],
)
def test_planetoid_has_its_published_figures(data_folder, name, shape, stored, edges, classes, same_class):
    tables = load_named(name)
    words, labels = tables.nodes["node"].columns["words"], tables.labels
    assert isinstance(words.values, sp.csr_array)
    assert (words.kind, words.values.dtype) == ("vector", np.float32)
    assert (words.values.shape, words.values.nnz) == (shape, stored)
    assert list(tables.nodes["node"].ids) == [str(index) for index in range(shape[0])]
    assert len(tables.relations[0].source) == edges
    assert homophily(tables) == pytest.approx(same_class, abs=0.002)
    assert split_sizes(tables) == [20 * classes, 500, 1000]
    assert labels.matrix[labels.nodes("train")].sum(axis=0).tolist() == [20] * classes


def test_planetoid_test_nodes_get_their_own_words(data_folder):
    """The test rows are stored out of order. Misplaced, they would be no nearer their class than chance."""
    tables = load_named("cora")
    words, labels = tables.nodes["node"].columns["words"].values, tables.labels
    known, test = np.flatnonzero(labels.split != 3), labels.nodes("test")
    centres = (labels.matrix[known].T @ words[known]).toarray()
    guess = (words[test] @ (centres / np.linalg.norm(centres, axis=1, keepdims=True)).T).argmax(axis=1)
    assert np.mean(guess == labels.matrix[test].toarray().argmax(axis=1)) > 0.65


def test_citeseer_keeps_its_empty_nodes_out_of_the_split(data_folder):
    tables = load_named("citeseer")
    empty = tables.labels.matrix.sum(axis=1) == 0
    assert empty.sum() == 15
    assert not tables.labels.split[empty].any()
    assert tables.nodes["node"].columns["words"].values[empty].nnz == 0


def test_dblp_keeps_linked_papers_under_their_line_numbers(data_folder):
    tables = load_named("dblp")
    papers, labels = tables.nodes["node"], tables.labels
    lines = papers.ids.astype(int)
    titles = (data_folder / "cogl_dblp/data.txt").read_text(encoding="utf-8").split("\n")
    assert (len(papers), len(tables.relations[0].source)) == (17_725, 52_867)
    assert papers.columns["title"].kind == "text"
    assert list(papers.columns["title"].values) == [titles[line] for line in lines]
    groups = np.loadtxt(data_folder / "cogl_dblp/group.txt")
    np.testing.assert_array_equal(labels.matrix.toarray().argmax(axis=1), groups[lines])
    assert homophily(tables) > 0.75
    assert split_sizes(tables) == [80, 500, 1000]
    assert labels.matrix[labels.nodes("train")].sum(axis=0).tolist() == [20] * 4


def test_dblp_split_follows_the_seed(data_folder):
    first, again, other = (load_named("dblp", seed=seed).labels.split for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).sum() > 2000


def test_aminer_domains(data_folder):
    tables = load_named("aminer", text="text")
    assert {name: len(table) for name, table in tables.nodes.items()} == {"paper": 73_565, "author": 90_742}
    assert [len(relation.source) for relation in tables.relations] == [29_021, 190_496, 178_272]
    assert tables.nodes["author"].columns["interests"].kind == "text"
    assert len(tables.labels.classes) == 8
    assert split_sizes(tables) == [29_428, 7356, 36_781]
    assert tables.notes[0].startswith("Repeated papers, of which the first was kept: 441 ")
    assert "Papers without an author: 245." in tables.notes
