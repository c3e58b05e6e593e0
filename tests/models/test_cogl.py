import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy.special import softmax

from tests import reference as ref
from tests.small_graphs import plain_graph
from tf_coalign import GCN, CoGL, ContentOnly
from tf_coalign.graph.view import view_of
from tf_coalign.ops.random_masks import RandomMasks


def sharpened(model):
    """Larger weights, so that the content graph is far from uniform and every term matters."""
    for weight in model.optimized_weights:
        weight.assign(weight * 4)
    return model


def weights_of(model):
    graph = model.content_graph
    return [model.first.projection.kernels[0], model.second.kernel, graph.projection.kernels[0], graph.scale]


def branches(graph, pairs, weights):
    w_1, w_2, w_p, w_c = weights
    x = ref.dense(graph.features["node"])
    allowed = (
        True
        if pairs == "all"
        else (ref.dense(graph.content_neighbours["node"]) > 0) | np.eye(len(x), dtype=bool)
    )
    topology = ref.two_layers(ref.normalised(ref.adjacency(graph.tables)), x, w_1, w_2)
    return topology, ref.two_layers(ref.content_network(x, w_p, w_c[:, 0], allowed), x, w_1, w_2)


def supervised_and_content(graph, topology, content, alpha):
    train, x = graph.nodes("train"), ref.dense(graph.features["node"])
    classification = ref.cross_entropy(topology[train], ref.dense(graph.tables.labels.matrix)[train])
    return classification + alpha * ref.reconstruction(softmax(x, axis=1), softmax(content, axis=1))


@pytest.mark.parametrize(("pairs", "sparse"), [("all", True), ("nearest", True), ("nearest", False)])
def test_equations_3_to_8(check_against, pairs, sparse):
    graph = plain_graph(48, sparse=sparse)
    model = sharpened(CoGL(graph.spec, pairs=pairs, hidden=6, content_units=5, alpha=30, dropout=0, seed=1))
    tensor = graph.tensor("train")

    def loss():
        view = view_of(tensor, graph.spec)
        return sum(
            weight * value
            for weight, value in model.loss_terms(view, model.forward(view, RandomMasks(1))).values()
        )

    check_against(
        loss, weights_of(model), lambda w: supervised_and_content(graph, *branches(graph, pairs, w), 30)
    )


def test_a_step_updates_the_discriminator_and_then_the_generator_against_it(monkeypatch):
    graph, rate = plain_graph(48), 0.5
    options = {"hidden": 6, "content_units": 5, "dropout": 0, "weight_decay": 0.01, "seed": 1}
    model = sharpened(CoGL(graph.spec, pairs="nearest", samples=48, adversarial_scale=1, **options))
    model.compile(keras.optimizers.SGD(rate), keras.optimizers.SGD(rate), run_eagerly=True)
    monkeypatch.setattr(RandomMasks, "integers", lambda self, count, below: tf.range(count))
    variables = weights_of(model), model.discriminator.weights
    generator, judge = ([ref.dense(v.numpy()) for v in side] for side in variables)
    model.train_on_batch(graph.tensor("train"))
    new_generator, new_judge = ([ref.dense(v.numpy()) for v in side] for side in variables)

    def equation_9(weights):
        fake, real = (
            ref.discriminate(softmax(side, axis=1), *weights)
            for side in branches(graph, "nearest", generator)
        )
        return -np.log(real).mean() - np.log(1 - fake).mean()

    def equation_10(weights):
        topology, content = branches(graph, "nearest", weights)
        fooled = -np.log(ref.discriminate(softmax(topology, axis=1), *new_judge)).mean()
        decay = 0.01 / 2 * sum(np.sum(w**2) for w in weights[:3])
        return supervised_and_content(graph, topology, content, 0.4) + 0.8 * fooled + decay

    for loss, before, after in [(equation_9, judge, new_judge), (equation_10, generator, new_generator)]:
        steps = [(old - new) / rate for old, new in zip(before, after, strict=True)]
        np.testing.assert_allclose(
            [np.sum(step**2) for step in steps], ref.slopes(loss, before, steps), rtol=1e-2
        )


def test_alternations_repeat_both_updates():
    graph = plain_graph()
    model = CoGL(graph.spec, pairs="nearest", alternations=3, samples=10, seed=0)
    model.compile(run_eagerly=True)
    model.train_on_batch(graph.tensor("train"))
    assert [int(optimizer.iterations) for optimizer in model.optimizers] == [3, 3]


def test_size_picks_the_form_of_the_content_graph():
    assert CoGL(plain_graph(40).spec).pairs == "all"
    assert CoGL(plain_graph(2100).spec).pairs == "nearest"


@pytest.mark.parametrize("cls", [GCN, ContentOnly])
def test_baselines_are_equation_6(cls):
    graph = plain_graph()
    model = cls(graph.spec, seed=0)
    a = ref.normalised(ref.adjacency(graph.tables) * (cls is GCN))
    kernels = model.first.projection.kernels[0].numpy(), model.second.kernel.numpy()
    expected = softmax(ref.two_layers(a, ref.dense(graph.features["node"]), *kernels), axis=1)
    np.testing.assert_allclose(model(graph.tensor("val")), expected[graph.nodes("val")], atol=1e-6)
