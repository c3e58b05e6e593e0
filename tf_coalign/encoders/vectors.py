"""The `vector` kind: sparse counts, and dense measurements or embeddings."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp
import tensorflow as tf
from numpy.typing import NDArray

from tf_coalign.encoders.base import (
    ColumnEncoder,
    TrainingColumn,
    dimension_names,
    from_scipy,
    inverse_frequency,
    keeping_length,
    stack_sparse,
    unit_rows,
)
from tf_coalign.encoders.inputs import batches, dense_batches
from tf_coalign.files import Arrays

MAX_VALUE = 100.0  # of one feature, in a column whose rows have a length of about 1
WIDE = 2048  # a mostly zero column this wide stays sparse even with negative values


class VectorEncoder(ColumnEncoder):
    """Chooses between `CountEncoder` and `DenseEncoder`. Their input is as wide as their output."""

    @classmethod
    def fit(cls, column: TrainingColumn) -> ColumnEncoder:
        return (CountEncoder if is_count_like(column.values) else DenseEncoder).fit(column)

    @classmethod
    def restore(cls, column: str, names: list[str], arrays: Arrays) -> ColumnEncoder:
        return (DenseEncoder if "mean" in arrays else CountEncoder)(column, names, arrays)

    @property
    def spec(self) -> tf.TensorSpec:
        return tf.TensorSpec([None, self.width], tf.float32)


class DenseEncoder(VectorEncoder):
    """`(x - mean) / deviation` in each dimension, times one constant that makes the mean `|row|²` 1.

    A value that is not finite takes the mean. A constant dimension is always 0.
    """

    @classmethod
    def fit(cls, column: TrainingColumn) -> Self:
        values, names = column.values, _names(column)
        count, total, squares = np.zeros((3, len(names)))
        rows = 0
        for batch in dense_batches(values):
            present = np.isfinite(batch)
            rows += int(present.any(axis=1).sum())
            count += present.sum(axis=0)
            total += batch.sum(axis=0, where=present, dtype=np.float64)
        mean = (total / np.maximum(count, 1)).astype(np.float32)
        for batch in dense_batches(values):
            squares += np.square(batch - mean.astype(np.float64)).sum(axis=0, where=np.isfinite(batch))
        varies = squares > 0
        scale = np.zeros(len(names), np.float32)
        scale[varies] = np.sqrt(count[varies] / squares[varies] * rows / count[varies].sum())
        return cls(column.name, names, {"mean": mean, "scale": scale, "joined": np.array(bool(column.parts))})

    @property
    def numeric(self) -> NDArray[np.bool_]:
        return np.full(self.width, self.state.arrays.get("joined", False))

    def __call__(self, values: tf.Tensor) -> tf.Tensor:
        return standardise(self, values)


class CountEncoder(VectorEncoder):
    """`x / |x|` for each row, kept sparse. A value that is not finite counts as 0."""

    sparse = True

    @classmethod
    def fit(cls, column: TrainingColumn) -> Self:
        encoder = cls(column.name, _names(column), {})
        encoder.training_features = rows = encoder.transform(column.values)
        encoder.state.arrays["to_tfidf"] = keeping_length(rows, inverse_frequency(rows))
        return encoder

    def __call__(self, values: tf.Tensor) -> tf.SparseTensor:
        return _unit_counts(tf.sparse.from_dense(values))

    def transform(self, values: Any) -> sp.csr_array:
        return stack_sparse(_unit_counts(from_scipy(batch)) for batch in batches(values))


def standardise(encoder: ColumnEncoder, values: tf.Tensor) -> tf.Tensor:
    """Applies the `mean` and `scale` that `DenseEncoder.fit` found, which `encoder` has among its arrays."""
    scores = (values - encoder.variable("mean")) * encoder.variable("scale")
    return tf.clip_by_value(tf.where(tf.math.is_finite(scores), scores, 0.0), -MAX_VALUE, MAX_VALUE)


def _names(column: TrainingColumn) -> list[str]:
    return list(column.parts) or dimension_names(column.name, column.values.shape[1])


def is_count_like(values: Any) -> bool:
    """Whether most values are zero, and either none is negative or there are too many to fill in."""
    missing = nonzero = negative = 0
    for batch in batches(values):
        stored = batch.data if sp.issparse(batch) else batch
        present = stored[np.isfinite(stored)]
        missing += stored.size - present.size
        nonzero += int(np.count_nonzero(present))
        negative += int(np.count_nonzero(present < 0))
    rows, width = values.shape
    return 2 * nonzero < rows * width - missing and (not negative or width >= WIDE)


def _unit_counts(counts: tf.SparseTensor) -> tf.SparseTensor:
    usable = tf.math.is_finite(counts.values) & (tf.abs(counts.values) >= np.finfo(np.float32).tiny)
    return unit_rows(tf.sparse.retain(counts, usable))
