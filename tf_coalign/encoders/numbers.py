"""The `number` kind: standardised so that heavy tails and outliers do not swamp the rest."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from tf_coalign.encoders.base import ColumnEncoder, TrainingColumn
from tf_coalign.files import Arrays

MAX_SCORE = 5.0  # standard deviations
MAX_SPREADS = 1e100  # keeps a quotient that overflowed finite


class NumberEncoder(ColumnEncoder):
    """`z = asinh((x - median) / spread)`, standardised, clipped and scaled to the column's length.

    `spread` is the median distance from the median, among values that differ from it. asinh is close to
    linear within a spread and logarithmic beyond. A value that is not finite takes the mean of `z`, and sets
    an indicator if the fitted column had such values. A constant column is always 0.
    """

    role = "number"

    @classmethod
    def fit(cls, column: TrainingColumn) -> Self:
        return cls(column.name, *fit_number(column.name, column.values, column.length))

    @property
    def spec(self) -> tf.TensorSpec:
        return tf.TensorSpec([None], tf.float64)

    @property
    def numeric(self) -> NDArray[np.bool_]:
        return np.arange(self.width) == 0

    def __call__(self, values: tf.Tensor) -> tf.Tensor:
        return encode_numbers([self], values[:, None])


def fit_number(name: str, values: NDArray[np.float64], length: float) -> tuple[list[str], Arrays]:
    """The feature names of one column, and the arrays that `encode_numbers` reads."""
    present = np.sort(values[np.isfinite(values)])
    statistics = [0.0, 1.0, 0.0, 0.0]
    if len(present) and present[0] < present[-1]:
        median = present[len(present) // 2]
        with np.errstate(over="ignore"):
            distances = np.abs(present[present != median] - median)
            middle = (len(distances) - 1) // 2
            spread = np.partition(distances, middle)[middle]
            squashed = np.arcsinh(np.clip((present - median) / spread, -MAX_SPREADS, MAX_SPREADS))
        statistics = [median, spread, squashed.mean(), 1 / squashed.std()]
    gaps = len(present) < len(values)
    arrays = {"statistics": np.array(statistics), "length": np.array(length), "gaps": np.array(gaps)}
    return [name, f"{name} (missing)"] if gaps else [name], arrays


def encode_numbers(encoders: Sequence[ColumnEncoder], values: Any) -> tf.Tensor:
    """Encodes any number of columns with the ops of one: float64 `[batch, encoders]` to their features."""
    statistics, length, gaps = (
        np.array([encoder.state.arrays[name] for encoder in encoders])
        for name in ("statistics", "length", "gaps")
    )
    median, spread, mean, scale = statistics.T
    squashed = tf.asinh(tf.clip_by_value((values - median) / spread, -MAX_SPREADS, MAX_SPREADS))
    scores = tf.clip_by_value((squashed - mean) * scale, -MAX_SCORE, MAX_SCORE)
    present, zero = tf.math.is_finite(values), np.float64(0)
    features = tf.where(present, scores * length, zero)
    if gaps.any():  # each indicator goes right after its column's score
        columns = np.arange(len(encoders))
        order = np.c_[columns, columns + len(columns)][np.c_[np.ones_like(gaps), gaps]]
        features = tf.gather(tf.concat([features, tf.where(present, zero, length)], axis=1), order, axis=1)
    return tf.cast(features, tf.float32)
