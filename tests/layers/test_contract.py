"""What every layer promises."""

import json

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.small_graphs import typed_graph
from tf_coalign import InputError, layers

WIDTH = 4
CASES = {
    "TypeProjection": ({"units": 3}, lambda layer, graph, x: layer(graph)),
    "GraphConvolution": ({"units": 3, "input_width": WIDTH}, lambda layer, graph, x: layer(graph, x)),
    "ContentGraph": (
        {"units": 3, "pairs": "nearest"},
        lambda layer, graph, x: layer(graph, {"x": WIDTH})(x, "x"),
    ),
    "ContentAffinity": ({"units": 3}, lambda layer, graph, x: layer(graph)(x, "x")),
    "ContentLength": ({"units": 3}, lambda layer, graph, x: layer(graph)),
    "NeighbourAttention": ({}, lambda layer, graph, x: layer(graph, x)),
    "EdgeTrust": ({}, lambda layer, graph, x: layer(graph, tf.nn.softmax(x), tau=1.0, rho=1.0)),
    "RelationMixer": ({"units": 3, "input_width": WIDTH}, lambda layer, graph, x: layer(graph, x)),
    "TermWeighting": ({}, lambda layer, graph, x: layer(graph)[1]),
    "Discriminator": ({"input_width": WIDTH}, lambda layer, graph, x: layer(x)),
    "Calibration": ({"classes": WIDTH, "multi_label": False}, lambda layer, graph, x: layer(x)),
}
WITHOUT_GRAPH = ("Discriminator", "Calibration")


@pytest.fixture(scope="module")
def graph():
    return typed_graph()


def test_every_public_layer_has_a_case():
    assert sorted(CASES) == sorted(layers.__all__)


@pytest.mark.parametrize("name", CASES)
def test_reloads_and_compiles_to_the_same_finite_values(graph, name):
    options, call = CASES[name]
    layer = getattr(layers, name)(*([] if name in WITHOUT_GRAPH else [graph.spec]), **options)
    tensor, x = graph.tensor(), tf.random.stateless_normal([graph.tables.node_count, WIDTH], [0, 1])
    with tf.GradientTape() as tape:
        values = call(layer, tensor, x)
        loss = tf.reduce_sum(values**2)
    assert np.isfinite(values).all()
    assert all(gradient is not None for gradient in tape.gradient(loss, layer.trainable_weights))

    copy = keras.layers.deserialize(json.loads(json.dumps(keras.layers.serialize(layer))))
    copy.set_weights(layer.get_weights())
    assert copy.get_config() == layer.get_config()
    compiled = tf.function(lambda tensor, x: call(copy, tensor, x), jit_compile=True, autograph=False)
    np.testing.assert_allclose(compiled(tensor, x), values, atol=1e-5)


def test_bad_arguments_are_named(graph):
    with pytest.raises(InputError, match="units=0"):
        layers.GraphConvolution(graph.spec, units=0)
    with pytest.raises(InputError, match="pairs='some'"):
        layers.ContentGraph(graph.spec, pairs="some")
    with pytest.raises(ValueError, match="unit_count"):
        layers.TypeProjection(graph.spec, units=2, unit_count=3)
