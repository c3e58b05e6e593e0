"""Starting up in a fresh process: import orders, an untouched process, and loading a saved model."""

import json
import pkgutil

import keras
import numpy as np
import pytest

import tf_coalign as coalign
from tf_coalign import registry

ORDERS = {
    "ours first": ("import tf_coalign, keras, tensorflow_gnn, tensorflow", {}),
    "keras first": ("import tensorflow, keras, tf_coalign", {}),
    "legacy": ("import tensorflow_gnn, tf_coalign, tensorflow, keras", {"TF_USE_LEGACY_KERAS": "1"}),
}
SCRIPT = """
import json, sys
model = keras.saving.load_model(sys.argv[1])
graph = tf_coalign.read_graph(*sys.argv[2:], label="topic")
found = {"tf.keras": tensorflow.keras.Model is keras.Model, "classes": model.spec.classes}
found["probabilities"] = model(graph.tensor()).numpy().tolist()
model.run_eagerly, model.jit_compile = True, False
model.fit(graph.dataset("train"), verbose=0)
print(json.dumps({**found, "weights": [weight.tolist() for weight in model.get_weights()]}))
"""


@pytest.fixture(scope="module")
def saved(example_graph, tmp_path_factory):
    """A model's file, its probabilities then, and its weights after one more epoch."""
    path = tmp_path_factory.mktemp("saved") / "model.keras"
    model = coalign.CoGL(example_graph.spec, seed=0, pairs="nearest")
    model.compile(run_eagerly=True, steps_per_execution=2)
    model.fit(example_graph.dataset("train"), verbose=0)
    model.save(path)
    probabilities = model(example_graph.tensor()).numpy()
    model.fit(example_graph.dataset("train"), verbose=0)
    return path, probabilities, model.get_weights()


@pytest.mark.parametrize("order", ORDERS)
def test_a_saved_model_loads_and_fits_on(order, saved, example_files, fresh_python):
    (imports, variables), (path, probabilities, weights) = ORDERS[order], saved
    hash_seed = str(list(ORDERS).index(order) + 1)
    done = fresh_python("-c", imports + SCRIPT, path, *example_files, PYTHONHASHSEED=hash_seed, **variables)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    assert found["tf.keras"] == (order != "legacy")
    assert found["classes"] == ["databases", "language", "robotics", "vision"]
    np.testing.assert_allclose(found["probabilities"], probabilities, atol=1e-6)
    for theirs, ours in zip(found["weights"], weights, strict=True):  # needs both optimizers' moments
        np.testing.assert_allclose(theirs, ours, atol=1e-5)


def test_importing_and_using_the_package_changes_no_setting(fresh_python, example_files, tmp_path):
    """Libraries set up their own logging when imported, or at their first SavedModel. That comes first."""
    script = """
import logging, os, sys, warnings

def settings():
    loggers = {"": logging.root, **logging.root.manager.loggerDict}
    states = {
        name: (logger.level, [*logger.filters], [*logger.handlers], logger.disabled)
        for name, logger in loggers.items() if isinstance(logger, logging.Logger)
    }
    changed = {name: state for name, state in states.items() if any(state)}
    return dict(os.environ), [*warnings.filters], changed, sys.excepthook, warnings.showwarning

before = settings()
import tf_coalign as coalign
assert settings() == before and not {"tensorflow", "keras"} & set(sys.modules)

import faiss, grpc, keras, pandas, pooch, scipy.stats, sklearn.manifold, tensorboard.summary, tensorflow_gnn
import tensorflow as tf
stock = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
stock.save(sys.argv[1] + "/stock.keras")
tf.saved_model.save(stock, sys.argv[1] + "/stock")
tf.saved_model.load(sys.argv[1] + "/stock")
tf.config.run_functions_eagerly(True)
before = settings()
graph = coalign.read_graph(*sys.argv[2:], label="topic")
run = coalign.train(graph, "gcn", updates=2, out=sys.argv[1] + "/run")
coalign.Client(coalign.export(run.model, graph, sys.argv[1] + "/export")).lookup(["p001"])
for old, new in zip(before, settings()):
    assert old == new, [item for item in new.items() if item not in old.items()] if type(new) is dict else new
assert not [name for name in os.environ if name.startswith(("TF_CPU", "TF_FORCE", "TF_ENABLE"))]
assert os.environ.get("TF_CPP_MIN_LOG_LEVEL") != "3"
"""
    done = fresh_python("-c", script, tmp_path, *example_files)
    assert done.returncode == 0, done.stderr


def test_help_and_input_errors_need_no_tensorflow(fresh_python, example_files, tmp_path):
    script = """
import sys
from tf_coalign.cli import main
papers, out = sys.argv[1:]
train = ["train", "--nodes", papers, "--out", out, "--label"]
for sys.argv[1:] in (["--help"], ["train", "--help"], [*train, "none"], [*train, "topic"]):
    try:
        main()
    except SystemExit as stop:
        print(stop.code, file=sys.stderr)
assert not {"tensorflow", "keras"} & set(sys.modules)
"""
    (tmp_path / "notes.txt").touch()
    done = fresh_python("-c", script, example_files[0], tmp_path)
    assert done.returncode == 0, done.stderr
    helped, again, no_column, not_a_run = done.stderr.splitlines()
    assert helped == again == "0"
    assert "no column 'none'" in no_column
    assert "holds other files" in not_a_run


def test_every_model_and_layer_is_registered_with_keras_under_its_name():
    for name, path in registry.by_class_name([*registry.BUILT_IN_MODELS, *registry.LAYERS]).items():
        assert pkgutil.resolve_name(path) is keras.saving.get_registered_object(f"tf_coalign>{name}")
