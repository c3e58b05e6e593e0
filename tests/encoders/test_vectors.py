import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import StandardScaler, normalize

from tf_coalign import arrays
from tf_coalign.encoders import fit_encoders, inputs
from tf_coalign.io.tables import Column, NodeTable


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setattr(inputs, "BATCH_CELLS", 1000)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_dense_vectors_are_standardised_to_unit_mean_square(fit, table, form):
    values = (np.random.default_rng(0).normal(size=(100, 4)) * [1, 50, 0, 0.01] + 0.1).astype(np.float32)
    values[0] = np.nan
    encoder, encode = fit("vector", form(values))
    expected = np.nan_to_num(StandardScaler().fit_transform(values.astype(float))) / np.sqrt(3)
    np.testing.assert_allclose(encode(form(values)), expected, atol=1e-5)
    assert isinstance(encoder.transform(table(x=("vector", form(values)))), np.ndarray)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_counts_get_unit_rows_and_optional_idf(fit, table, form):
    counts = np.random.default_rng(0).poisson(0.2, (100, 30)).astype(np.float32)
    counts[0] = 0
    values = counts.copy()
    values[0] = np.nan
    encoder, encode = fit("vector", form(values))
    np.testing.assert_allclose(encode(form(values)), normalize(counts), atol=1e-6)
    assert isinstance(encoder.transform(table(x=("vector", form(values)))), sp.csr_array)

    weighted = encode(form(values)) * encoder.to_tfidf
    expected = TfidfTransformer().fit_transform(counts).toarray()
    np.testing.assert_allclose(normalize(weighted), expected, atol=1e-6)
    assert np.linalg.norm(weighted, axis=1).sum() == pytest.approx(counts.any(axis=1).sum())
    assert (encoder.to_counts == 1).all()


@pytest.mark.parametrize("sign", [1, -1])
def test_a_wide_sparse_column_is_never_filled_in(table, monkeypatch, sign):
    values = sign * 3 * sp.eye_array(100, 5000, dtype=np.float32, format="csr")
    monkeypatch.setattr(sp.csr_array, "toarray", None)
    nodes = table(x=("vector", values))
    assert (fit_encoders({"node": nodes})["node"].transform(nodes) != values / 3).nnz == 0


def test_joined_columns_keep_their_names():
    nodes = NodeTable(pd.Index(["a", "b"]), {"x": Column("vector", np.eye(2, dtype="f"), ("p", "q"))})
    assert fit_encoders({"node": nodes})["node"].names == ["p", "q"]


def test_large_features_go_to_disk_even_without_a_cache(fit, tmp_path, monkeypatch):
    values = np.random.default_rng(0).normal(size=(20, 3)).astype("f")
    _, encode = fit("vector", values)
    expected = encode(values)
    (tmp_path / "file").touch()
    monkeypatch.setenv("TF_COALIGN_CACHE", str(tmp_path / "file" / "cache"))
    monkeypatch.setattr(arrays, "LARGE_BYTES", 10)
    mapped = encode(values)
    assert isinstance(mapped, np.memmap)
    np.testing.assert_array_equal(mapped, expected)
