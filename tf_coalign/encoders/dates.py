"""The `date` kind: a trend, and places in the year and the week."""

from typing import Any, Self

import numpy as np
import tensorflow as tf

from tf_coalign.encoders.base import TrainingColumn
from tf_coalign.encoders.inputs import batches
from tf_coalign.encoders.numbers import NumberEncoder, fit_number

CYCLES = {"year": 365.2425, "week": 7.0}  # in days
CYCLE_LENGTH = 0.5  # beside a trend of 1

_ISO = (
    r"^\s*(\d{4})-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])"
    r"(?:[T ]([01]\d|2[0-3]):([0-5]\d)(?::([0-5]\d(?:\.\d{1,9})?))?(?:Z|([+-])([01]\d):?([0-5]\d)?)?)?\s*$"
)
_FIELDS = r"\1 \2 \3 0\4 0\5 0\6 \70\8 \70\9"  # an absent field reads as 0; both offset fields take the sign


class DateEncoder(NumberEncoder):
    """The days since 1970 as a number, then the sine and cosine of `2 pi days / period` for each cycle.

    Each sine and cosine is centred, so that a column of first days of the year adds no constant.
    """

    @classmethod
    def fit(cls, column: TrainingColumn) -> Self:
        days = np.concatenate([parse_days(tf.constant(batch, tf.string)) for batch in batches(column.values)])
        cycles = _cycles(np.sort(days[np.isfinite(days)])).numpy()
        length = column.length / np.sqrt(1 + len(CYCLES) * CYCLE_LENGTH**2)
        names, arrays = fit_number(column.name, days, length)
        names += [f"{column.name} ({cycle} {wave})" for wave in ("sine", "cosine") for cycle in CYCLES]
        return cls(column.name, names, arrays | {"centre": cycles.sum(axis=0) / max(len(cycles), 1)})

    @property
    def spec(self) -> tf.TensorSpec:
        return tf.TensorSpec([None], tf.string)

    def __call__(self, values: tf.Tensor) -> tf.Tensor:
        days, arrays = parse_days(values), self.state.arrays
        cycles = tf.cast(CYCLE_LENGTH * (_cycles(days) - arrays["centre"]) * arrays["length"], tf.float32)
        return tf.concat([super().__call__(days), tf.where(tf.math.is_finite(cycles), cycles, 0.0)], axis=1)


def parse_days(dates: tf.Tensor) -> tf.Tensor:
    """ISO dates, with optional time and offset, as float64 days since 1970 in UTC. Anything else is NaN."""
    matches = tf.strings.regex_full_match(dates, _ISO)
    fields = tf.strings.regex_replace(tf.where(matches, dates, "1970-01-01"), _ISO, _FIELDS)
    numbers = tf.strings.to_number(tf.raw_ops.StringSplitV2(input=fields, sep="").values, tf.float64)
    year, month, day, hour, minute, second, zone_hour, zone_minute = tf.unstack(
        tf.reshape(numbers, [-1, 8]), axis=1
    )
    months = 12 * year + month - 1
    days = _month_start(months) + day - 1
    time = ((hour - zone_hour) * 3600 + (minute - zone_minute) * 60 + second) / 86400
    return tf.where(matches & (days < _month_start(months + 1)), days + time, tf.constant(np.nan, tf.float64))


def _month_start(months: tf.Tensor) -> tf.Tensor:
    """Months since January of year 0 to days since 1970. Years start in March, so a leap day comes last."""
    year, month = (months - 2) // 12, (months - 2) % 12
    return 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 - 719468


def _cycles(days: Any) -> tf.Tensor:
    angles = days[:, None] * tf.constant([2 * np.pi / period for period in CYCLES.values()], tf.float64)
    return tf.concat([tf.sin(angles), tf.cos(angles)], axis=1)
