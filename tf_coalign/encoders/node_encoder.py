"""The encoder of one node type."""

import weakref
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
import tensorflow as tf
from numpy.typing import NDArray

from tf_coalign.arrays import stack_rows
from tf_coalign.encoders.base import ColumnEncoder, Features, sparse_rows
from tf_coalign.encoders.inputs import BATCH_CELLS, raw_values
from tf_coalign.encoders.numbers import NumberEncoder, encode_numbers
from tf_coalign.errors import InputError
from tf_coalign.io.tables import NodeTable


class NodeEncoder(tf.Module):
    """The features of a node type's columns, side by side. Made by `fit_encoders` or `load_encoders`.

    Args:
        encoders: One for each column.
        fitted_on: The table whose features the encoders hold as `training_features`.
    """

    def __init__(self, encoders: Sequence[ColumnEncoder], fitted_on: NodeTable | None = None) -> None:
        super().__init__()
        self.encoders = list(encoders)
        self._fitted_on = weakref.ref(fitted_on) if fitted_on is not None else lambda: None
        # Number columns are encoded together, after the others, since an op costs more than a column does.
        self._numbers = [encoder for encoder in encoders if type(encoder) is NumberEncoder]
        self._others = [
            encoder for encoder in encoders if type(encoder) is not NumberEncoder and encoder.width
        ]
        is_number = [type(encoder) is NumberEncoder for encoder in encoders for _ in range(encoder.width)]
        positions = np.argsort(is_number, stable=True)
        self._positions = None  # where each feature then belongs, unless the numbers come last anyway
        if (np.diff(positions) < 0).any():
            with tf.device("CPU"):
                self._positions = tf.Variable(positions, trainable=False)

    @property
    def width(self) -> int:
        return sum(encoder.width for encoder in self.encoders)

    @property
    def specs(self) -> dict[str, tf.TensorSpec]:
        """The raw input of each column."""
        return {encoder.state.column: encoder.spec for encoder in self.encoders}

    @property
    def names(self) -> list[str]:
        """A readable name for each feature."""
        return [name for encoder in self.encoders for name in encoder.state.names]

    @property
    def columns(self) -> list[str]:
        """The source column of each feature."""
        return [encoder.state.column for encoder in self.encoders for _ in range(encoder.width)]

    @property
    def numeric(self) -> NDArray[np.bool_]:
        """Which features `[width]` are a standardised number or date, alone or joined into a vector."""
        return np.concatenate([np.zeros(0, bool), *(encoder.numeric for encoder in self.encoders)])

    @property
    def to_counts(self) -> NDArray[np.float32]:
        """Factors `[width]` that take IDF out of text features, and keep the mean row length."""
        return self._factors("to_counts")

    @property
    def to_tfidf(self) -> NDArray[np.float32]:
        """Factors `[width]` that put IDF into count-like vectors, and keep the mean row length."""
        return self._factors("to_tfidf")

    def __call__(self, inputs: Mapping[str, tf.Tensor], *, rows: Any = 0) -> tf.SparseTensor:
        """Raw inputs to float32 `[batch, width]`, in row-major order. No value raises.

        Args:
            inputs: A tensor for each of `specs`.
            rows: The batch size. Only a type without columns needs it, having no input to tell it from.
        """
        values, rows = self._tensors(inputs, rows)
        numbers, positions = self._numbers, self._positions
        parts = [encoder(values[encoder.state.column]) for encoder in self._others]
        if numbers:
            parts.append(encode_numbers(numbers, tf.stack([values[e.state.column] for e in numbers], axis=1)))
        if not parts:
            return sparse_rows(tf.zeros([0, 2], tf.int64), tf.zeros([0]), rows, 0)
        joined = tf.sparse.concat(
            1, [part if isinstance(part, tf.SparseTensor) else tf.sparse.from_dense(part) for part in parts]
        )
        if positions is not None:
            row, feature = tf.unstack(joined.indices, axis=1)
            indices = tf.stack([row, tf.gather(positions, feature)], axis=1)
            joined = tf.sparse.reorder(tf.SparseTensor(indices, joined.values, joined.dense_shape))
        return sparse_rows(joined.indices, joined.values, rows, self.width)

    def unknown_values(self, inputs: Mapping[str, tf.Tensor], *, rows: Any = 0) -> tf.Tensor:
        """How many of each row's categories have no feature of their own: int32 `[batch]`.

        A missing value does not count. The arguments are those of a call.
        """
        values, rows = self._tensors(inputs, rows)
        flags = [encoder.unknown(values[encoder.state.column]) for encoder in self.encoders]
        if counts := [tf.cast(flag, tf.int32) for flag in flags if flag is not None]:
            return tf.add_n(counts)
        return tf.zeros([rows], tf.int32)

    def transform(self, table: NodeTable) -> Features:
        """A whole table as float32 `[nodes, width]`: an array if every encoder is dense, else CSR."""
        if absent := [e.state.column for e in self.encoders if e.state.column not in table.columns]:
            raise InputError(f"The table lacks columns that the model was trained on: {absent}.")
        positions = None if self._positions is None else self._positions.numpy()
        parts = []
        for encoder in self._others:
            features, encoder.training_features = encoder.training_features, None
            if features is None or table is not self._fitted_on():
                features = encoder.transform(_checked_values(encoder, table))
            parts.append(features)
        if self._numbers:
            parts.append(_transform_numbers(self._numbers, table))
        if len(parts) == 1:
            return parts[0]
        if any(map(sp.issparse, parts)):
            joined = sp.hstack([sp.csr_array(part) for part in parts], format="csr")
            if positions is not None:
                indices = positions.astype(joined.indices.dtype)[joined.indices]
                joined = sp.csr_array((joined.data, indices, joined.indptr), joined.shape)
                joined.sort_indices()
            return joined
        joined = np.hstack([np.zeros((len(table), 0), np.float32), *parts])
        return joined if positions is None else joined.take(np.argsort(positions), axis=1)

    def _tensors(self, inputs: Mapping[str, Any], rows: Any) -> tuple[dict[str, tf.Tensor], Any]:
        values = {name: tf.convert_to_tensor(inputs[name], spec.dtype) for name, spec in self.specs.items()}
        return values, tf.shape(next(iter(values.values())))[0] if values else rows

    def _factors(self, name: str) -> NDArray[np.float32]:
        factors = [encoder.state.arrays.get(name, np.ones(encoder.width)) for encoder in self.encoders]
        return np.concatenate([np.zeros(0), *factors]).astype(np.float32)


def _transform_numbers(encoders: list[ColumnEncoder], table: NodeTable) -> NDArray[np.float32]:
    columns, step = (
        [_checked_values(encoder, table) for encoder in encoders],
        BATCH_CELLS // len(encoders) + 1,
    )
    encoded = (
        encode_numbers(encoders, tf.transpose(np.stack([values[start : start + step] for values in columns])))
        for start in range(0, max(len(table), 1), step)
    )
    return stack_rows((batch.numpy() for batch in encoded), (len(table), sum(e.width for e in encoders)))


def _checked_values(encoder: ColumnEncoder, table: NodeTable) -> Any:
    values, spec = raw_values(table.columns[encoder.state.column]), encoder.spec
    expected = _describe(np.dtype(spec.dtype.as_numpy_dtype), spec.shape)
    if (found := _describe(values.dtype, values.shape)) != expected:
        raise InputError(f"Column {encoder.state.column!r} holds {found}, but was trained on {expected}.")
    return values


def _describe(dtype: np.dtype[Any], shape: Sequence[int]) -> str:
    if len(shape) > 1:
        return f"vectors of width {shape[1]}"
    return "text" if dtype.kind == "O" else "numbers"
