"""The choice between the whole graph and sampled batches."""

from dataclasses import replace

import pytest

import tf_coalign as coalign
from tests.small_graphs import plain_graph
from tf_coalign.training.plan import FAR_FANOUT, far_fanout, make_plan
from tf_coalign.training.settings import Settings


def test_a_fanout_or_replicas_ask_for_sampling():
    graph = plain_graph()
    assert make_plan(graph, coalign.GCN, Settings("gcn")).batch_size is None
    assert make_plan(graph, coalign.GCN, Settings("gcn"), replicas=2).batch_size
    assert make_plan(graph, coalign.GCN, Settings("gcn", fanout=(3, 2))).fanout == (3, 2)


@pytest.mark.parametrize(("options", "replicas"), [({"batch_size": 8}, 1), ({"fanout": (2,)}, 1), ({}, 2)])
def test_a_model_that_cannot_be_sampled_says_so_at_once(options, replicas):
    with pytest.raises(coalign.InputError, match="from the whole graph"):
        make_plan(plain_graph(), coalign.AggregateMLP, Settings("aggregates", **options), replicas)


@pytest.mark.parametrize(("degree", "hops"), [(2, 4), (30, 3)])
def test_few_labels_are_sampled_as_far_as_a_batch_has_room(degree, hops):
    spec = plain_graph().spec
    spec = replace(spec, edge_sets=(replace(spec.edge_sets[0], degree=degree),))
    assert far_fanout(spec, 300) == FAR_FANOUT[:hops]
