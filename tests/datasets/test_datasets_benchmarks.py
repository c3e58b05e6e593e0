"""The graphs that only the benchmarks use."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import RidgeClassifier

from benchmarks import graphs, synthetic
from benchmarks.storage import cached_matrix
from tf_coalign.datasets.assembly import one_hot, plain_tables, split_of
from tf_coalign.errors import InputError


def pairs(tables):
    (edges,) = tables.relations
    return set(zip(edges.source.tolist(), edges.target.tolist(), strict=True))


def split_sizes(tables):
    return np.bincount(tables.labels.split, minlength=4)[1:].tolist()


@pytest.fixture
def path_graph():
    edges = [(node, node + 1) for node in range(9)]
    return plain_tables({}, edges, one_hot(np.arange(10) % 2), split_of(10, [0, 1], [2], [3]))


@pytest.mark.parametrize(
    ("name", "nodes", "edges", "classes", "split"),
    [
        ("cora-meta0", 2485, [5069], 7, [247, 249, 1988]),
        ("cora-meta25", 2485, [6246], 7, [247, 249, 1988]),
        ("citeseer-meta25", 2110, [4549], 6, [210, 211, 1688]),
        ("cora-noise100", 2708, [10_556], 7, [140, 500, 1000]),
        ("blogcatalog", 5196, [171_743], 6, [120, 500, 1000]),
        ("actor", 7600, [26_659], 5, [3648, 2432, 1520]),
        ("wisconsin", 251, [450], 5, [120, 80, 51]),
        ("acm", 10_942, [5310, 9949, 3025, 255_619], 3, [726, 181, 2118]),
        ("imdb", 21_420, [4932, 14_779, 23_610], 5, [1097, 274, 3202]),
        ("humloc", 3106, [15_978], 14, [1675, 187, 1244]),
        ("pcg", 3233, [37_351], 15, [1939, 647, 647]),
    ],
)
def test_sizes(data_folder, name, nodes, edges, classes, split):
    tables = graphs.load(name)
    assert tables.node_count == nodes
    assert [len(relation.source) for relation in tables.relations] == edges
    assert (len(tables.labels.classes), split_sizes(tables)) == (classes, split)
    assert (tables.labels.task.name == "multilabel") == (name in ("imdb", "humloc", "pcg"))
    for relation in tables.relations:
        assert 0 <= relation.source.min() <= relation.source.max() < len(tables.nodes[relation.source_type])
        assert 0 <= relation.target.min() <= relation.target.max() < len(tables.nodes[relation.target_type])
    for table in tables.nodes.values():
        assert all(column.values.shape[0] == len(table) for column in table.columns.values())


def test_imdb_keeps_real_numbers_apart_from_word_counts(data_folder):
    columns = graphs.load("imdb").nodes["movie"].columns
    numbers, words = columns["numbers"].values, columns["words"].values
    assert (numbers.shape, numbers.dtype, words.shape) == ((4932, 16), np.float32, (4932, 3473))
    assert numbers[0, 0] == pytest.approx(4.774135)
    assert (words.data == np.abs(words.data).round()).all()


@pytest.mark.parametrize("name", ["cora", "citeseer"])
@pytest.mark.parametrize("percent", [5, 10, 25])
def test_attacked_graphs_line_up_with_the_clean_one(data_folder, name, percent):
    clean, attacked = pairs(graphs.load(f"{name}-meta0")), pairs(graphs.load(f"{name}-meta{percent}"))
    assert len(clean ^ attacked) / len(clean) == pytest.approx(percent / 100, abs=0.005)


@pytest.mark.parametrize(("name", "period"), [("wisconsin", 10), ("pcg", 3)])
def test_the_seed_picks_a_given_split(data_folder, name, period):
    first, second, again = (graphs.load(name, seed).labels.split for seed in (0, 1, period))
    assert (first != second).any()
    assert (first == again).all()


def test_an_unknown_name():
    with pytest.raises(InputError, match=r"'cora-meta7'.*blogcatalog"):
        graphs.load("cora-meta7")


def test_a_matrix_is_parsed_once(tmp_path, monkeypatch):
    monkeypatch.setenv("TF_COALIGN_CACHE", str(tmp_path))
    cached_matrix("small", lambda: [[0, 2]])
    again = cached_matrix("small", lambda: pytest.fail("parsed again"))
    assert isinstance(again, sp.csr_array)
    assert again.toarray().tolist() == [[0, 2]]


def test_random_edges_are_new_and_seeded(path_graph):
    first, again, other = (pairs(graphs.add_random_edges(path_graph, 1, seed)) for seed in (0, 0, 1))
    assert len(first) == 18
    assert first == again != other
    assert first > pairs(path_graph)
    assert pairs(graphs.add_random_edges(path_graph, 4)) == {(i, j) for j in range(10) for i in range(j)}
    with pytest.raises(InputError, match="45 edges: 36 pairs"):
        graphs.add_random_edges(path_graph, 5)


def test_a_random_split_caps_the_test_nodes(path_graph):
    assert split_sizes(graphs.with_random_split(path_graph, 3, 2, 4)) == [3, 2, 4]
    assert split_sizes(graphs.with_random_split(path_graph, 3, 2, 100)) == [3, 2, 5]
    with pytest.raises(InputError, match="only 10 have a label"):
        graphs.with_random_split(path_graph)


def test_synthetic_edges():
    nodes, edges = synthetic.generate(2000, 15_000, classes=5, hub=1500)
    assert list(nodes) == ["id", "text", "label"]
    assert len(edges.drop_duplicates()) == len(edges) == 15_000
    assert (edges.source < edges.target).all()
    assert (edges.source == 0).sum() >= 1500
    others, label = edges[edges.source > 0], nodes.label.to_numpy()
    assert np.mean(label[others.source] == label[others.target]) == pytest.approx(0.8, abs=0.02)


def test_synthetic_graphs_follow_the_seed():
    for first, again, other in zip(*(synthetic.generate(400, seed=seed) for seed in (1, 1, 2)), strict=True):
        pd.testing.assert_frame_equal(first, again)
        assert not first.equals(other)


@pytest.mark.parametrize(("classes", "dense"), [(2, False), (20, False), (8, True)])
def test_synthetic_content_is_about_70_percent_accurate(classes, dense):
    nodes, _ = synthetic.generate(5000, 0, classes=classes, dense=dense)
    x = nodes.filter(regex=r"^f\d").to_numpy() if dense else TfidfVectorizer().fit_transform(nodes.text)
    assert not dense or x.shape == (5000, 768)
    model = RidgeClassifier(alpha=1e4 if dense else 5).fit(x[:3000], nodes.label[:3000])
    assert model.score(x[3000:], nodes.label[3000:]) == pytest.approx(0.7, abs=0.04)


def test_synthetic_refuses_more_edges_than_fit():
    with pytest.raises(ValueError, match="room for"):
        synthetic.generate(20, 150)
