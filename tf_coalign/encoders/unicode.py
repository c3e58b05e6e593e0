"""Unicode's canonical decomposition (NFD) in core TensorFlow ops, which have no normaliser of their own."""

import unicodedata
from functools import cache

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

STRINGS = tf.TensorSpec([None], tf.string)

_ABSENT = -1
_LONGEST = 4  # code points in one character's decomposition
_PLANES_IN_USE = 0x30000  # no later character decomposes or combines
# Hangul syllables decompose by arithmetic, into a leading consonant, a vowel and perhaps a trailing one.
_SYLLABLES, _LEADING, _VOWELS, _TRAILING = 0xAC00, 0x1100, 0x1161, 0x11A7
_LEADING_COUNT, _VOWEL_COUNT, _TRAILING_COUNT = 19, 21, 28


def decompose(strings: tf.Tensor) -> tf.Tensor:
    """NFD of strings `[batch]`. Bytes that are not UTF-8 become U+FFFD. A batch of ASCII costs three ops."""
    plain = tf.strings.regex_full_match(strings, r"[\x00-\x7f]*")
    return tf.cond(tf.reduce_all(plain), lambda: strings, lambda: _decompose_others(strings, plain))


# Not inlined, so that an export holds the tables once, and ASCII does not pay for skipping these ops.
@tf.function(
    input_signature=[STRINGS, tf.TensorSpec([None], tf.bool)],
    autograph=False,
    experimental_attributes={"_noinline": True},
)
def _decompose_others(strings: tf.Tensor, plain: tf.Tensor) -> tf.Tensor:
    others = tf.where(~plain)
    splits, points = tf.raw_ops.UnicodeDecode(input=tf.gather_nd(strings, others), input_encoding="UTF-8")
    parts = _parts(points)
    present = parts != _ABSENT
    points = tf.gather_nd(parts, tf.where(present))
    ends = tf.cumsum(tf.reduce_sum(tf.cast(present, tf.int64), axis=1))
    splits = tf.gather(tf.pad(ends, [[1, 0]]), splits)
    decomposed = tf.raw_ops.UnicodeEncode(
        input_values=_order_marks(points, splits), input_splits=splits, output_encoding="UTF-8"
    )
    return tf.tensor_scatter_nd_update(strings, others, decomposed)


def _parts(points: tf.Tensor) -> tf.Tensor:
    """Each code point's decomposition, `[points, _LONGEST]`, padded with `_ABSENT`."""
    absent, syllable = tf.fill(tf.shape(points), _ABSENT), points - _SYLLABLES
    pair, trailing = syllable // _TRAILING_COUNT, syllable % _TRAILING_COUNT
    is_hangul = (syllable >= 0) & (pair < _LEADING_COUNT * _VOWEL_COUNT)
    unlisted = [
        tf.where(is_hangul, _LEADING + pair // _VOWEL_COUNT, points),
        tf.where(is_hangul, _VOWELS + pair % _VOWEL_COUNT, absent),
        tf.where(is_hangul & (trailing > 0), _TRAILING + trailing, absent),
        absent,
    ]
    return _from_table(_tables()[0], points, tf.stack(unlisted, axis=1))


def _order_marks(points: tf.Tensor, splits: tf.Tensor) -> tf.Tensor:
    """Sorts each run of combining marks by combining class. Marks of one class keep their order."""
    classes = tf.cast(_from_table(_tables()[1], points, 0)[:, 0], tf.int64)
    size = tf.size(points, tf.int64)
    string = tf.searchsorted(splits, tf.range(size), side="right", out_type=tf.int64)
    run = tf.cumsum(tf.cast(classes == 0, tf.int64)) + string
    keys = (256 * run + classes) * size + tf.range(size)
    return tf.gather(points, tf.math.top_k(-keys, tf.size(keys)).indices)


def _from_table(table: NDArray[np.int32], points: tf.Tensor, default: tf.Tensor | int) -> tf.Tensor:
    """The rest of the row that starts with each code point, or `default` if there is none."""
    rows = tf.gather(table, tf.minimum(tf.searchsorted(table[:, 0], points), len(table) - 1))
    return tf.where(rows[:, :1] == points[:, None], rows[:, 1:], default)


@cache
def _tables() -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Rows of a code point and its decomposition, and rows of a code point and its combining class."""
    decompositions, classes = [], []
    for point in [*range(_SYLLABLES), *range(0xE000, _PLANES_IN_USE)]:
        if (parts := unicodedata.normalize("NFD", character := chr(point))) != character:
            decompositions.append([point, *map(ord, parts), *[_ABSENT] * (_LONGEST - len(parts))])
        elif combining := unicodedata.combining(character):
            classes.append([point, combining])
    return np.array(decompositions, np.int32), np.array(classes, np.int32)
