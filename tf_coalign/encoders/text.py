"""The `text` kind: TF-IDF."""

from typing import Self

import numpy as np
import tensorflow as tf

from tf_coalign.encoders.base import (
    ColumnEncoder,
    TrainingColumn,
    from_scipy,
    inverse_frequency,
    keeping_length,
    stack_sparse,
    unit_rows,
)
from tf_coalign.encoders.inputs import batches
from tf_coalign.encoders.tokens import count_words, fit_words


class TextEncoder(ColumnEncoder):
    """`(1 + ln count) * idf` for each word, in rows of unit length. A text with no known word is all zero."""

    sparse = True

    @classmethod
    def fit(cls, column: TrainingColumn) -> Self:
        words, vocabulary, counts = fit_words(column.values)
        idf = inverse_frequency(counts)
        encoder = cls(column.name, words, vocabulary | {"idf": idf.astype(np.float32)})
        features = stack_sparse(encoder._weigh(from_scipy(batch)) for batch in batches(counts))
        encoder.state.arrays["to_counts"] = keeping_length(features, 1 / idf)
        encoder.training_features = features
        return encoder

    def __call__(self, values: tf.Tensor) -> tf.SparseTensor:
        return self._weigh(count_words(self, values))

    def _weigh(self, counts: tf.SparseTensor) -> tf.SparseTensor:
        weights = (1 + tf.math.log(counts.values)) * tf.gather(self.variable("idf"), counts.indices[:, 1])
        return unit_rows(counts.with_values(weights))
