"""Text as TF-IDF."""

from typing import Self

import numpy as np
import tensorflow as tf

from tf_coalign.encoders.base import (
    ColumnEncoder,
    State,
    TrainingColumn,
    inverse_frequency,
    keeping_length,
    unit_rows,
)
from tf_coalign.encoders.tokens import count_words, fit_words


class TextEncoder(ColumnEncoder):
    """`(1 + ln count) * idf` for each word, in rows of unit length. A text with no known word is all zero."""

    sparse = True

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.table = self.variable("table")
        self.idf = self.variable("idf")

    @classmethod
    def fit(cls, column: TrainingColumn) -> Self:
        words, table, counts = fit_words(column.values)
        idf = inverse_frequency(counts)
        counts.data = (1 + np.log(counts.data)) * idf[counts.indices]
        counts.data /= np.repeat(np.sqrt(counts.power(2).sum(axis=1)), np.diff(counts.indptr))
        to_counts = keeping_length(counts, 1 / idf)
        return cls(
            State(column.name, words, {"table": table, "idf": idf.astype(np.float32), "to_counts": to_counts})
        )

    def __call__(self, values: tf.Tensor) -> tf.SparseTensor:
        counts = count_words(self.table, values)
        weights = (1 + tf.math.log(counts.values)) * tf.gather(self.idf, counts.indices[:, 1])
        return unit_rows(counts.with_values(weights))
