"""The `category` kind: one-hot values, which other spellings of a value also find."""

import unicodedata
from typing import Any, Self

import numpy as np
import pandas as pd
import tensorflow as tf
from numpy.typing import NDArray

from tf_coalign.encoders.base import ColumnEncoder, TrainingColumn, sparse_rows
from tf_coalign.encoders.unicode import STRINGS, decompose
from tf_coalign.encoders.vocabulary import END, OUTER_SPACES, choose, fingerprint, look_up
from tf_coalign.io.raw_table import WHOLE_FLOAT

MAX_CATEGORIES = 10_000
TINY_TABLE = 100  # with fewer rows than this, a value seen once is kept
DOMINANT = 0.9  # of values that differ only in case, one with this share of the rows takes new spellings

_UNKNOWN = -1
_ANY_CASE = b"\xff"  # starts the table's lower-cased keys. No value that is UTF-8 can.
_INTEGERS = tf.TensorSpec([None], tf.int64)


class CategoryEncoder(ColumnEncoder):
    """One feature for each value, and a last one for rare, new and missing values.

    Outer spaces, the ".0" of a whole number and the encoding of accents never tell two values apart. Case
    does: `Aa` and `AA` each get a feature. A spelling without a feature takes that of the value which it
    equals but for case, if there is one clear such value.
    """

    sparse = True
    role = "category"

    @classmethod
    def fit(cls, column: TrainingColumn) -> Self:
        codes, spellings = pd.factorize(column.values)
        value_of, values = pd.factorize(_canonical(tf.constant(spellings, tf.string)).numpy())
        counts = np.bincount(value_of[codes], minlength=len(values)) * (values != b"")
        least = 1 if len(column.values) < TINY_TABLE else 2
        kept, _ = choose(values, counts, least=least, most=MAX_CATEGORIES)
        slots = np.where(values == b"", len(kept), _UNKNOWN)
        slots[kept] = np.arange(len(kept))

        lowered = _any_case(tf.constant(values, tf.string)).numpy()
        alike = pd.factorize(lowered)[0]
        dominant = counts >= DOMINANT * np.bincount(alike, counts)[alike]
        keys = np.concatenate([spellings, values, lowered[dominant], np.array([b""], object)])
        targets = np.concatenate([slots[value_of], slots, slots[dominant], [len(kept)]])
        arrays = _table(keys[targets != _UNKNOWN], targets[targets != _UNKNOWN])
        names = [f"{column.name}={unicodedata.normalize('NFC', value.decode())}" for value in values[kept]]
        return cls(
            column.name,
            [*names, f"{column.name} (other)"],
            arrays | {"length": np.array(column.length, np.float32)},
        )

    def __call__(self, values: tf.Tensor) -> tf.SparseTensor:
        rows = tf.size(values, tf.int64)
        indices = tf.stack([tf.range(rows), self._slots(values) % self.width], axis=1)  # unknown is the last
        return sparse_rows(indices, tf.fill([rows], self.state.arrays["length"]), rows, self.width)

    def unknown(self, values: tf.Tensor) -> tf.Tensor:
        return self._slots(values) == _UNKNOWN

    def transform(self, values: Any) -> Any:
        codes, distinct = pd.factorize(values)
        return super().transform(distinct)[codes]

    def _slots(self, values: tf.Tensor) -> tf.Tensor:
        """Each value's feature, or `_UNKNOWN`."""
        if "slots" in self.state.arrays:
            return _find(self.variable("table").value(), self.variable("slots").value(), values)
        slots = look_up(self.variable("table"), values)  # format 1 knows exact spellings only
        return tf.where((slots < self.width - 1) | (values == ""), slots, _UNKNOWN)


def _table(keys: NDArray[Any], slots: NDArray[np.int64]) -> dict[str, NDArray[Any]]:
    table, first = np.unique(fingerprint(tf.constant(keys, tf.string)), return_index=True)
    return {"table": np.append(table, END), "slots": np.append(slots[first], _UNKNOWN)}


def _canonical(values: tf.Tensor) -> tf.Tensor:
    bare = tf.strings.regex_replace(decompose(values), OUTER_SPACES, "")
    return tf.strings.regex_replace(bare, WHOLE_FLOAT, r"\1")


def _any_case(values: tf.Tensor) -> tf.Tensor:
    return tf.strings.join([_ANY_CASE, tf.strings.lower(values, encoding="utf-8")])


@tf.function(input_signature=[_INTEGERS, _INTEGERS, STRINGS], autograph=False)
def _find(table: tf.Tensor, slots: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    """A batch that is spelled as in training takes one lookup. All columns share this function's trace."""
    found = tf.gather(slots, look_up(table, values))
    return tf.cond(
        tf.reduce_any(found == _UNKNOWN), lambda: _find_respelled(table, slots, values), lambda: found
    )


@tf.function(
    input_signature=[_INTEGERS, _INTEGERS, STRINGS],
    autograph=False,
    experimental_attributes={"_noinline": True},
)
def _find_respelled(table: tf.Tensor, slots: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    values = _canonical(values)
    same_case, any_case = (tf.gather(slots, look_up(table, keys)) for keys in (values, _any_case(values)))
    return tf.where(same_case == _UNKNOWN, any_case, same_case)
