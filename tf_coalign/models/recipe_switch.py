"""Lets several recipes share one compiled program."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_coalign.models.recipe import Recipe


class RecipeSwitch(keras.layers.Layer):
    """The settings of whichever recipe is selected.

    A setting on which all recipes agree is a constant, and a part that none of them uses is not computed. So
    one recipe gives a lean program, and several give one that switches without compiling again.
    """

    def __init__(self, recipes: Sequence[Recipe], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.recipes = tuple(recipes)
        # Not int32, which lives on the host, where a function that XLA compiled for a GPU cannot read it.
        self.selected = self.add_weight(
            shape=(), dtype="int64", initializer="zeros", trainable=False, name="selected"
        )
        self.built = True

    def __getitem__(self, name: str) -> Any:
        return self._choose([float(getattr(recipe, name)) for recipe in self.recipes])

    def on(self, *names: str) -> bool:
        """Whether any recipe uses any of these settings."""
        return any(getattr(recipe, name) for recipe in self.recipes for name in names)

    def hops(self, name: str) -> list[Any]:
        """The weight of each hop, as far as any recipe goes. None for a hop that all of them skip."""
        weights = [getattr(recipe, name) for recipe in self.recipes]
        table = np.array([[*row, *[0.0] * (max(map(len, weights)) - len(row))] for row in weights], float)
        return [self._choose(column.tolist()) if column.any() else None for column in table.T]

    def _choose(self, values: list[float]) -> Any:
        return values[0] if len(set(values)) == 1 else tf.gather(values, self.selected.value)
