from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import logit
from typer.testing import CliRunner

import tf_coalign as coalign
from tests.small_graphs import plain_graph, typed_graph
from tf_coalign.audit import explain, influence
from tf_coalign.cli import app

STEP = 0.02


def nudged(run, untrained, *, features=None, relations=None):
    """The same model on a slightly different graph."""
    graph = run.graph
    tables = replace(graph.tables, relations=relations or graph.tables.relations)
    other = coalign.Graph(
        tables, encoders=graph.encoders, spec=graph.spec, features=features or graph.features
    )
    return untrained(other, lambda spec, seed: run.model)


@pytest.mark.parametrize(
    ("graph", "model"),
    [
        (typed_graph(), coalign.HANE),
        (typed_graph(), coalign.GCN),
        (plain_graph(sparse=False, multi_label=True), coalign.CoGL),
    ],
    ids=["typed-hane", "typed-gcn", "dense-multi-label-cogl"],
)
def test_effects_are_the_slopes_of_the_log_odds(untrained, graph, model):
    run, name, node = untrained(graph, model), graph.spec.labelled[0], 4
    why = explain(run, "n4", top=None)

    def slope(**change):
        runs = run, nudged(run, untrained, **change)
        before, after = (
            logit(r.answers([node])["probabilities"][0, "abc".index(why.label)].astype(float)) for r in runs
        )
        return pytest.approx((before - after) / STEP, rel=0.1, abs=1e-4)

    for where, rows in [("own", [node]), ("nearby", np.delete(np.arange(len(graph.ids())), node))]:
        first = why.features[(why.features["where"] == where) & (why.features["type"] == name)].iloc[0]
        values = sp.csr_array(graph.features[name]).toarray()
        values[rows, graph.encoders[name].names.index(first["feature"])] *= 1 - STEP
        assert first["effect"] == slope(features={**graph.features, name: values})

    first = why.neighbours.iloc[0]
    ends, relations = {(name, node), (first["type"], int(first["id"][1:]))}, []
    for r in graph.tables.relations:
        joins = [
            {(r.source_type, s), (r.target_type, t)} == ends for s, t in zip(r.source, r.target, strict=True)
        ]
        factor = 1 - STEP * np.array(joins, np.float32) * (r.key == first["relation"])
        relations.append(replace(r, weight=r.weight * factor))
    assert first["effect"] == slope(relations=tuple(relations))


def test_a_trained_model_names_the_word_of_the_class(planted):
    why = explain(planted.run, "011")
    assert (why.label, why.probability) == ("c1", pytest.approx(planted.run.predictions()["p_c1"][11]))
    assert list(why.features.iloc[0][["feature", "column"]]) == ["class1", "text"]
    assert why.features["effect"].iloc[0] > 0
    against = explain(planted.run, "011", label="c2").features.set_index(["feature", "where"])["effect"]
    assert against["class1", "nearby"] < 0


def test_a_sampled_neighbourhood_that_holds_everything_explains_alike(untrained, monkeypatch):
    run = untrained(typed_graph())
    whole = explain(run, "n3")
    monkeypatch.setattr(influence, "WHOLE_UP_TO", 0)
    monkeypatch.setattr(influence, "FANOUT", (100, 100))
    sampled = explain(run, "n3")
    assert list(sampled.neighbours["id"]) == list(whole.neighbours["id"])
    np.testing.assert_allclose(sampled.features["effect"], whole.features["effect"], rtol=1e-4)
    assert explain(run, "n35").neighbours.empty  # isolated, so its sample holds no other type


def test_coalign_names_only_real_neighbours_and_a_content_model_none(untrained):
    graph = typed_graph()
    why = explain(untrained(graph, coalign.CoAlign, recipe="sceptical"), "n3", top=None)
    cites = graph.edges["paper:cites:paper"].matrix.toarray()
    named = why.neighbours.query("type == 'paper'")["id"]
    assert set(named) == {f"n{k}" for k in np.flatnonzero(cites[3] + cites[:, 3])}
    assert np.isfinite(why.features["effect"]).all()
    alone = explain(untrained(graph, coalign.ContentOnly), "n3")
    assert set(alone.features["where"]) == {"own"}
    assert "Neighbours: none has an effect." in str(alone)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"node": "11"}, "has the id '11'"),
        ({"node": "011", "label": "x"}, "The classes are"),
        ({"node": "011", "node_type": "x"}, "predicts for nodes of the types"),
    ],
)
def test_bad_arguments_name_their_cause(planted, arguments, message):
    with pytest.raises(coalign.InputError, match=message):
        explain(planted.run, **arguments)


def test_the_command_explains_a_node(planted):
    arguments = ["audit", str(planted.run.folder), "--node", "011", "--top", "3"]
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.output == f"{explain(planted.run, '011', top=3)}\n"
    assert result.output.startswith("011 is c1 with probability")
