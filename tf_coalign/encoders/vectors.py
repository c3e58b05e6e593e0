"""Vectors: sparse counts, and dense measurements or embeddings."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp
import tensorflow as tf
from numpy.typing import NDArray

from tf_coalign.encoders.base import (
    ColumnEncoder,
    State,
    TrainingColumn,
    from_scipy,
    inverse_frequency,
    keeping_length,
    to_csr,
    unit_rows,
)
from tf_coalign.encoders.inputs import batches, dense_batches

MAX_VALUE = 100.0  # of one feature, in a block whose rows have a length of about 1
WIDE = 2048  # a mostly zero column this wide stays sparse even with negative values


class VectorEncoder(ColumnEncoder):
    """A block whose input is as wide as its output."""

    @classmethod
    def fit(cls, column: TrainingColumn) -> ColumnEncoder:
        return (CountEncoder if is_count_like(column.values) else DenseEncoder).fit(column)

    @classmethod
    def restore(cls, state: State) -> ColumnEncoder:
        return (DenseEncoder if "mean" in state.arrays else CountEncoder)(state)

    @property
    def spec(self) -> tf.TensorSpec:
        return tf.TensorSpec([None, self.width], tf.float32)


class DenseEncoder(VectorEncoder):
    """`(x - mean) / deviation` in each dimension, times one constant that makes the mean `|row|²` 1.

    A value that is not finite takes the mean. A constant dimension is always 0.
    """

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.mean = self.variable("mean")
        self.scale = self.variable("scale")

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
        return cls(
            State(column.name, names, {"mean": mean, "scale": scale, "joined": np.array(bool(column.parts))})
        )

    @property
    def numeric(self) -> NDArray[np.bool_]:
        return np.full(self.width, self.state.arrays.get("joined", False))

    def __call__(self, values: tf.Tensor) -> tf.Tensor:
        scores = (values - self.mean) * self.scale
        return tf.clip_by_value(tf.where(tf.math.is_finite(scores), scores, 0.0), -MAX_VALUE, MAX_VALUE)


class CountEncoder(VectorEncoder):
    """`x / |x|` for each row, kept sparse. A value that is not finite counts as 0."""

    sparse = True

    @classmethod
    def fit(cls, column: TrainingColumn) -> Self:
        values, names = column.values, _names(column)
        rows = cls(State(column.name, names, {})).transform(values)
        return cls(State(column.name, names, {"to_tfidf": keeping_length(rows, inverse_frequency(rows))}))

    def __call__(self, values: tf.Tensor) -> tf.SparseTensor:
        return _unit_counts(tf.sparse.from_dense(values))

    def transform(self, values: Any) -> sp.csr_array:
        return sp.vstack([to_csr(_unit_counts(from_scipy(batch))) for batch in batches(values)], format="csr")


def _names(column: TrainingColumn) -> list[str]:
    return list(column.parts) or [f"{column.name}[{index}]" for index in range(column.values.shape[1])]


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
