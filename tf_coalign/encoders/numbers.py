"""Numbers, standardised so that heavy tails and outliers do not swamp the rest."""

from typing import Any, Self

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from tf_coalign.encoders.base import ColumnEncoder, State, TrainingColumn

MAX_SCORE = 5.0  # standard deviations


class NumberEncoder(ColumnEncoder):
    """`z = asinh((x - median) / spread)`, standardised, clipped and scaled to the block's length.

    `spread` is the median distance from the median, among values that differ from it. asinh is close to
    linear within a spread and logarithmic beyond. A value that is not finite takes the mean of `z`, and sets
    an indicator if the fitted column had such values.
    """

    role = "number"

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.statistics = self.variable("statistics")
        self.length = self.variable("length")

    @classmethod
    def fit(cls, column: TrainingColumn) -> Self:
        return cls(fit_scores(column.name, column.values, column.length))

    @property
    def numeric(self) -> NDArray[np.bool_]:
        return np.arange(self.width) == 0

    @property
    def spec(self) -> tf.TensorSpec:
        return tf.TensorSpec([None], tf.float64)

    def __call__(self, values: tf.Tensor) -> tf.Tensor:
        return tf.cast(self.length * self.scores(values), tf.float32)

    def scores(self, values: tf.Tensor) -> tf.Tensor:
        """float64 `[batch]` to `[batch, 1]`, or `[batch, 2]` with the indicator."""
        median, spread, mean, scale = tf.unstack(self.statistics)
        score = tf.clip_by_value((_squash(values, median, spread) - mean) * scale, -MAX_SCORE, MAX_SCORE)
        present = tf.math.is_finite(values)
        features = [tf.where(present, score, tf.zeros_like(score))]
        if self.state.arrays["gaps"]:
            features.append(tf.cast(~present, tf.float64))
        return tf.stack(features, axis=1)


def fit_scores(column: str, values: NDArray[np.float64], length: float) -> State:
    """The state behind `NumberEncoder.scores`. A constant column always scores 0."""
    present = np.sort(values[np.isfinite(values)])
    statistics = [0.0, 1.0, 0.0, 0.0]
    if len(present) and present[0] < present[-1]:
        median = present[len(present) // 2]
        spread = np.quantile(np.abs(present[present != median] - median), 0.5, method="lower")
        squashed = _squash(present, median, spread).numpy()
        statistics = [median, spread, squashed.mean(), 1 / squashed.std()]
    gaps = len(present) < len(values)
    arrays = {"statistics": np.array(statistics), "length": np.array(length), "gaps": np.array(gaps)}
    return State(column, [column, f"{column} (missing)"] if gaps else [column], arrays)


def _squash(values: Any, median: Any, spread: Any) -> tf.Tensor:
    # The bound keeps a quotient that overflowed finite.
    return tf.asinh(tf.clip_by_value((values - median) / spread, -1e100, 1e100))
