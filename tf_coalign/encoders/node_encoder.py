"""The encoder of one node type."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
import tensorflow as tf
from numpy.typing import NDArray

from tf_coalign.encoders.base import ColumnEncoder, sparse_rows
from tf_coalign.encoders.inputs import raw_values
from tf_coalign.errors import InputError
from tf_coalign.io.tables import NodeTable


class NodeEncoder(tf.Module):
    """Joins the blocks of a node type's columns side by side. Made by `fit_encoders` or `load_encoders`."""

    def __init__(self, blocks: Sequence[ColumnEncoder]) -> None:
        super().__init__()
        self.blocks = list(blocks)

    @property
    def width(self) -> int:
        return sum(block.width for block in self.blocks)

    @property
    def specs(self) -> dict[str, tf.TensorSpec]:
        """The raw input of each column."""
        return {block.state.column: block.spec for block in self.blocks}

    @property
    def names(self) -> list[str]:
        """A readable name for each feature."""
        return [name for block in self.blocks for name in block.state.names]

    @property
    def columns(self) -> list[str]:
        """The source column of each feature."""
        return [block.state.column for block in self.blocks for _ in range(block.width)]

    @property
    def numeric(self) -> NDArray[np.bool_]:
        """Which features `[width]` are a standardised number or date, alone or joined into a vector."""
        return np.concatenate([np.zeros(0, bool), *(block.numeric for block in self.blocks)])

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
        parts = []
        for block in self.blocks:
            values = tf.convert_to_tensor(inputs[block.state.column], block.spec.dtype)
            rows = tf.shape(values)[0]
            if block.width:
                parts.append(block(values) if block.sparse else tf.sparse.from_dense(block(values)))
        if not parts:
            return sparse_rows(tf.zeros([0, 2], tf.int64), tf.zeros([0]), rows, 0)
        joined = tf.sparse.concat(1, parts)
        return sparse_rows(joined.indices, joined.values, rows, self.width)

    def transform(self, table: NodeTable) -> sp.csr_array | NDArray[np.float32]:
        """A whole table as float32 `[nodes, width]`: an array if every block is dense, else CSR."""
        self._require_columns(table)
        parts = [
            block.transform(_checked(block, raw_values(table.columns[block.state.column])))
            for block in self.blocks
            if block.width
        ]
        if len(parts) == 1:
            return parts[0]
        if any(map(sp.issparse, parts)):
            return sp.hstack([sp.csr_array(part) for part in parts], format="csr")
        return np.hstack([np.zeros((len(table), 0), np.float32), *parts])

    def _factors(self, name: str) -> NDArray[np.float32]:
        factors = [block.state.arrays.get(name, np.ones(block.width)) for block in self.blocks]
        return np.concatenate([np.zeros(0), *factors]).astype(np.float32)

    def _require_columns(self, table: NodeTable) -> None:
        if absent := [name for name in self.specs if name not in table.columns]:
            raise InputError(f"The table lacks columns that the model was trained on: {absent}.")


def _checked(block: ColumnEncoder, values: Any) -> Any:
    expected = _describe(np.dtype(block.spec.dtype.as_numpy_dtype), block.spec.shape)
    if (found := _describe(values.dtype, values.shape)) != expected:
        raise InputError(f"Column {block.state.column!r} holds {found}, but was trained on {expected}.")
    return values


def _describe(dtype: np.dtype[Any], shape: Sequence[int]) -> str:
    if len(shape) > 1:
        return f"vectors of width {shape[1]}"
    return "text" if dtype.kind == "O" else "numbers"
