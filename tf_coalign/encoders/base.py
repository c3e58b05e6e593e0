"""The base class of column encoders, and the sparse helpers that they share."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
import scipy.sparse as sp
import tensorflow as tf
from numpy.typing import NDArray

from tf_coalign.arrays import stack_rows
from tf_coalign.encoders.inputs import dense_batches
from tf_coalign.files import Arrays

type Features = sp.csr_array | NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class TrainingColumn:
    """What `ColumnEncoder.fit` is given.

    Attributes:
        name: The column's name.
        values: One for each node. Strings and dates are an object array, with "" for a missing one. Numbers
            are float64, and vectors a float32 array or `csr_array`, with NaN. Paths come as vectors.
        length: The row length that the features should have, on average, to balance the other columns.
        seed: For anything random.
        option: What followed the colon in `KIND:OPTION`, or "".
        parts: The names of the number columns that a vector was joined from, if it was.
    """

    name: str
    values: Any
    length: float = 1.0
    seed: int = 0
    option: str = ""
    parts: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class State:
    """What was fitted for one column: `ColumnEncoder`'s arguments, in an object that no SavedModel stores."""

    column: str
    names: list[str]
    arrays: Arrays


class ColumnEncoder(tf.Module):
    """Turns one column's raw values into float32 features `[batch, width]`, each row on its own.

    A subclass defines `fit` and `__call__`, and `spec` unless it takes strings. `__call__` runs inside the
    export, so it uses TensorFlow ops only. A run stores the constructor's three arguments, and nothing else.

    Args:
        column: The column's name.
        names: A readable name for each feature.
        arrays: The fitted values by name, as NumPy arrays of numbers or strings.

    Example:
        >>> class Length(coalign.ColumnEncoder):
        ...     @classmethod
        ...     def fit(cls, column):
        ...         longest = max(len(text.encode()) for text in column.values)
        ...         return cls(column.name, [f"{column.name} (length)"], {"longest": np.float32(longest)})
        ...
        ...     def __call__(self, values):
        ...         return tf.cast(tf.strings.length(values), tf.float32)[:, None] / self.variable("longest")
        >>> coalign.register_column_kind("length", Length)
    """

    sparse: ClassVar[bool] = False  # whether a call gives a SparseTensor, in row-major order
    # Numbers share one row length between them, and so do categories. Each content column has length 1.
    role: ClassVar[Literal["content", "number", "category"]] = "content"

    kind = ""  # the name in the registry, which `fit_encoders` and `load_encoders` fill in
    # A `fit` that has the features of its own column at hand leaves them here, to spare the first transform.
    training_features: Features | None = None

    def __init__(self, column: str, names: list[str], arrays: Arrays) -> None:
        super().__init__()
        self.state = State(column, names, {name: np.asarray(array) for name, array in arrays.items()})
        self._variables: dict[str, tf.Variable] = {}

    @classmethod
    def fit(cls, column: TrainingColumn) -> ColumnEncoder:
        """An encoder for this column. It sees every node's value, and no label."""
        raise NotImplementedError(f"{cls.__name__} must define `fit`.")

    @classmethod
    def restore(cls, column: str, names: list[str], arrays: Arrays) -> ColumnEncoder:
        """The encoder that was stored. Only a kind whose `fit` may return another class overrides this."""
        return cls(column, names, arrays)

    @staticmethod
    def read_files(paths: NDArray[Any]) -> NDArray[np.float32]:
        """For a kind whose cells are paths: the files as vectors. The client runs this, not the export."""
        raise NotImplementedError("An encoder of paths must define `read_files`.")

    def __call__(self, values: tf.Tensor) -> Any:
        """A batch that matches `spec` to its features. No value may make it raise."""
        raise NotImplementedError(f"{type(self).__name__} must define `__call__`.")

    @property
    def spec(self) -> tf.TensorSpec:
        """The raw input."""
        return tf.TensorSpec([None], tf.string)

    @property
    def width(self) -> int:
        return len(self.state.names)

    @property
    def numeric(self) -> NDArray[np.bool_]:
        """Which features `[width]` are standardised quantities, which a model may cut into bins."""
        return np.zeros(self.width, bool)

    def unknown(self, values: tf.Tensor) -> tf.Tensor | None:
        """Which values `[batch]` the encoder has no feature for, or None if the kind has no such values."""
        return None

    def variable(self, name: str) -> tf.Variable:
        """A fitted array as a variable on the host, which a SavedModel keeps outside its graph."""
        if name not in self._variables:
            with tf.init_scope(), tf.device("CPU"):
                self._variables[name] = tf.Variable(self.state.arrays[name], trainable=False, name="fitted")
        return self._variables[name]

    def transform(self, values: Any) -> Features:
        """A whole column, in batches: a `csr_array` if the encoder is sparse, else an array."""
        encoded = (self(tf.constant(batch, self.spec.dtype)) for batch in dense_batches(values))
        if self.sparse:
            return stack_sparse(encoded)
        return stack_rows((batch.numpy() for batch in encoded), (values.shape[0], self.width))


def stack_sparse(batches: Any) -> sp.csr_array:
    """SparseTensors, one below the other."""
    return sp.vstack([to_csr(batch) for batch in batches], format="csr")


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
    """Scales column `factors` so that `matrix * factors` has the same mean row length as `matrix`."""
    squares = matrix.astype(np.float64).power(2)
    before, after = np.sqrt(squares.sum(axis=1)).sum(), np.sqrt(squares @ np.square(factors)).sum()
    return (factors * (before / after if after else 1)).astype(np.float32)


def inverse_frequency(matrix: sp.csr_array) -> NDArray[np.float64]:
    """The IDF of each column: `1 + ln((1 + rows) / (1 + rows that hold the column))`."""
    return 1 + np.log((1 + matrix.shape[0]) / (1 + np.bincount(matrix.indices, minlength=matrix.shape[1])))


def dimension_names(column: str, width: int) -> list[str]:
    return [f"{column}[{index}]" for index in range(width)]
