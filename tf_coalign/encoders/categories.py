"""Categories, one-hot."""

from typing import Any, Self

import numpy as np
import pandas as pd
import tensorflow as tf
from numpy.typing import NDArray

from tf_coalign.encoders.base import Block, State, sparse_rows
from tf_coalign.encoders.vocabulary import choose, look_up

MAX_CATEGORIES = 10_000
TINY_TABLE = 100  # with fewer rows than this, a value seen once is kept


class CategoryBlock(Block):
    """One feature for each value, exactly as spelled, and a last one for rare, new and missing values."""

    sparse = True

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.table = self.variable("table")
        self.length = self.variable("length")

    @classmethod
    def fit(cls, column: str, values: NDArray[Any], length: float) -> Self:
        codes, distinct = pd.factorize(values[values != ""])
        least = 1 if len(values) < TINY_TABLE else 2
        kept, table = choose(distinct, np.bincount(codes), least=least, most=MAX_CATEGORIES)
        names = [f"{column}={value}" for value in distinct[kept]] + [f"{column} (other)"]
        return cls(State(column, names, {"table": table, "length": np.array(length, np.float32)}))

    def __call__(self, values: tf.Tensor) -> tf.SparseTensor:
        rows = tf.size(values, tf.int64)
        indices = tf.stack([tf.range(rows), look_up(self.table, values)], axis=1)
        return sparse_rows(indices, tf.fill([rows], self.length), rows, self.width)
