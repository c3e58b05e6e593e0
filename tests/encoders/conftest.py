import numpy as np
import pandas as pd
import pytest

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
