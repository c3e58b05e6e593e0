import re

import numpy as np
import pandas as pd
import pytest
from sklearn.manifold import trustworthiness
from sklearn.metrics import confusion_matrix

import tf_coalign as coalign
from benchmarks import synthetic
from tests.small_graphs import plain_graph, typed_graph
from tf_coalign import report
from tf_coalign.audit.context import AuditContext
from tf_coalign.report import findings, learning, lists, quality
from tf_coalign.report.charts import Axis
from tf_coalign.report.embedding_map import tsne


def test_a_run_folder_has_the_verdict_and_the_repairs(two_classes):
    page = (two_classes.folder / "report.html").read_text("utf-8")
    (repair,) = two_classes.graph.tables.notes
    assert repair in page and two_classes.metrics["verdict"] in page
    assert "<script" not in page and not re.search(r"\b(src|href)=|url\(", page)
    assert "from a sample" not in page
    assert page == report.render(two_classes)


def test_confusion_and_calibration_count_the_test_nodes(two_classes):
    nodes = two_classes.graph.nodes("test")
    truth = two_classes.graph.tables.labels.matrix[nodes].toarray().argmax(axis=1)
    chosen, confidence = two_classes.probabilities[nodes].argmax(1), two_classes.probabilities[nodes].max(1)
    counts = np.zeros((2, 2), int)
    for row, column, count, _ in quality.confusion(two_classes, "test").cells:
        counts[row, column] = count
    np.testing.assert_array_equal(counts, confusion_matrix(truth, chosen))
    last = quality.calibration(two_classes, "test").bars[-1]
    assert last == pytest.approx((0.9, 1, (truth == chosen)[confidence >= 0.9].mean()))


def test_curves_are_the_history(two_classes):
    lines, epochs = learning.curves(two_classes)["losses"].lines, two_classes.history["gcn"]
    assert list(lines) == ["classification", "validation"]
    assert lines["classification"] == [[epoch["updates"], epoch["classification_loss"]] for epoch in epochs]


@pytest.mark.parametrize(("homophily", "words"), [(0.9, "probably help"), (0.25, "no clear sign")])
def test_the_estimate_tells_useful_edges_from_random_ones(homophily, words):
    graph = coalign.read_graph(*synthetic.generate(600, 3000, classes=4, homophily=homophily), label="label")
    assert words in findings.findings(AuditContext(coalign.Run(graph, None, {"edge_gain": None}, {}))).edges


def test_a_sample_is_declared(two_classes, monkeypatch):
    monkeypatch.setattr(lists, "SAMPLED_EDGES", 50)
    assert "from a sample" in report.render(two_classes)


@pytest.mark.usefixtures("eager")
def test_trust_is_drawn_for_real_edges_alone(monkeypatch):
    run = coalign.train(typed_graph(), options={"recipe": "sceptical"}, updates=1, verbose=False)
    chart, edges = learning.trust(run), sum(edges.matrix.nnz for edges in run.graph.edges.values())
    counts = np.array([share * edges for _, _, share in chart.bars])
    np.testing.assert_allclose(counts, counts.round())
    assert np.count_nonzero(counts) > 3
    assert 'aria-label="Edge trust"' in report.render(run)
    monkeypatch.setattr(learning, "WHOLE_UP_TO", 0)
    monkeypatch.setattr(learning, "SEEDS", 2)
    assert learning.trust(run) not in (None, chart)


@pytest.mark.usefixtures("eager")
@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("multi-label", "test average precision"),
        ("edgeless", "no test nodes"),
        ("featureless", "no attributes"),
    ],
)
def test_every_kind_of_graph_gets_a_page(kind, words):
    nodes = pd.DataFrame({"id": range(20), "y": list("ab") * 10})
    graph = {
        "multi-label": lambda: plain_graph(multi_label=True),
        "edgeless": lambda: coalign.read_graph(
            nodes.assign(x=np.arange(20) ** 0.5), label="y", fractions=(0.7, 0.3, 0)
        ),
        "featureless": lambda: coalign.read_graph(nodes, np.arange(18)[:, None] + [0, 2], label="y"),
    }[kind]()
    page = report.render(coalign.train(graph, "gcn", updates=1, verbose=False))
    assert words in page
    assert not re.search(r"\b(nan|inf)\b", page)
    assert ("Likely wrong edges" in page) == (kind != "edgeless")


@pytest.mark.usefixtures("eager")
def test_a_failed_page_warns_and_keeps_the_run(example_graph, monkeypatch, tmp_path):
    monkeypatch.setattr(report, "render", lambda run: 1 / 0)
    with pytest.warns(UserWarning, match="is kept, but has no report.html: ZeroDivisionError"):
        run = coalign.train(example_graph, "content", out=tmp_path, updates=1, verbose=False)
    assert coalign.load_run(tmp_path).metrics["test"] == run.metrics["test"]


def test_the_map_keeps_neighbours_together():
    rng = np.random.default_rng(0)
    vectors = np.repeat(np.eye(12), 25, axis=0) + rng.normal(0, 0.1, (300, 12))  # no plane shows them all
    assert trustworthiness(vectors, tsne(vectors)) > 0.98
    assert np.isfinite(tsne(np.zeros((3, 1)))).all()


def test_ticks_are_round_and_cover_the_values():
    assert Axis.over("", 0.13, 0.92).ticks == [0, 0.2, 0.4, 0.6, 0.8, 1]
    assert Axis.over("", 0, 0).ticks == [0, 0.2]
    assert Axis.over("", 0, 1, percent=True).text(0.925) == "92.5%"
