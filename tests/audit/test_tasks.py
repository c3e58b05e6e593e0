"""The audit on each task, and on each kind of model."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from scipy.special import logit

import tf_coalign as coalign
from tests.small_graphs import plain_graph, typed_graph
from tf_coalign import audit, report
from tf_coalign.audit import influence
from tf_coalign.tasks import Regression


class Sage(coalign.GraphModel):
    def __init__(self, spec, **options):
        super().__init__(spec, **options)
        self.project = coalign.layers.TypeProjection(spec, units=4, seed=0)

    def node_states(self, graph, training):
        own = tf.tanh(self.project(graph))
        return tf.concat([own, graph.neighbour_mean(own)], axis=1)


def ensemble(spec, seed):
    members = [coalign.AggregateMLP(spec, seed=seed), coalign.CoAlign(spec, recipe="sceptical", seed=seed)]
    return coalign.Ensemble(spec, members=members, factors=[0.5, 0.5])


def with_numbers(graph, values):
    labels, matrix = graph.tables.labels, np.full((graph.tables.node_count, 1), np.nan)
    matrix[: len(values), 0] = values
    return graph.with_labels(replace(labels, task=Regression(), matrix=matrix))


GRAPHS = {
    "classification": typed_graph,
    "multilabel": lambda: plain_graph(multi_label=True),
    "regression": lambda: with_numbers(typed_graph(), np.exp(np.arange(36) / 6)),
}


@pytest.mark.parametrize("model", [coalign.ResidualGNN, ensemble, Sage])
@pytest.mark.parametrize("task", GRAPHS)
def test_every_model_is_audited_explained_and_reported(untrained, monkeypatch, tmp_path, task, model):
    run = untrained(GRAPHS[task](), model)
    wrong, missing, labels = audit.write_lists(run, tmp_path).values()
    noun = "value" if task == "regression" else "class"
    assert f"source_{noun}" in wrong and list(labels)[:5] == [
        "id",
        "label",
        "score",
        "suggested",
        "predicted",
    ]
    assert all(len(frame) and frame["score"].between(0, 1).all() for frame in (wrong, missing, labels))
    answers = run.predictions().set_index("id").iloc[:, 0]
    assert list(labels["predicted"]) == list(answers[labels["id"]])
    page = report.render(run)
    assert "baseline" in page and ("Factor on the edge" in page) == (model is ensemble)
    for limit in (np.inf, 0):
        monkeypatch.setattr(influence, "WHOLE_UP_TO", limit)
        why = audit.explain(run, "n3")
        assert noun in why.neighbours and len(why.neighbours) and len(why.features)
        assert np.isfinite([*why.neighbours["effect"], *why.features["effect"]]).all()


def test_wild_numbers_are_doubted_and_put_right(planted, untrained):
    rng, graph = np.random.default_rng(0), planted.run.graph
    clean = 100.0 * (np.arange(320) // 8 % 4) - 50
    wild = np.isin(graph.ids(), list(planted.flipped))
    run = untrained(with_numbers(graph, clean + rng.normal(0, 10, 320) + 1000 * wild), coalign.AggregateMLP)
    doubted = audit.doubted_labels(run).query("score > 0.5")
    assert set(doubted["id"]) == planted.flipped
    np.testing.assert_allclose(doubted["suggested"], pd.Series(clean, graph.ids())[doubted["id"]], atol=150)


def test_a_model_that_reads_a_label_does_not_vouch_for_it(planted, untrained):
    graph = planted.run.graph
    echo = graph.spec.task.histogram(graph.tables.labels.matrix) * 0.96 + 0.01
    sure, blank = (audit.doubted_labels(untrained(graph, ensemble, p), None) for p in (echo, echo * 0 + 0.25))
    pd.testing.assert_frame_equal(sure.drop(columns="predicted"), blank.drop(columns="predicted"))
    assert set(sure.query("score > 0.5")["id"]) == planted.flipped


def test_an_only_neighbour_counts_although_a_mean_ignores_its_weight(untrained):
    graph = plain_graph(sparse=False)
    (given,) = graph.tables.relations
    node = np.flatnonzero(np.bincount(np.r_[given.source, given.target]) == 1)[0]
    kept = (given.source != node) & (given.target != node)
    rest = replace(given, source=given.source[kept], target=given.target[kept], weight=given.weight[kept])
    run = untrained(graph, Sage)
    why = audit.explain(run, f"n{node}")
    alone = coalign.Run(graph.with_tables(replace(graph.tables, relations=(rest,))), run.model)
    fall = logit(why.probability) - logit(alone.predictions()[f"p_{why.label}"][node])
    assert list(why.neighbours["effect"]) == [pytest.approx(fall, abs=1e-4)]


def test_an_effect_on_a_number_is_in_the_users_units(untrained):
    graph = GRAPHS["regression"]()
    run = untrained(graph, Sage)
    why = audit.explain(run, "n3", top=None)
    first = why.features.query("where == 'own'").iloc[0]
    values = graph.features["paper"].toarray()
    values[3, graph.encoders["paper"].names.index(first["feature"])] *= 0.98
    features = {**graph.features, "paper": values}
    nudged = coalign.Graph(graph.tables, encoders=graph.encoders, spec=graph.spec, features=features)
    fall = why.label - coalign.Run(nudged, run.model).predictions()["value"][3]
    assert first["effect"] == pytest.approx(fall / 0.02, rel=0.1)
    assert "with a 90% interval from" in str(why) and why.probability is None
    with pytest.raises(coalign.InputError, match="predicts a number"):
        audit.explain(run, "n3", label="a")
