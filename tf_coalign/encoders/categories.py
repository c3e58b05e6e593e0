"""Categories, one-hot."""

from typing import Self

import numpy as np
import pandas as pd
import tensorflow as tf

from tf_coalign.encoders.base import ColumnEncoder, State, TrainingColumn, sparse_rows
from tf_coalign.encoders.vocabulary import choose, look_up

MAX_CATEGORIES = 10_000
TINY_TABLE = 100  # with fewer rows than this, a value seen once is kept


class CategoryEncoder(ColumnEncoder):
    """One feature for each value, exactly as spelled, and a last one for rare, new and missing values."""

    sparse = True
    role = "category"

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.table = self.variable("table")
        self.length = self.variable("length")

    @classmethod
    def fit(cls, column: TrainingColumn) -> Self:
        values = column.values
        codes, distinct = pd.factorize(values[values != ""])
        least = 1 if len(values) < TINY_TABLE else 2
        kept, table = choose(distinct, np.bincount(codes), least=least, most=MAX_CATEGORIES)
        names = [f"{column.name}={value}" for value in distinct[kept]] + [f"{column.name} (other)"]
        return cls(State(column.name, names, {"table": table, "length": np.array(column.length, np.float32)}))

    def __call__(self, values: tf.Tensor) -> tf.SparseTensor:
        rows = tf.size(values, tf.int64)
        indices = tf.stack([tf.range(rows), look_up(self.table, values)], axis=1)
        return sparse_rows(indices, tf.fill([rows], self.length), rows, self.width)
