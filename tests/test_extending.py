"""Models, layers and column kinds from outside the package."""

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import tf_coalign as coalign
from tests.serving.checks import assert_served_as_inside
from tests.small_graphs import TASKS, task_graph, task_tables
from tf_coalign.io.columns.kinds import KINDS
from tf_coalign.registry import MODELS


class Sage(coalign.GraphModel):
    """Its constructor takes no `**kwargs`, and it calls one layer twice."""

    def __init__(self, spec, units=8, dropout=0.2):
        super().__init__(spec)
        self.project = coalign.layers.TypeProjection(spec, units=units)
        self.attend = coalign.layers.NeighbourAttention(spec)
        self.dense = keras.layers.Dense(units, "relu")
        self.norm = keras.layers.BatchNormalization(momentum=0.5)
        self.dropout = keras.layers.Dropout(dropout)

    def node_states(self, graph, training):
        states = self.norm(self.project(graph), mask=graph.present > 0)
        for _ in range(2):
            states = self.dense(self.dropout(self.attend(graph, states)))
        return tf.concat([states, graph.neighbour_mean(states)], axis=1)


class Linear(coalign.GraphModel):
    def __init__(self, spec, penalty=0.0, **kwargs):
        super().__init__(spec, weight_decay=0.0, **kwargs)
        self.project = coalign.layers.TypeProjection(spec, units=4)
        self.dense = keras.layers.Dense(4, kernel_regularizer=keras.regularizers.L2(penalty))
        self.activity = keras.layers.ActivityRegularization(l1=penalty)

    def node_states(self, graph, training):
        return self.activity(self.dense(self.project(graph)))


@pytest.fixture(autouse=True)
def _this_files_sage(monkeypatch):
    """Keras finds a class by its name, and the manual's examples define another `Sage`."""
    monkeypatch.setitem(keras.saving.get_custom_objects(), "Custom>Sage", Sage)


@pytest.mark.parametrize("task", TASKS)
def test_a_subclass_fits_saves_and_trains_on_as_an_instance(task, tmp_path, eager):
    graph = task_graph(task)
    model = Sage(graph.spec, 12, seed=0)
    model.compile(keras.optimizers.Adam(0.02), steps_per_execution=3)
    losses = model.fit(graph.dataset("train"), epochs=2, verbose=0).history["loss"]
    assert losses[1] < losses[0] and model.norm.moving_mean.numpy().any()
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(loaded(graph.tensor()), model(graph.tensor()))
    run = coalign.train(graph, loaded, updates=3)
    assert int(loaded.optimizer.iterations) == 9 and run.model.dense.units == 12
    assert run.history["Sage"][0]["loss"] < losses[1]


@pytest.mark.parametrize("task", TASKS)
def test_a_subclass_trains_into_a_run_folder_and_exports(task, tmp_path, eager):
    trained = coalign.train(task_graph(task), Sage, options={"units": 6}, updates=5, out=tmp_path / "run")
    run = coalign.load_run(tmp_path / "run")
    assert isinstance(run.model, Sage) and run.model.dense.units == 6
    pd.testing.assert_frame_equal(run.predictions(), trained.predictions())
    assert (tmp_path / "run" / "report.html").exists()
    assert_served_as_inside(run, tmp_path / "export", *task_tables(task))


def test_a_subclass_trains_on_sampled_batches_under_xla():
    run = coalign.train(task_graph("classification"), Sage, batch_size=16, fanout=(3,), updates=30)
    assert run.history["Sage"][-1]["loss"] < 0.9 * run.history["Sage"][0]["loss"]


@pytest.mark.parametrize("cls", [Sage, Linear])
def test_the_seed_decides_stock_layers_too_and_survives_the_config(cls):
    spec = task_graph("classification").spec
    first, same, other = (cls(spec, seed=seed) for seed in (1, 1, 2))
    for model in (same, cls.from_config(first.get_config())):
        np.testing.assert_equal(model.get_weights(), first.get_weights())
    assert not np.array_equal(first.dense.kernel, other.dense.kernel)


def test_stock_regularizers_count_once_in_every_update():
    graph = task_graph("classification")
    model = Linear(graph.spec, 0.1, seed=0)
    model.compile(keras.optimizers.SGD(0.0), run_eagerly=True, steps_per_execution=2)
    curves = model.fit(graph.dataset("train"), epochs=2, verbose=0).history
    states = coalign.Run(graph, model).outputs["embedding"]
    penalty = 0.1 * (np.sum(model.dense.kernel.numpy() ** 2) + np.abs(states).sum() / len(states))
    np.testing.assert_allclose(np.subtract(curves["loss"], curves["classification_loss"]), penalty, rtol=1e-4)


def test_an_option_that_the_constructor_cannot_take_is_named():
    with pytest.raises(coalign.InputError, match=r"no option 'weight_decay'. It has: dropout, units"):
        coalign.train(task_graph("classification"), Sage, options={"weight_decay": 0.1})


def test_a_model_that_bypasses_the_embedding_cache_is_not_exported(tmp_path):
    class Bypassing(Linear):
        def node_states(self, graph, training):
            return graph.adjacency.pool(self.project(graph))

    graph = task_graph("classification")
    with pytest.raises(coalign.InputError, match=r"graph.source_states\(states\)"):
        coalign.export(Bypassing(graph.spec), graph, tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_model_a_layer_and_a_column_kind_are_registered_from_outside(tmp_path, eager, request):
    class Length(coalign.ColumnEncoder):
        @classmethod
        def fit(cls, column):
            return cls(column.name, ["length"], {"longest": np.float32(max(map(len, column.values)))})

        def __call__(self, values):
            return tf.cast(tf.strings.length(values), tf.float32)[:, None] / self.variable("longest")

    class MaxPool(coalign.layers.GraphLayer):
        def __init__(self, spec, width):
            super().__init__(spec)
            self.kernel = self.add_kernel("kernel", width, width)

        def call(self, graph, states):
            return graph.adjacency.pool_max(graph.source_states(states @ self.kernel))

    class Pooling(Linear):
        def __init__(self, spec):
            super().__init__(spec)
            self.pool = MaxPool(spec, 4)

        def node_states(self, graph, training):
            own = super().node_states(graph, training)
            return own + self.pool(graph, own)

    request.addfinalizer(lambda: (KINDS.pop("bytes"), MODELS.pop("pooling")))
    coalign.register_column_kind("bytes", Length)
    coalign.register_model("pooling", Pooling)
    nodes, edges = task_tables("classification")
    nodes["note"] = ["-" * (1 + row % 7) for row in range(len(nodes))]
    graph = coalign.read_graph(nodes, edges, label="y", kinds={"note": "bytes"})
    assert "length" in graph.encoders["node"].names
    coalign.train(graph, "pooling", updates=5, out=tmp_path / "run")
    run = coalign.load_run(tmp_path / "run")
    assert run.metrics["model"] == "pooling" and isinstance(run.model.pool, MaxPool)
    assert keras.layers.deserialize(keras.layers.serialize(run.model.pool)).kernel.shape == (4, 4)
    assert_served_as_inside(run, tmp_path / "export", nodes, edges)
    with pytest.raises(coalign.InputError, match="built in"):
        coalign.register_model("gcn", Pooling)
