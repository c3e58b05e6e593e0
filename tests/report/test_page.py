import re
import shutil
from dataclasses import replace
from pathlib import Path

import markupsafe
import numpy as np
import pandas as pd
import pytest
from sklearn.manifold import trustworthiness

import tf_coalign as coalign
from benchmarks import synthetic
from tests.small_graphs import plain_graph, typed_graph
from tf_coalign import report
from tf_coalign.audit.context import AuditContext
from tf_coalign.report import findings, learning, lists
from tf_coalign.report.charts import Axis
from tf_coalign.report.tsne import tsne
from tf_coalign.tasks.panels import Scale


def test_a_run_folder_has_the_verdict_and_the_repairs(two_classes):
    page = (two_classes.folder / "report.html").read_text("utf-8")
    (repair,) = two_classes.graph.tables.notes
    assert repair in page and markupsafe.escape(two_classes.metrics["verdict"]) in page
    assert "<script" not in page and not re.search(r"\b(src|href)=|url\(", page)
    assert "from a sample" not in page
    assert page == report.render(two_classes)


def test_two_classes_show_their_baselines_and_their_threshold(two_classes):
    page, chance = report.render(two_classes), two_classes.metrics["baselines"]["chance"]
    assert f"baseline {chance['average_precision']:.1%} (chance)" in page and "(commonest class)" in page
    assert "from a probability of 0.5. " in page


def test_curves_are_the_history(two_classes):
    lines, epochs = learning.search_panels(two_classes)[-1].parts[0].lines, two_classes.history["gcn"]
    assert list(lines) == ["classification", "validation"]
    assert lines["classification"].tolist() == [[e["updates"], e["classification_loss"]] for e in epochs]


def test_the_search_lists_the_members_first_and_survives_a_diverged_candidate(two_classes):
    best = two_classes.metrics["candidates"]["gcn"] | {"val_quality": 0.75}
    candidates = {"wild": {"status": "diverged"}, "slow": best | {"status": "dropped"}, "gcn": best}
    search = {"candidates": candidates, "members": {"gcn": 0.6, "slow": 0.4}}
    run = replace(
        two_classes, metrics=two_classes.metrics | search, history={**two_classes.history, "wild": []}
    )
    assert learning.search_panels(run)[0].parts[0].rows == [
        ["gcn", "finished", "0.750", "60%"],
        ["slow", "stopped early", "0.750", "40%"],
        ["wild", "diverged", "", ""],
    ]


@pytest.mark.parametrize("model", ["sceptical", "multilabel-doc2vec"])
def test_a_run_of_format_1_gets_a_page_and_an_audit(model, tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "formats" / "1-models.zip", tmp_path)
    run = coalign.load_run(tmp_path / model / "run")
    page = report.render(run)
    assert f"<b>{run.metrics['test']['macro_f1']:.1%}</b>test macro-F1" in page and "baseline" in page
    assert all(map(len, coalign.audit.write_lists(run, tmp_path).values()))
    assert len(coalign.audit.explain(run, run.graph.ids()[0]).features)


@pytest.mark.parametrize(("homophily", "words"), [(0.9, "probably help"), (0.25, "no clear sign")])
def test_the_estimate_tells_useful_edges_from_random_ones(homophily, words):
    graph = coalign.read_graph(*synthetic.generate(600, 3000, classes=4, homophily=homophily), label="label")
    assert words in findings.findings(AuditContext(coalign.Run(graph, None))).edges


def test_a_sample_is_declared(two_classes, monkeypatch):
    monkeypatch.setattr(lists, "SAMPLED_EDGES", 50)
    assert "from a sample" in report.render(two_classes)


@pytest.mark.usefixtures("eager")
def test_trust_is_drawn_for_real_edges_alone(monkeypatch):
    run = coalign.train(typed_graph(), options={"recipe": "sceptical"}, updates=1, verbose=False)
    chart, edges = (
        learning.trust(AuditContext(run)),
        sum(edges.matrix.nnz for edges in run.graph.edges.values()),
    )
    counts = np.array([share * edges for _, _, share in chart.bars])
    np.testing.assert_allclose(counts, counts.round())
    assert np.count_nonzero(counts) > 3
    assert 'aria-label="Edge trust"' in report.render(run)
    monkeypatch.setattr(learning, "WHOLE_UP_TO", 0)
    monkeypatch.setattr(learning, "SEEDS", 2)
    assert learning.trust(AuditContext(run)) not in (None, chart)


@pytest.mark.usefixtures("eager")
@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("multi-label", "test average precision"),
        ("edgeless", "no test nodes"),
        ("regression", "test RMSE"),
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
        "regression": lambda: coalign.read_graph(
            nodes.assign(y=np.arange(20) ** 0.5), np.arange(18)[:, None] + [0, 2], label="y"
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
    assert list(Axis.over(Scale(""), [0.13, 0.92]).ticks) == [0, 0.2, 0.4, 0.6, 0.8, 1]
    assert Axis.over(Scale("", percent=True), [0]).ticks == {0: "0%", 0.2: "20%"}
