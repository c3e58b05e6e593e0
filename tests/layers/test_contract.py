"""What every layer promises: on our padded tensors, on TF-GNN's own, and inside a user's model."""

import json

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.small_graphs import plain_graph, tfgnn_tensor, typed_graph
from tf_coalign import InputError, layers
from tf_coalign.graph.view import view_of

WIDTH = 4


def of_states(layer, graph, x):
    return layer(graph, x)


def of_features(layer, graph, x):
    return layer(graph)


def trusted_sum(layer, graph, x):
    edges = view_of(graph, layer.spec).adjacency
    return edges.weighted(edges.weight * layer(graph, tf.nn.softmax(x), tau=1.0, rho=1.0)).pool(x)


def content_product(layer, graph, x):
    return layer(graph, {"x": WIDTH})(x, "x")


CASES = {  # each gives a row for each node
    "TypeProjection": ({"units": 3}, of_features),
    "GraphConvolution": ({"units": 3, "input_width": WIDTH}, of_states),
    "GraphConvolution of features": ({"units": 3}, of_features),
    "ContentGraph": ({"units": 3, "pairs": "nearest"}, content_product),
    "ContentGraph of all pairs": ({"units": 3, "pairs": "all"}, content_product),
    "ContentAffinity": ({"units": 3}, lambda layer, graph, x: layer(graph)(x, "x")),
    "ContentLength": ({"units": 3}, of_features),
    "NeighbourAttention": ({}, of_states),
    "EdgeTrust": ({}, trusted_sum),
    "PiecewiseLinearBins": ({}, of_features),
    "RelationMixer": ({"units": 3, "input_width": WIDTH}, of_states),
    "ResidualBlock": ({"units": WIDTH}, of_states),
    "TermWeighting": ({}, lambda layer, graph, x: layer(graph)[1]),
}
WITHOUT_GRAPH = {
    "Discriminator": {"input_width": WIDTH},
    "Calibration": {"classes": WIDTH, "multi_label": False},
}


def make(name, spec):
    return getattr(layers, name.split()[0])(spec, seed=0, **CASES[name][0])


def reloaded(layer):
    copy = keras.layers.deserialize(json.loads(json.dumps(keras.layers.serialize(layer))))
    copy.set_weights(layer.get_weights())
    assert json.dumps(copy.get_config(), sort_keys=True) == json.dumps(layer.get_config(), sort_keys=True)
    return copy


@pytest.fixture(scope="module", params=["one node set", "three node sets"])
def graph(request):
    return plain_graph(sparse=False) if request.param == "one node set" else typed_graph()


def states_of(graph):
    return tf.random.stateless_normal([graph.tables.node_count, WIDTH], [0, 1])


def any_size(tensor):
    return tensor.spec.relax(num_components=True, num_nodes=True, num_edges=True)


def test_every_public_layer_has_a_case_a_formula_and_an_example():
    assert {name.split()[0] for name in CASES} | {*WITHOUT_GRAPH, "GraphLayer"} == set(layers.__all__)
    for name in set(layers.__all__) - {"GraphLayer"}:
        assert all(part in getattr(layers, name).__doc__ for part in (">>>", "`[", " = ")), name


def test_layers_reload_and_compile_to_the_same_finite_values():
    graph, copies, expected = typed_graph(), {}, {}
    tensor, x = graph.tensor(), states_of(graph)
    for name, (_, call) in CASES.items():
        layer = make(name, graph.spec)
        with tf.GradientTape() as tape:
            expected[name] = call(layer, tensor, x)
            loss = tf.reduce_sum(expected[name] ** 2)
        assert all(
            np.isfinite(tf.convert_to_tensor(g)).all() for g in tape.gradient(loss, layer.trainable_weights)
        )
        copies[name] = reloaded(layer)

    @tf.function(jit_compile=True, autograph=False)
    def compiled(tensor, x):
        return {name: CASES[name][1](copy, tensor, x) for name, copy in copies.items()}

    for name, values in compiled(tensor, x).items():
        np.testing.assert_allclose(values, expected[name], atol=1e-5, equal_nan=False, err_msg=name)


@pytest.mark.parametrize("name", WITHOUT_GRAPH)
def test_layers_without_a_graph_reload(name):
    layer, x = getattr(layers, name)(**WITHOUT_GRAPH[name]), tf.eye(WIDTH)
    np.testing.assert_array_equal(reloaded(layer)(x), layer(x))


@pytest.mark.parametrize("name", CASES)
def test_a_plain_graph_tensor_gives_the_values_of_the_padded_one(graph, name):
    layer, call, x = make(name, graph.spec), CASES[name][1], states_of(graph)
    layer.set_weights([weight + 0.1 for weight in layer.get_weights()])
    expected, plain = call(layer, graph.tensor(), x).numpy(), tfgnn_tensor(graph, tf.int64)
    np.testing.assert_allclose(call(layer, tfgnn_tensor(graph), x), expected, atol=1e-5)

    signature = [any_size(plain), tf.TensorSpec([None, WIDTH])]
    traced = tf.function(lambda *inputs: call(layer, *inputs), input_signature=signature, autograph=False)
    np.testing.assert_allclose(traced(plain, x), expected, atol=1e-5)

    batch = tf.data.Dataset.from_tensors(plain).repeat(2).batch(2).get_single_element()
    rows = np.concatenate([np.tile(np.r_[graph.tables.span(name)], 2) for name in graph.tables.nodes])
    for found in (
        call(layer, batch, tf.gather(x, rows)),
        traced(batch.merge_batch_to_components(), tf.gather(x, rows)),
    ):
        np.testing.assert_allclose(found, expected[rows], atol=1e-5)


class EveryLayer(keras.Model):
    """Knows only a plain GraphTensor, and takes it as its tensors, as stock `fit` requires."""

    def __init__(self, example):
        super().__init__()
        self.graph_spec = any_size(example)
        self.first = layers.TypeProjection(example, units=WIDTH, seed=0)
        self.parts = [make(name, example) for name in CASES]
        self.last = keras.layers.Dense(1)

    def call(self, tensors):
        graph = tf.nest.pack_sequence_as(self.graph_spec, tensors, expand_composites=True)
        x = self.first(graph)
        parts = [call(layer, graph, x) for layer, (_, call) in zip(self.parts, CASES.values(), strict=True)]
        return self.last(tf.concat(parts, axis=1))


def test_every_layer_trains_in_a_users_own_keras_model():
    keras.utils.set_random_seed(0)
    graph = typed_graph()
    tensor = tfgnn_tensor(graph)
    model, tensors = EveryLayer(tensor), tuple(tf.nest.flatten(tensor, expand_composites=True))
    model(tensors)
    before = [weight.numpy() for weight in model.trainable_weights]
    model.compile(keras.optimizers.Adam(0.01), "mse")
    dataset = tf.data.Dataset.from_tensors((tensors, states_of(graph)[:, :1]))
    losses = model.fit(dataset, epochs=10, shuffle=False, verbose=0).history["loss"]
    assert losses[-1] < 0.9 * losses[0]
    for layer in model.parts:
        moved = {
            id(w): not np.array_equal(w, old) for w, old in zip(model.trainable_weights, before, strict=True)
        }
        assert not layer.trainable_weights or any(moved[id(weight)] for weight in layer.trainable_weights)


def test_content_neighbours_of_a_plain_tensor_are_found_across_blocks():
    graph = plain_graph(1100, sparse=False)
    found = view_of(tfgnn_tensor(graph), graph.spec).knn_graph()
    found = found.pool(tf.eye(1100)).numpy()
    assert (found != graph.content_neighbours["node"].sign().toarray()).sum() <= 4  # near ties


def test_bad_arguments_are_named():
    graph = typed_graph()
    with pytest.raises(InputError, match="units=0"):
        layers.GraphConvolution(graph.spec, units=0)
    with pytest.raises(InputError, match="pairs='some'"):
        layers.ContentGraph(graph.spec, pairs="some")
    with pytest.raises(ValueError, match="unit_count"):
        layers.TypeProjection(graph.spec, units=2, unit_count=3)
    with pytest.raises(InputError, match=r"lacks \['paper'"):
        layers.TypeProjection(graph.spec, units=2)(tfgnn_tensor(plain_graph()))
    with pytest.raises(InputError, match="states"):
        layers.GraphConvolution(graph.spec, units=2, input_width=3)(graph.tensor())
    with pytest.raises(InputError, match="input_width"):
        layers.GraphConvolution(graph.spec, units=2)(graph.tensor(), states_of(graph))
