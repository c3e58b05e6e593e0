"""Who goes on in a race, and how a run goes through its graph."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from tf_coalign.training.entrants import line_up
from tf_coalign.training.race import Race

import tf_coalign as coalign
from tests.small_graphs import plain_graph
from tf_coalign.training.plan import FAR_FANOUT, far_fanout, make_plan
from tf_coalign.training.settings import Settings


def cut(scores, *, diverged=(), validation=100):
    """The entrants that go on, after a first round with these scores."""
    graph, settings = plain_graph(), Settings(options={"recipe": ["plain", "blended", "deep", "similar"]})
    entrants = line_up(graph.spec, settings, share_programs=True)
    for place, (entrant, score) in enumerate(zip(entrants, scores, strict=True)):
        entrant.history = [{"updates": 100, "val_score": score}]
        entrant.status = "diverged" if place in diverged else "running"
    race = Race(graph, entrants, make_plan(graph, settings), 0)
    race.validation = np.arange(validation)
    race._cut()
    return [place for place, entrant in enumerate(entrants) if entrant.status == "running"]


def test_three_go_on_if_they_are_near_the_leader():
    assert cut([0.79, 0.8, 0.785, 0.795]) == [0, 1, 3]
    assert cut([0.79, 0.8, 0.785, 0.799], validation=25_000) == [1, 3]


def test_a_diverged_leader_knocks_out_nobody():
    assert cut([0.9, 0.7, 0.69, 0.5], diverged=[0]) == [1, 2]


def test_a_fanout_asks_for_sampling():
    graph = plain_graph()
    assert make_plan(graph, Settings("gcn")).batch_size is None
    assert make_plan(graph, Settings("gcn", fanout=(3, 2))).fanout == (3, 2)


@pytest.mark.parametrize(("degree", "hops"), [(2, 4), (30, 3)])
def test_few_labels_are_sampled_as_far_as_a_batch_has_room(degree, hops):
    spec = plain_graph().spec
    spec = replace(spec, edge_sets=(replace(spec.edge_sets[0], degree=degree),))
    assert far_fanout(spec, 300) == FAR_FANOUT[:hops]


def test_many_labels_learn_from_the_number_of_words():
    rng = np.random.default_rng(0)
    label = np.arange(400) % 2
    texts = [" ".join(f"w{word}" for word in rng.choice(60, 5 + 4 * k, replace=False)) for k in label]
    graph = coalign.read_graph(pd.DataFrame({"id": range(400), "text": texts, "y": label}), label="y")
    run = coalign.train(graph, options={"recipe": "content-only"}, verbose=False)
    assert run.metrics["test"]["accuracy"] > 0.95
