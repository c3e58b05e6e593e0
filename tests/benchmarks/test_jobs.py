"""The measures of the real jobs, on small synthetic ones."""

import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from benchmarks import baseline, job_run, synthetic, tuned
from benchmarks.holdout import without
from benchmarks.job_list import Job
from benchmarks.peers.job_tables import read_job, row_means
from benchmarks.script import run_child
from tf_coalign.cli.inputs import Input


@pytest.fixture
def job(tmp_path, monkeypatch):
    monkeypatch.setenv("TF_COALIGN_DATA", str(tmp_path))
    (folder := tmp_path / "jobs" / "small").mkdir(parents=True)
    nodes, edges = synthetic.generate(300, classes=2)
    nodes = nodes.assign(team=np.resize(list("abcde"), 300), part=np.resize(["train", "val", "test"], 300))
    nodes.to_csv(folder / "nodes.csv.gz", index=False)
    edges.to_csv(folder / "edges.csv.gz", index=False)
    return Job("small", "label", "roc_auc", {"link": ["team"]})


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(0, 1000))
def test_the_baselines_aggregates_match_a_dense_version_without_own_labels(seed):
    rng = np.random.default_rng(seed)
    dense = np.triu(rng.random((9, 9)) < 0.25, 1).astype(float)
    dense += dense.T
    adjacency, values, train = sp.csr_array(dense), rng.normal(size=(9, 2)), np.arange(5)
    extremes = [[*values[r > 0].max(0), *values[r > 0].min(0)] if r.any() else [0] * 4 for r in dense]
    np.testing.assert_allclose(baseline.extremes(adjacency, values), extremes)

    mean = dense / dense.sum(1, keepdims=True).clip(1)
    hops = [(hop * (1 - np.eye(9)))[:, train] for hop in (mean, mean @ mean)]
    expected = np.hstack([hop @ values[train] / hop.sum(1, keepdims=True).clip(1e-9) for hop in hops])
    found = baseline.label_means(row_means(adjacency), values[train], train)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_the_baseline_learns_and_its_features_owe_nothing_to_held_labels(job):
    tables = read_job(job.folder, job.label)
    assert baseline.fit(tables, job.score)["test"][job.score] > 0.9
    other = tables.target.copy()
    other[np.r_[tables.parts["val"], tables.parts["test"]]] = "class_0"
    first, second = (baseline.features(t, regression=False) for t in (tables, tables._replace(target=other)))
    assert (first != second).nnz == 0


def test_roc_auc_is_recovered_from_labels_and_their_probabilities(job, tmp_path):
    nodes = pd.read_csv(job.files["nodes"])
    truth, test = nodes["label"] == "class_1", nodes["part"] == "test"
    chance = 0.3 * truth + 0.7 * np.random.default_rng(0).random(300)
    label = np.where(chance > 0.5, "class_1", "class_0")
    frame = pd.DataFrame({"id": nodes["id"], "label": label, "probability": np.maximum(chance, 1 - chance)})
    frame[::-1].to_csv(tmp_path / "predictions.csv", index=False)
    found = job_run.roc_auc(job, tmp_path / "predictions.csv", "test")
    assert found == pytest.approx(roc_auc_score(truth[test], chance[test]))


def test_held_nodes_take_their_edges_and_links_with_them(job):
    tables = Input(**job.options)()
    smaller, new = without(tables, np.arange(tables.node_count) < 7)
    assert smaller.node_count == tables.node_count - 7
    assert [list(cells) for cells in new.links.values()] == [list("abcdeab")]
    for whole, left in zip(tables.relations, smaller.relations, strict=True):
        assert len(left.source) + len(new.edges[whole.key]) == len(whole.source) > len(left.source)


def test_the_peer_reaches_a_score_at_the_first_best_epoch_that_has_it():
    run = {"cpu": 9, "curve": [{"cpu": 1, "test": 0.5}, {"cpu": 2, "test": 0.8}, {"cpu": 3, "test": 0.7}]}
    assert [tuned.time_to(run, score) for score in (0.7, 0.9)] == [("", 2), ("over ", 9)]


def test_a_child_is_measured_and_its_failure_is_shown():
    done = run_child(sys.executable, "-c", "print(len(b'x' * 10**8))")
    assert done.output == "100000000\n"
    assert done.gigabytes >= 0.1
    with pytest.raises(SystemExit, match="the cause"):
        run_child(sys.executable, "-c", "raise SystemExit('the ' + 'cause')")
