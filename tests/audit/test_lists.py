from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import scale
from typer.testing import CliRunner

import tf_coalign as coalign
from tests.small_graphs import plain_graph, typed_graph
from tf_coalign import audit
from tf_coalign.audit.context import AuditContext
from tf_coalign.audit.linear import PENALTY, leave_one_out, logistic_regression
from tf_coalign.audit.signals import pair_signals
from tf_coalign.cli import app

LISTS = (audit.wrong_edges, audit.missing_edges, audit.doubted_labels)


def pairs(frame):
    return list(zip(frame["source"], frame["target"], strict=True))


def probabilities(run):
    return run.answers(run.graph.nodes())["probabilities"]


def bare_graph(labels, edges, **options):
    """Nodes without content."""
    nodes = pd.DataFrame({"id": range(len(labels)), "y": [f"c{k}" for k in labels]})
    edges = None if edges is None else pd.DataFrame(edges, columns=["source", "target"])
    return coalign.read_graph(nodes, edges, label="y", **options)


def test_added_edges_are_the_most_suspect(planted):
    frame = audit.wrong_edges(planted.run, None)
    assert len(frame) == len(planted.run.graph.tables.relations[0].source)
    assert frame["score"].is_monotonic_decreasing
    assert len(planted.added & set(pairs(frame[:60]))) >= 57
    assert 50 <= (frame["score"] > 0.5).sum() <= 70


def test_removed_edges_are_the_likeliest(planted):
    frame = audit.missing_edges(planted.run, None)
    assert set(pairs(frame[:30])) == planted.removed
    assert len(set(map(frozenset, pairs(frame)))) == len(frame)
    assert not set(pairs(frame)) & set(pairs(audit.wrong_edges(planted.run, None)))
    assert (frame["source"] != frame["target"]).all()


def test_flipped_labels_are_doubted_and_put_right(planted):
    frame = audit.doubted_labels(planted.run, None)
    doubted = frame[frame["score"] > 0.5]
    assert set(doubted["id"]) == planted.flipped
    assert list(doubted["suggested"]) == [f"c{(int(label[1]) - 1) % 4}" for label in doubted["label"]]
    assert sorted(frame["id"]) == sorted(planted.run.graph.ids("train"))


def test_the_evidence_is_exact(planted):
    run, frame = planted.run, audit.wrong_edges(planted.run, None)
    network, ids = nx.Graph(pairs(frame)), run.graph.tables.nodes["node"].ids
    unit = sp.csr_array(run.graph.unit_rows["node"]).toarray()
    source, target = ids.get_indexer(frame["source"]), ids.get_indexer(frame["target"])
    assert list(frame["shared_neighbours"]) == [len(nx.common_neighbors(network, *p)) for p in pairs(frame)]
    np.testing.assert_allclose(frame["content_similarity"], (unit @ unit.T)[source, target], atol=1e-6)
    assert list(frame["target_class"]) == list(run.predictions()["label"][target])


def test_an_edge_is_no_evidence_for_itself(planted, untrained):
    graph, run = planted.run.graph, planted.run
    (given,) = graph.tables.relations
    rest = replace(given, source=given.source[1:], target=given.target[1:], weight=given.weight[1:])
    without = untrained(
        graph.with_tables(replace(graph.tables, relations=(rest,))), probabilities=probabilities(run)
    )
    seen, unseen = (
        pair_signals(AuditContext(r), given, given.source[:1], given.target[:1]) for r in (run, without)
    )
    np.testing.assert_allclose(seen, unseen, atol=1e-6)


def test_held_out_labels_are_not_read(planted):
    run, labels = planted.run, planted.run.graph.tables.labels
    matrix = labels.matrix.toarray()
    matrix[labels.split != 1] = np.roll(matrix[labels.split != 1], 1, axis=1)
    graph = run.graph.with_labels(replace(labels, matrix=sp.csr_array(matrix)))
    for listed in LISTS:
        pd.testing.assert_frame_equal(listed(run), listed(coalign.Run(graph, run.model)))


def test_where_edges_join_different_classes_those_within_one_are_suspect(untrained):
    rng, labels = np.random.default_rng(0), np.arange(200) % 2
    across, within = 2 * rng.integers(100, size=(800, 2)) + [0, 1], np.arange(20)[:, None] + [0, 50]
    run = untrained(bare_graph(labels, np.r_[across, within]), probabilities=np.eye(2)[labels] * 0.9 + 0.05)
    frame = audit.wrong_edges(run, None)
    assert roc_auc_score(frame["source_class"] == frame["target_class"], frame["score"]) > 0.97
    assert frame["content_similarity"].isna().all()


def test_typed_directed_and_weighted_relations_keep_their_ends(untrained):
    graph = typed_graph()
    run, tables = untrained(graph), graph.tables
    wrong, missing = audit.wrong_edges(run, None), audit.missing_edges(run, None)
    for relation in tables.relations:
        source, target = (tables.nodes[name].ids for name in (relation.source_type, relation.target_type))
        given = set(zip(source[relation.source], target[relation.target], strict=True))
        proposed = missing[missing["relation"] == relation.key]
        assert set(pairs(wrong[wrong["relation"] == relation.key])) == given
        assert bool(given) == bool(len(proposed))
        assert not given & set(pairs(proposed))
        assert proposed["source"].isin(source).all() and proposed["target"].isin(target).all()
    writes = wrong[wrong["relation"] == "author:writes:paper"]
    assert set(writes["source_class"]) == {""} and set(writes["target_class"]) <= {"a", "b", "c"}


def test_a_hub_shares_all_its_neighbours_and_brings_few_candidates(untrained):
    spokes = np.arange(2, 2000)
    edges = np.r_[[[0, 1]], np.c_[0 * spokes, spokes], np.c_[0 * spokes + 1, spokes]]
    run = untrained(bare_graph(np.arange(2000) % 2, edges))
    assert audit.wrong_edges(run, None)["shared_neighbours"].max() == 1998
    assert 0 < len(audit.missing_edges(run, None)) <= 60 * 2000


@pytest.mark.parametrize("edges", [None, np.argwhere(np.tri(20, k=-1))], ids=["edgeless", "complete"])
def test_graphs_with_nothing_to_compare(untrained, edges):
    nodes = pd.DataFrame({"id": range(20), "x": np.sqrt(np.arange(20)), "y": list("ab") * 10})
    run = untrained(coalign.read_graph(nodes, None if edges is None else pd.DataFrame(edges), label="y"))
    wrong, missing = audit.wrong_edges(run, None), audit.missing_edges(run)
    assert (len(wrong), len(missing)) == (0 if edges is None else 190, 0)
    assert list(wrong)[:3] == list(missing)[:3] == ["source", "target", "score"]
    assert wrong["score"].between(0, 1).all()


def test_multi_label_nodes_list_all_their_labels(untrained):
    graph = plain_graph(multi_label=True)
    frame = audit.doubted_labels(untrained(graph), None).set_index("id").loc[graph.ids("train")]
    truth = graph.tables.labels.matrix[graph.nodes("train")].toarray()
    assert list(frame["label"]) == ["|".join(np.array(list("abc"))[row]) for row in truth]
    assert list(frame["score"] > 0.5) == list(frame["label"] != frame["suggested"])


def test_leaving_out_in_closed_form_equals_fitting_again():
    features, targets = np.split(np.random.default_rng(0).normal(size=(12, 6)), [4], axis=1)
    again = Ridge(PENALTY, fit_intercept=False).fit(features[1:], targets[1:]).predict(features[:1])
    np.testing.assert_allclose(leave_one_out(features, targets)[:1], again)


@pytest.mark.parametrize("noise", [0, 1], ids=["separable", "noisy"])
def test_the_logistic_regression_is_scikit_learns(noise):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(500, 3)) * [1, 50, 0] + 3
    positive = features[:, 0] + noise * rng.normal(size=500) > 4
    reference = LogisticRegression(class_weight="balanced", tol=1e-9).fit(scale(features), positive)
    coefficients, intercept = logistic_regression(features, positive)
    expected = reference.decision_function(scale(features))
    np.testing.assert_allclose(features @ coefficients + intercept, expected, atol=1e-3)


def test_a_length_must_be_positive(planted):
    with pytest.raises(coalign.InputError, match="Received: 0"):
        audit.wrong_edges(planted.run, 0)


def test_the_command_writes_the_lists(planted):
    folder = planted.run.folder
    result = CliRunner().invoke(app, ["audit", str(folder), "--top", "5000"], catch_exceptions=False)
    wrong, missing = (pd.read_csv(folder / f"{name}_edges.csv", dtype=str) for name in ("wrong", "missing"))
    assert "wrong_edges.csv, with 1,150 rows" in result.output
    assert list(wrong)[:3] == list(missing)[:3] == ["source", "target", "score"]
    assert pairs(wrong.replace("'=first", "=first"))[:50] == pairs(audit.wrong_edges(planted.run, 50))
    assert "'=first" in set(wrong["source"])
    assert len(pd.read_csv(folder / "doubted_labels.csv")) == 160
