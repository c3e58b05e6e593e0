"""The `doc2vec` kind: text as a standardised paragraph vector."""

from importlib.metadata import version

import numpy as np
import scipy.sparse as sp
import tensorflow as tf

from tf_coalign.build_gensim import require_gensim
from tf_coalign.encoders import paragraph_vectors as paragraph
from tf_coalign.encoders.base import ColumnEncoder, TrainingColumn, from_scipy
from tf_coalign.encoders.cache import cache_path, read_cached, write_cached
from tf_coalign.encoders.inputs import batches
from tf_coalign.encoders.tokens import count_words, fit_words
from tf_coalign.encoders.vectors import DenseEncoder, standardise
from tf_coalign.encoders.vocabulary import distinct_texts
from tf_coalign.files import Arrays

_WEIGHTS = ("words", "keep", "noise", "start")


class Doc2VecEncoder(ColumnEncoder):
    """`paragraph.infer` on a text's words, standardised. A text with no known word is all zero.

    Only `fit` needs gensim.
    """

    @classmethod
    def fit(cls, column: TrainingColumn) -> ColumnEncoder:
        """Trains on the distinct texts, whatever their order, unless the cache has the result."""
        require_gensim()
        _, texts, rows = distinct_texts(column.values)
        words, vocabulary, counts = fit_words(texts)
        if not words:
            return cls(column.name, [], {})
        settings = repr((paragraph.SETTINGS, column.seed, version("gensim"))).encode()
        path = cache_path(
            "doc2vec", settings, *map(np.ndarray.tobytes, (counts.indptr, counts.indices, counts.data))
        )
        if (arrays := read_cached(path)) is None:
            arrays = _train_and_infer(counts, column.seed)
            write_cached(path, arrays)
        vectors = arrays.pop("vectors")
        dense = DenseEncoder.fit(TrainingColumn(column.name, vectors))
        encoder = cls(column.name, dense.state.names, dense.state.arrays | arrays | vocabulary)
        encoder.training_features = dense.transform(vectors)[rows]
        return encoder

    def __call__(self, values: tf.Tensor) -> tf.Tensor:
        weights = {name: self.variable(name) for name in _WEIGHTS}
        return standardise(self, paragraph.infer(count_words(self, values), **weights))


def _train_and_infer(counts: sp.csr_array, seed: int) -> Arrays:
    weights = paragraph.train(counts, seed)
    tensors = {name: tf.constant(array) for name, array in weights.items()}
    vectors = [paragraph.infer(from_scipy(batch), **tensors) for batch in batches(counts, paragraph.WIDTH)]
    return weights | {"vectors": np.concatenate(vectors)}
