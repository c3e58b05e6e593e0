"""The `sentence` kind: a text's TF-IDF words beside its vector from a pretrained sentence encoder."""

import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
import tensorflow as tf
from numpy.typing import NDArray

from tf_coalign.encoders.base import ColumnEncoder, TrainingColumn, dimension_names
from tf_coalign.encoders.cache import cache_path, write_cached
from tf_coalign.encoders.embedder import Embedder, load_embedder
from tf_coalign.encoders.inputs import batches
from tf_coalign.encoders.text import TextEncoder
from tf_coalign.encoders.vocabulary import distinct_texts
from tf_coalign.errors import InputError
from tf_coalign.files import Arrays, cache_folder

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
COMPONENTS = 128  # of a vector. Every one is an entry in a sparse row, which the models pay for at each step.
ENTRY_TEXTS = 20_000  # in one cache entry, so that an interrupted run loses no more than that


class SentenceEncoder(ColumnEncoder):
    """TF-IDF, then the leading principal components of the sentence vector, with a mean `|row|²` of 1.

    An empty text is all zero. A run stores the model's name and a hash of it, and loads the model only to
    encode texts or to export.
    """

    sparse = True

    def __init__(self, column: str, names: list[str], arrays: Arrays) -> None:
        super().__init__(column, names, arrays)
        self.words = TextEncoder(column, names[: len(arrays["idf"])], arrays)

    @classmethod
    def fit(cls, column: TrainingColumn) -> Self:
        model = column.option.removeprefix("hf://") or DEFAULT_MODEL
        if (folder := Path(model).expanduser()).is_dir():
            model = str(folder.resolve())
        embedder, revision = load_embedder(model, "")
        words = TextEncoder.fit(column)
        keys, texts, rows = distinct_texts(column.values)
        vectors = _cached_vectors(embedder, keys, texts)
        mean, basis = principal_components(vectors[texts != ""])
        arrays = words.state.arrays | {
            "model": np.array([model, revision, embedder.digest]),
            "mean": mean,
            "basis": basis,
            "to_counts": np.append(words.state.arrays["to_counts"], np.ones(basis.shape[1], np.float32)),
        }
        encoder = cls(column.name, words.state.names + dimension_names(column.name, basis.shape[1]), arrays)
        encoder.training_features = encoder._join(words.training_features, texts, vectors, rows)
        return encoder

    def __call__(self, values: tf.Tensor) -> tf.SparseTensor:
        components = tf.sparse.from_dense(self._project(values, self._embedder()(values)))
        return tf.sparse.concat(1, [self.words(values), components])

    def transform(self, values: Any) -> sp.csr_array:
        keys, texts, rows = distinct_texts(values)
        vectors = _cached_vectors(self._embedder(), keys, texts)
        return self._join(self.words.transform(values), texts, vectors, rows)

    def _project(self, texts: tf.Tensor, vectors: Any) -> tf.Tensor:
        components = tf.matmul(vectors - self.variable("mean"), self.variable("basis"))
        return tf.where(tf.strings.strip(texts)[:, None] == "", 0.0, components)

    def _join(self, words: Any, texts: NDArray[Any], vectors: Any, rows: NDArray[np.intp]) -> sp.csr_array:
        components = self._project(tf.constant(texts, tf.string), tf.constant(vectors)).numpy()
        return sp.hstack([words, sp.csr_array(components)[rows]], format="csr")

    def _embedder(self) -> Embedder:
        model, revision, digest = self.state.arrays["model"].tolist()
        embedder, _ = load_embedder(model, revision)
        if embedder.digest != digest:
            raise InputError(
                f"Column {self.state.column!r} was encoded by another version of {model!r}."
                " Put that version back, or train again."
            )
        self.network_weights = embedder.weights  # so that a SavedModel of this module holds them
        return embedder


def principal_components(vectors: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The mean, and a basis `[width, at most COMPONENTS]` that gives centred rows a mean `|row|²` of 1."""
    count = max(len(vectors), 1)
    mean = vectors.sum(axis=0, dtype=np.float64) / count
    covariance = sum((centred := batch - mean).T @ centred for batch in batches(vectors)) / count
    variances, directions = np.linalg.eigh(covariance)
    leading = np.flatnonzero(variances > 1e-9)[::-1][:COMPONENTS]
    basis = directions[:, leading] / np.sqrt(variances[leading].sum() or 1)
    basis *= np.where(basis.sum(axis=0) < 0, -1, 1)  # the sign is otherwise the linear algebra library's whim
    return mean.astype(np.float32), basis.astype(np.float32)


def _cached_vectors(embedder: Embedder, keys: NDArray[np.int64], texts: NDArray[Any]) -> NDArray[np.float32]:
    """Embeds those of the distinct `texts` that no earlier run has, in whatever column or file."""
    subject, index = f"sentences/{embedder.digest}", pd.Index(keys)
    vectors, missing = np.zeros((len(keys), embedder.width), np.float32), texts != ""
    for path in sorted((cache_folder() / subject).glob("*.npz")):
        with suppress(OSError, ValueError, LookupError, EOFError, zipfile.BadZipFile), np.load(path) as entry:
            rows = index.get_indexer(entry["keys"])
            if (wanted := (rows >= 0) & missing[rows]).any():
                vectors[rows[wanted]], missing[rows[wanted]] = entry["vectors"][wanted], False
    todo = np.flatnonzero(missing)
    todo = todo[np.argsort([len(text) for text in texts[todo]], stable=True)]
    for start in range(0, len(todo), ENTRY_TEXTS):
        rows = todo[start : start + ENTRY_TEXTS]
        vectors[rows] = embedder.embed_all(texts[rows])
        write_cached(
            cache_path(subject, keys[rows].tobytes()), {"keys": keys[rows], "vectors": vectors[rows]}
        )
    return vectors
