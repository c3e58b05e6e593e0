import sys

import numpy as np
import pandas as pd
import pytest

from tests.optional import need
from tf_coalign.encoders import fit_encoders
from tf_coalign.io.tables import Column, NodeTable


def _table(**columns):
    """A NodeTable from `name=(kind, values)`."""
    built = {}
    for name, (kind, values) in columns.items():
        if kind == "number":
            values = np.asarray(values, np.float64)
        elif kind != "vector":
            values = pd.Series(values, dtype="str")
        built[name] = Column(kind, values)
    rows = next(iter(built.values())).values.shape[0]
    return NodeTable(pd.Index([str(row) for row in range(rows)]), built)


@pytest.fixture(scope="session")
def table():
    return _table


@pytest.fixture(scope="session")
def fit():
    """Fits one column, named "x". Returns its encoder and a function from values to dense features."""

    def fit(kind, values, seed=0):
        encoder = fit_encoders({"node": _table(x=(kind, values))}, seed=seed)["node"]

        def encode(values):
            features = encoder.transform(_table(x=(kind, values)))
            return features if isinstance(features, np.ndarray) else features.toarray()

        return encoder, encode

    return fit


@pytest.fixture(scope="session")
def gensim():
    return need("gensim")


@pytest.fixture
def hide(monkeypatch):
    """Makes packages look as if they were not installed."""

    def hide(*packages):
        for name in {*packages, *(name for name in sys.modules if name.split(".")[0] in packages)}:
            monkeypatch.setitem(sys.modules, name, None)

    return hide


@pytest.fixture(scope="session")
def serve(tmp_path_factory):
    """Writes an encoder as a SavedModel, and returns a function that asks the loaded copy."""
    import tensorflow as tf

    def serve(encoder):
        root, folder = tf.Module(), tmp_path_factory.mktemp("encoder")
        root.encoder = encoder
        root.answer = tf.function(
            lambda inputs: {
                "features": tf.sparse.to_dense(encoder(inputs)),
                "unknown": encoder.unknown_values(inputs),
            },
            [encoder.specs],
            autograph=False,
        )
        root.answer.get_concrete_function()
        tf.saved_model.save(root, str(folder))
        loaded = tf.saved_model.load(str(folder))

        def ask(**inputs):
            tensors = {
                name: tf.constant(values, encoder.specs[name].dtype) for name, values in inputs.items()
            }
            return {name: tensor.numpy() for name, tensor in loaded.answer(tensors).items()}

        return ask

    return serve
