"""Looks strings up by fingerprint, so that an export holds no readable word or category."""

from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from tf_coalign.encoders.inputs import batches

END = np.iinfo(np.int64).max  # above every fingerprint, so a search never runs off the table
OUTER_SPACES = r"^[\s\pZ]+|[\s\pZ]+$"


def fingerprint(strings: tf.Tensor) -> tf.Tensor:
    """FarmHash's Fingerprint64, which is the same on every machine and in every release."""
    return tf.strings.to_hash_bucket_fast(strings, END)


def distinct_texts(texts: NDArray[Any]) -> tuple[NDArray[np.int64], NDArray[Any], NDArray[np.intp]]:
    """The sorted distinct fingerprints, the text of each, and the position among them of each of `texts`."""
    keys = np.concatenate([fingerprint(tf.constant(batch, tf.string)) for batch in batches(texts)])
    keys, first, positions = np.unique(keys, return_index=True, return_inverse=True)
    return keys, texts[first], positions


def choose(
    strings: NDArray[Any], counts: NDArray[Any], *, least: int, most: int
) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
    """The `most` commonest of the distinct `strings` that were seen `least` times or more.

    Returns:
        Their positions in `strings`, in the order of the table, and the table for `look_up`.
    """
    keys = fingerprint(tf.constant(strings, tf.string)).numpy()
    kept = np.lexsort((keys, -counts))[: min(most, np.count_nonzero(counts >= least))]
    kept = kept[np.argsort(keys[kept])]
    return kept, np.append(keys[kept], END)


def look_up(table: tf.Variable | tf.Tensor, strings: tf.Tensor) -> tf.Tensor:
    """Each string's position in the table, or the vocabulary's size if it is unknown. int64 `[n]`."""
    # Gathering from the variable itself would make every later read of it a copy.
    keys, wanted = tf.convert_to_tensor(table), fingerprint(strings)
    position = tf.searchsorted(keys, wanted, out_type=tf.int64)
    return tf.where(tf.equal(tf.gather(keys, position), wanted), position, tf.size(keys, tf.int64) - 1)
