"""Text as a standardised Doc2Vec vector."""

from importlib.metadata import version
from typing import Any

import numpy as np
import scipy.sparse as sp
import tensorflow as tf
from numpy.typing import NDArray

from tf_coalign.build_gensim import require_gensim
from tf_coalign.encoders import paragraph_vectors as paragraph
from tf_coalign.encoders.base import ColumnEncoder, State, TrainingColumn, from_scipy
from tf_coalign.encoders.cache import cache_path, recall
from tf_coalign.encoders.inputs import batches
from tf_coalign.encoders.text import TextEncoder
from tf_coalign.encoders.tokens import count_words, fit_words
from tf_coalign.encoders.vectors import DenseEncoder
from tf_coalign.encoders.vocabulary import END, fingerprint
from tf_coalign.files import Arrays, write_arrays

_WEIGHTS = ("words", "keep", "noise", "start")


class Doc2VecEncoder(DenseEncoder):
    """`paragraph.infer` on a text's words, standardised. A text with no known word is all zero.

    A freshly fitted block remembers what `infer` gave for its own corpus, so that `transform` need not
    repeat it. That memory is in neither a saved encoder nor an export.
    """

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.table = self.variable("table")
        self.model = {name: self.variable(name) for name in _WEIGHTS}
        self.remember(np.zeros(0, np.int64), np.zeros((0, self.width), np.float32))

    @classmethod
    def fit(cls, column: TrainingColumn) -> ColumnEncoder:  # type: ignore[override]
        return fit_doc2vec(column.name, column.values, column.seed)

    @classmethod
    def restore(cls, state: State) -> ColumnEncoder:
        return cls(state) if state.names else TextEncoder(state)

    @property
    def spec(self) -> tf.TensorSpec:
        return tf.TensorSpec([None], tf.string)

    def __call__(self, values: tf.Tensor) -> tf.Tensor:
        return super().__call__(paragraph.infer(count_words(self.table, values), **self.model))

    def remember(self, keys: NDArray[np.int64], vectors: NDArray[np.float32]) -> None:
        """Keeps the inferred vectors of the texts that have these sorted fingerprints."""
        self._keys, self._vectors = np.append(keys, END), vectors

    def transform(self, values: Any) -> NDArray[np.float32]:
        keys = _fingerprints(values)
        position = np.searchsorted(self._keys, keys)
        known = self._keys[position] == keys
        encoded = np.empty((len(values), self.width), np.float32)
        for rows in batches(np.flatnonzero(known), self.width):
            encoded[rows] = super().__call__(self._vectors[position[rows]])
        if not known.all():
            encoded[~known] = super().transform(values[~known])
        return encoded


def fit_doc2vec(column: str, texts: NDArray[Any], seed: int) -> ColumnEncoder:
    """Trains on the distinct texts, in the order of their fingerprints, unless the cache has the result."""
    require_gensim()
    keys, first = np.unique(_fingerprints(texts), return_index=True)
    words, table, counts = fit_words(texts[first])
    if not words:
        return TextEncoder.fit(TrainingColumn(column, texts[first]))  # of width 0
    settings = repr((paragraph.SETTINGS, seed, version("gensim"))).encode()
    path = cache_path(
        "doc2vec", settings, *map(np.ndarray.tobytes, (counts.indptr, counts.indices, counts.data))
    )
    if (arrays := recall(path)) is None:
        arrays = _train_and_infer(counts, seed)
        write_arrays(path, arrays)
    vectors = arrays.pop("vectors")
    dense = DenseEncoder.fit(TrainingColumn(column, vectors)).state
    block = Doc2VecEncoder(State(column, dense.names, dense.arrays | arrays | {"table": table}))
    block.remember(keys, vectors)
    return block


def _train_and_infer(counts: sp.csr_array, seed: int) -> Arrays:
    weights = paragraph.train(counts, seed)
    tensors = {name: tf.constant(array) for name, array in weights.items()}
    vectors = [paragraph.infer(from_scipy(batch), **tensors) for batch in batches(counts, paragraph.WIDTH)]
    return weights | {"vectors": np.concatenate(vectors)}


def _fingerprints(texts: NDArray[Any]) -> NDArray[np.int64]:
    return np.concatenate([fingerprint(tf.constant(batch, tf.string)) for batch in batches(texts)])
