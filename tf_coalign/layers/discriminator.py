"""The discriminator of CoGL's Eq. 9."""

from typing import Any

import keras
import tensorflow as tf

from tf_coalign.errors import check_positive


@keras.saving.register_keras_serializable(package="tf_coalign")
class Discriminator(keras.layers.Layer):
    """The logit of `D(x)`, that `x` came from the content graph: `[samples, input_width]` to `[samples]`.

        logit = ReLU(x W1 + b1) w2 + b2

    The paper does not give its shape.

    Example:
        >>> coalign.layers.Discriminator(input_width=3)(tf.ones([5, 3])).shape
        TensorShape([5])
    """

    def __init__(self, *, input_width: int, units: int = 100, seed: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_positive(input_width=input_width, units=units)
        self.input_width, self.units, self.seed = input_width, units, seed
        initializer = keras.initializers.GlorotUniform
        self.hidden = keras.layers.Dense(units, "relu", kernel_initializer=initializer(seed), name="hidden")
        self.verdict = keras.layers.Dense(1, kernel_initializer=initializer(seed + 1), name="verdict")
        self.build((None, input_width))

    def build(self, input_shape: tuple[int | None, ...]) -> None:
        self.hidden.build(input_shape)
        self.verdict.build((None, self.units))

    def call(self, samples: tf.Tensor) -> tf.Tensor:
        return self.verdict(self.hidden(samples))[:, 0]

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "input_width": self.input_width,
            "units": self.units,
            "seed": self.seed,
        }
