"""What every kind of column encoder has in common."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp
import tensorflow as tf
from numpy.typing import NDArray

from tf_coalign.arrays import stack_rows
from tf_coalign.encoders.inputs import dense_batches


@dataclass(frozen=True, eq=False)
class State:
    """All that was fitted for one column. TensorFlow does not look inside, so an export holds none of it.

    Attributes:
        column: The column's name.
        names: A readable name for each feature.
        arrays: The fitted numbers. A block copies those that its ops need into variables.
    """

    column: str
    names: list[str]
    arrays: dict[str, NDArray[Any]]


@dataclass(frozen=True)
class TrainingColumn:
    """What an encoder is fitted on."""

    name: str
    values: Any
    length: float = 1.0
    seed: int = 0
    option: str = ""
    parts: tuple[str, ...] = ()


class ColumnEncoder(tf.Module):
    """Encodes one column: raw `[batch, ...]` to float32 `[batch, width]`, each row on its own."""

    sparse: ClassVar[bool] = False  # whether a call gives a SparseTensor, in row-major order
    role: ClassVar[str] = "content"
    kind = ""

    def __init__(self, state: State) -> None:
        super().__init__()
        self.state = state

    @classmethod
    def fit(cls, column: TrainingColumn) -> ColumnEncoder:
        raise NotImplementedError

    @classmethod
    def restore(cls, state: State) -> ColumnEncoder:
        return cls(state)

    @staticmethod
    def read_files(paths: NDArray[Any]) -> NDArray[np.float32]:
        raise NotImplementedError

    @property
    def numeric(self) -> NDArray[np.bool_]:
        return np.zeros(self.width, bool)

    def __call__(self, values: tf.Tensor) -> Any:
        raise NotImplementedError

    @property
    def width(self) -> int:
        return len(self.state.names)

    @property
    def spec(self) -> tf.TensorSpec:
        """The raw input."""
        return tf.TensorSpec([None], tf.string)

    def variable(self, name: str) -> tf.Variable:
        """A fitted array as a variable, which a SavedModel keeps outside its graph."""
        return tf.Variable(self.state.arrays[name], trainable=False, name=name)

    def transform(self, values: Any) -> Any:
        """A whole column, in batches: a `csr_array` if the block is sparse, else an array."""
        encoded = (self(tf.constant(batch, self.spec.dtype)) for batch in dense_batches(values))
        if self.sparse:
            return sp.vstack([to_csr(batch) for batch in encoded], format="csr")
        return stack_rows((batch.numpy() for batch in encoded), (values.shape[0], self.width))


def to_csr(matrix: tf.SparseTensor) -> sp.csr_array:
    rows, columns = matrix.indices.numpy().T.astype(np.int32)
    return sp.csr_array((matrix.values.numpy(), (rows, columns)), shape=tuple(matrix.dense_shape.numpy()))


def from_scipy(matrix: Any) -> tf.SparseTensor:
    """The non-zero values of an array, or of a `csr_array` with sorted indices."""
    entries = sp.coo_array(matrix)
    return tf.SparseTensor(np.column_stack(entries.coords).astype(np.int64), entries.data, entries.shape)


def sparse_rows(indices: tf.Tensor, values: tf.Tensor, rows: Any, width: int) -> tf.SparseTensor:
    """A `[rows, width]` SparseTensor whose width is known while tracing."""
    return tf.SparseTensor(indices, values, tf.stack([tf.cast(rows, tf.int64), width]))


def unit_rows(matrix: tf.SparseTensor) -> tf.SparseTensor:
    """`x / |x|` for each row. No stored value may be zero. Sums in float64, so no square overflows."""
    rows, values = matrix.indices[:, 0], tf.cast(matrix.values, tf.float64)
    lengths = tf.sqrt(tf.math.segment_sum(tf.square(values), rows))
    return matrix.with_values(tf.cast(values / tf.gather(lengths, rows), tf.float32))


def keeping_length(matrix: sp.csr_array, factors: NDArray[Any]) -> NDArray[np.float32]:
    """`factors` times the constant that gives `matrix * factors` the mean row length of `matrix`."""
    squares = matrix.astype(np.float64).power(2)
    before, after = np.sqrt(squares.sum(axis=1)).sum(), np.sqrt(squares @ np.square(factors)).sum()
    return (factors * (before / after if after else 1)).astype(np.float32)


def inverse_frequency(matrix: sp.csr_array) -> NDArray[np.float64]:
    """`1 + ln((1 + rows) / (1 + rows that hold the column))`, for each column."""
    return 1 + np.log((1 + matrix.shape[0]) / (1 + np.bincount(matrix.indices, minlength=matrix.shape[1])))
