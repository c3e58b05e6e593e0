"""Features that stay on disk, with the limit lowered so that a small matrix counts as large."""

import numpy as np
import pytest

import tf_coalign as coalign
from tests.training.quick import probabilities
from tf_coalign import arrays


@pytest.mark.usefixtures("eager")
@pytest.mark.parametrize("model", ["coalign", "hane", "aggregates"])
def test_mapped_features_give_the_same_run_and_are_never_one_tensor(model, monkeypatch, tmp_path):
    rng = np.random.default_rng(0)
    np.save(tmp_path / "x.npy", rng.normal(size=(200, 40)).astype(np.float32))
    edges, label = rng.integers(200, size=(500, 2)), rng.integers(3, size=200)
    options = {
        "coalign": {"options": {"recipe": "sceptical"}, "batch_size": 32},
        "hane": {"batch_size": 32},
        "aggregates": {"class_weight": {0: 3.0}},
    }[model]

    def train(**more):
        graph = coalign.read_graph(np.load(tmp_path / "x.npy", mmap_mode="r"), edges, label=label)
        return coalign.train(graph, model, updates=2, verbose=False, **options, **more)

    expected = probabilities(train())
    monkeypatch.setattr(arrays, "LARGE_BYTES", 10_000)
    monkeypatch.setattr(arrays, "BLOCK_VALUES", 1000)
    monkeypatch.setattr(coalign.Graph, "tensor", lambda *_, **__: pytest.fail("made one tensor"))
    run = train(out=tmp_path / "run")
    assert all(isinstance(held["node"], np.memmap) for held in (run.graph.features, run.graph.unit_rows))
    np.testing.assert_allclose(probabilities(run), expected, atol=1e-5)
    np.testing.assert_allclose(probabilities(coalign.load_run(tmp_path / "run")), expected, atol=1e-5)


@pytest.mark.usefixtures("eager")
def test_the_default_search_keeps_mapped_features_on_disk(monkeypatch, tmp_path):
    rng = np.random.default_rng(0)
    np.save(tmp_path / "x.npy", rng.normal(size=(200, 40)).astype(np.float32))
    monkeypatch.setattr(arrays, "LARGE_BYTES", 10_000)
    monkeypatch.setattr(coalign.Graph, "tensor", lambda *_, **__: pytest.fail("made one tensor"))
    features = np.load(tmp_path / "x.npy", mmap_mode="r")
    graph = coalign.read_graph(features, rng.integers(200, size=(500, 2)), label=rng.integers(3, size=200))
    run = coalign.train(graph, updates=1)
    assert len(run.history) > 1 and np.isfinite(probabilities(run)).all()
