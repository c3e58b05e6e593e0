from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf

from tests.serving.tables import library
from tests.small_graphs import plain_graph, typed_graph
from tf_coalign import GCN, HANE, InputError, read_graph
from tf_coalign.graph._tfgnn import tfgnn
from tf_coalign.graph.batches.sampler import sample_entries
from tf_coalign.graph.view import view_of
from tf_coalign.ops.random_masks import RandomMasks


def test_entries_are_distinct_and_equally_likely():
    indptr, rng = np.array([0, 3, 3, 26]), np.random.default_rng(0)
    draws = [sample_entries(indptr, np.arange(3), 5, rng) for _ in range(3000)]
    assert all(len(set(entries)) == 8 and taken.tolist() == [3, 0, 5] for entries, taken in draws)
    shares = np.bincount(np.concatenate([entries for entries, _ in draws])) / len(draws)
    np.testing.assert_allclose(shares, [1] * 3 + [5 / 23] * 23, atol=0.03)


@pytest.mark.parametrize(("cls", "options"), [(GCN, {}), (HANE, {}), (HANE, {"depth": 1})])
def test_a_batch_with_every_neighbour_gives_the_whole_graphs_answers(cls, options):
    graph = typed_graph(120)
    model = cls(graph.spec, hidden=4, seed=0, **options)
    batches = graph.batches(7, fanout=(99, 99), content=False)
    batches.lengths = {key: 2 * length for key, length in batches.lengths.items()}
    whole = model(graph.tensor("train", content=False)).numpy()
    for step in range(3):
        found = model(batches.tensor(step)).numpy()
        chosen = np.sort(batches._order(0)[step :: batches.steps_per_epoch])
        np.testing.assert_allclose(found[: len(chosen)], whole[chosen], atol=1e-5)


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_leaving_out_the_far_nodes_changes_no_gradient(depth):
    graph = typed_graph(120)
    model = HANE(graph.spec, hidden=4, depth=depth, seed=0)
    view = view_of(graph.batches(7, fanout=(3, 2), content=False).tensor(1), graph.spec)
    assert view.trim_to_layer(0).count < view.trim_to_layer(1).count < view.count

    def gradients(view):
        with tf.GradientTape() as tape:
            loss = model.task_loss(view.seeds, model.forward(view, RandomMasks()).logits)
        return map(tf.convert_to_tensor, tape.gradient(loss, model.trainable_weights))

    for found, expected in zip(gradients(view), gradients(replace(view, hop_blocks=())), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-6)


def seeds_of(batch, graph):
    """Finds the readout nodes by their features, which are unique."""
    seeds = view_of(batch, graph.spec).seeds
    rows = batch.node_sets["node"]["features"].numpy()[seeds.node.numpy()[seeds.weight.numpy() > 0]]
    return [int(np.abs(graph.features["node"] - row).sum(axis=1).argmin()) for row in rows]


def test_each_epoch_has_every_seed_once_in_batches_of_one_shape():
    graph = plain_graph(200, sparse=False)
    dataset = graph.dataset("train", batch_size=16, fanout=(3, 2), unlabelled=5)
    epochs = [[seeds_of(batch, graph) for batch in dataset] for _ in range(2)]
    assert epochs[0] != epochs[1]
    for epoch in epochs:
        assert sorted(seed for batch in epoch for seed in batch) == graph.nodes("train").tolist()
    parts = tf.nest.flatten(dataset.element_spec, expand_composites=True)
    assert all(part.shape.is_fully_defined() for part in parts)


def test_a_batch_that_overflows_loses_neighbours_and_no_seed():
    graph = plain_graph(200, sparse=False)
    batches = graph.batches(16, content=False)
    full, readout = batches.arrays(0)
    batches.lengths["nodes", "node"] = 40
    small, kept = batches.arrays(0)
    assert 16 < small["nodes"]["node"]["present"].sum() <= 40 < full["nodes"]["node"]["present"].sum()
    np.testing.assert_equal(kept, readout)


def test_only_training_is_sampled():
    with pytest.raises(InputError, match="Only the 'train' split"):
        plain_graph().dataset("val", batch_size=8)


def test_a_model_refuses_a_graph_that_was_encoded_differently():
    with pytest.raises(InputError, match="like=graph"):
        GCN(plain_graph().spec)(typed_graph().tensor())


@pytest.mark.parametrize("label", [["paper.tags"], ["paper.tags", "author.tags"]])
def test_tensors_have_tfgnns_structured_readout(label):
    graph = read_graph(*library(), label=label)
    for tensor in (*map(graph.tensor, ("train", "all")), graph.batches(7, fanout=(3, 2)).tensor(1)):
        tfgnn.validate_graph_tensor_for_readout(tensor, ["seed"])
        targets = tensor.node_sets["_readout"]["target"].numpy()
        read = tfgnn.structured_readout(tensor, "seed", feature_name="labels").numpy()
        scored = ~np.isnan(targets[:, 0])
        assert len(read) == len(targets)
        np.testing.assert_array_equal(read[scored, : targets.shape[1]], targets[scored])
