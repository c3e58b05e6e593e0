import numpy as np
import pytest

import tf_coalign as coalign
from benchmarks import synthetic
from tf_coalign.report import write_report

SPILLING = """return [...document.querySelectorAll('.card, table, svg, svg text')].filter(e => {
    const [box, room] = [e, e.parentElement.closest('svg, .card, body')].map(x => x.getBoundingClientRect());
    return box.left < room.left - 4 || box.right > room.right + 4;
}).map(e => e.outerHTML.slice(0, 100))"""


def texts(browser, selector):
    return [element.text for element in browser.find_elements("css selector", selector)]


def check_layout(browser, path):
    for width in (360, 1280):
        size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        browser.get(path.as_uri())
        assert browser.execute_script("return document.documentElement.scrollWidth") <= width
        assert browser.execute_script(SPILLING) == []
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert browser.get_log("browser") == []  # where a malformed chart or a blocked request would show


def test_text_shows_as_typed(browser, two_classes, markup):
    check_layout(browser, two_classes.folder / "report.html")
    assert browser.title == "run: tf-coalign report"
    assert texts(browser, "script, .node b, .tag i") == []
    snippets = texts(browser, "#wrong .node .text")
    assert len(snippets) == 16 and all(text.startswith(markup) for text in snippets)
    assert texts(browser, "#wrong .id")[0] == coalign.audit.wrong_edges(two_classes)["source"][0]
    assert sorted(texts(browser, "#map .legend li")) == ["</svg>$y$", '<i x="']
    assert texts(browser, "#confusion text")[:2] == ["</svg>$y$"] * 2
    assert texts(browser, ".tiles b")[0] == f"{two_classes.metrics['test']['roc_auc']:.1%}"


@pytest.mark.usefixtures("eager")
def test_large_numbers_fit(browser, tmp_path):
    nodes, edges = synthetic.generate(300, 600)
    nodes["label"] = 1e9 * np.random.default_rng(0).standard_t(2, 300) + 0.5
    run = coalign.train(coalign.read_graph(nodes, edges, label="label"), "gcn", updates=2, verbose=False)
    write_report(run, tmp_path / "page.html")
    check_layout(browser, tmp_path / "page.html")
    assert len(browser.find_elements("css selector", "#predictions .dot")) == run.metrics["test"]["nodes"]
    assert texts(browser, "#coverage .meter")[-1] == f"{run.metrics['test']['coverage']:.1%}"


@pytest.mark.usefixtures("eager")
def test_a_hundred_classes_with_long_names_fit(browser, tmp_path):
    nodes, edges = synthetic.generate(1000, 2000, classes=100)
    nodes["label"] += "_" + "W" * 80
    run = coalign.train(coalign.read_graph(nodes, edges, label="label"), "gcn", updates=2, verbose=False)
    write_report(run, tmp_path / "page.html")
    check_layout(browser, tmp_path / "page.html")
    assert len(browser.find_elements("css selector", "#classes .meter")) == 100
    assert len(browser.find_elements("css selector", "#map circle")) == 600
    assert (tmp_path / "page.html").stat().st_size < 300_000
