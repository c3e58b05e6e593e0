import numpy as np
import pandas as pd
import pytest

from tf_coalign.registry import MODELS, model_class


@pytest.fixture(scope="session")
def papers():
    """Makes nodes (`id`, `text`, `topic`) and edges for the given topics."""

    def make(topics, *, topical=0.8, homophily=0.9, degree=3):
        """`topical` is the share of a text's words that are its topic's own."""
        rng, topics = np.random.default_rng(0), np.array(topics)
        ids = np.array([f"p{number}" for number in range(len(topics))])
        words = [
            [f"{topic if rng.random() < topical else 'any'}{rng.integers(6)}" for _ in range(5)]
            for topic in topics
        ]
        source = np.repeat(np.arange(len(topics)), degree)
        target = [rng.choice(ids[topics == topics[i]] if rng.random() < homophily else ids) for i in source]
        nodes = pd.DataFrame({"id": ids, "text": map(" ".join, words), "topic": topics})
        return nodes, pd.DataFrame({"source": ids[source], "target": target})

    return make


@pytest.fixture
def short_epochs(monkeypatch):
    """Validates after every second update."""
    for module in ("fit_trials", "plan"):
        monkeypatch.setattr(f"tf_coalign.training.{module}.STEPS_PER_EXECUTION", 2)
    for name in MODELS:
        monkeypatch.setattr(model_class(name), "updates_per_epoch", 2)


@pytest.fixture(autouse=True)
def _no_report(monkeypatch):
    monkeypatch.setattr("tf_coalign.report.add_report", lambda run: None)
