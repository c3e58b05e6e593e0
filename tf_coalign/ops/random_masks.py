"""Dropout and sampling that are a function of the seed and the step, and cheap under XLA.

There is no generator state to save, so a resumed run repeats an uninterrupted one. The bits come from an
integer hash that XLA fuses into the product that follows; its own generators cost more than that product.
"""

from typing import Any

import tensorflow as tf

from tf_coalign.errors import InputError
from tf_coalign.ops.feature_matrix import Elementwise, Features, positions


def check_rate(**rates: float) -> None:
    for name, rate in rates.items():
        if not 0 <= rate < 1:
            raise InputError(f"`{name}` must be at least 0 and below 1. Received: {name}={rate!r}")


def _mix(bits: tf.Tensor) -> tf.Tensor:
    """MurmurHash3's finaliser: every input bit flips every output bit half of the time."""
    for shift, factor in [(16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)]:
        bits = tf.bitwise.bitwise_xor(bits, tf.bitwise.right_shift(bits, shift)) * tf.constant(
            factor, tf.uint32
        )
    return bits


class RandomMasks:
    """The randomness of one step. `RandomMasks()`, without a key, drops nothing.

    Args:
        key: Integers that together name the step.
        step: The number of updates so far, for a model whose losses come in gradually.

    Attributes:
        training: Whether there is a key.
    """

    def __init__(self, *key: Any, step: Any = None) -> None:
        self.training, self.step = bool(key), step
        self._state = tf.constant(0, tf.uint32)
        for part in key:
            self._advance(part)

    def drop(self, values: tf.Tensor, rate: Any, *, whole_rows: bool = False) -> tf.Tensor:
        """Inverted dropout on a matrix."""
        if not self._drops(rate):
            return values
        return values * self._mask(rate)(positions(values[:, :1] if whole_rows else values))

    def keep(self, like: tf.Tensor, rate: float) -> tf.Tensor:
        """Zeros at this rate, and otherwise ones, in the shape of a vector or a matrix."""
        return tf.sign(self._mask(rate)(positions(like))) if self.training else tf.ones_like(like)

    def drop_features(self, features: Features, rate: Any) -> Features:
        return features.scale_entries(self._mask(rate)) if self._drops(rate) else features

    def integers(self, count: int, below: Any) -> tf.Tensor:
        """`count` draws, with replacement."""
        return self._stream(31)(tf.range(count)) % below

    def _drops(self, rate: Any) -> bool:
        return self.training and (tf.is_tensor(rate) or rate > 0)

    def _mask(self, rate: Any) -> Elementwise:
        stream = self._stream(24)
        return lambda at: tf.where(stream(at) >= tf.cast(rate * 2.0**24, tf.int32), 1 / (1.0 - rate), 0.0)

    def _stream(self, bits: int) -> Elementwise:
        """A fresh function from positions to random integers of this many bits."""
        self._advance(1)
        key = self._state
        return lambda at: tf.cast(
            tf.bitwise.right_shift(_mix(key + tf.cast(at, tf.uint32)), 32 - bits), tf.int32
        )

    def _advance(self, by: Any) -> None:
        self._state = _mix(self._state + tf.cast(by, tf.uint32) + tf.constant(0x9E3779B9, tf.uint32))
