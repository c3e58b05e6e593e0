"""Two exports that the tests share: CoAlign on plain text tables, and HANE on typed, multi-label ones."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest

import tf_coalign as coalign
from tests.optional import need
from tests.serving import tables


@dataclass
class Exported:
    graph: object
    model: object
    version: Path
    client: object
    nodes: object
    edges: object


def exported(model, graph, folder, nodes, edges):
    version = coalign.export(model, graph, folder)
    return Exported(graph, model, version, coalign.Client(folder), nodes, edges)


@pytest.fixture(scope="session")
def plain(tmp_path_factory):
    """Every part of CoAlign is on, and the calibration is not the identity."""
    nodes, edges = tables.papers()
    graph = coalign.read_graph(nodes, edges, label="topic", kinds={"title": "text"})
    parts = dict.fromkeys(["mixer", "labels", "ego", "tau", "rho", "affinity"], 1)
    recipe = coalign.Recipe("all", second_hops=(0.5, 0.3, 0.2), gamma=0.2, content_share=0.5, **parts)
    model = coalign.CoAlign(graph.spec, recipe=recipe, seed=0)
    model.compile()
    model.calibration.scale.assign([3.0, 3.0, 3.0])
    model.calibration.doubt.assign(0.05)
    model.calibration.shift.assign([0.1, 0.0, -0.1])
    return exported(model, graph, tmp_path_factory.mktemp("models") / "papers", nodes, edges)


@pytest.fixture(scope="session")
def typed(tmp_path_factory):
    """Trained by plain `fit`, then loaded from a `.keras` file."""
    import keras

    need("gensim")
    nodes, edges = tables.library()
    kinds = {"paper.title": "doc2vec", "author.bio": "text"}
    graph = coalign.read_graph(nodes, edges, label=["paper.tags", "author.tags"], kinds=kinds, directed=True)
    model, folder = coalign.HANE(graph.spec, hidden=8, seed=0), tmp_path_factory.mktemp("models")
    model.compile(jit_compile=False)
    model.fit(graph.dataset("train", content=False), epochs=2, verbose=0)
    model.save(folder / "model.keras")
    return exported(keras.saving.load_model(folder / "model.keras"), graph, folder / "library", nodes, edges)


@pytest.fixture
def arrivals():
    """Three new papers, with 0, 1 and 5 neighbours."""
    titles = ["orbit comet telescope", "enzyme protein", ""]
    nodes = pd.DataFrame({"id": ["n0", "n1", "n5"], "title": titles, "year": [2001, None, 2020]})
    ends = [("p10", "n1", 1.0), *(("n5", known, 2.5) for known in tables.ODD_IDS[-5:])]
    return nodes.assign(kind=["note", "never seen", ""]), pd.DataFrame(ends, columns=tables.EDGE_COLUMNS)
