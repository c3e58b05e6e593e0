"""The embedding cache, by which one forward pass serves both training and inductive inference.

Every state that nodes send along edges passes through `exchange`. An export records them all in one pass over
the graph. New nodes then get the recorded tables in their place, so a request costs one hop at any depth.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import tensorflow as tf


@dataclass(frozen=True)
class EmbeddingCache:
    """A state's key is its name and how often that name came before, so a layer can be called twice.

    Attributes:
        mode: "off" passes states through, "write" also keeps them in `tables`, and "read" returns `tables`.
    """

    mode: Literal["off", "write", "read"] = "off"
    tables: dict[str, Any] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)

    def exchange(self, name: str, states: tf.Tensor) -> Any:
        if self.mode == "off":
            return states
        self.counts[name] += 1
        if self.mode == "write":
            self.tables[self._key(name)] = states
        return self.latest(name)

    def latest(self, name: str) -> Any:
        """What the last `exchange` of this name returned."""
        return self.tables[self._key(name)]

    def scratch(self) -> Self:
        """For a pass that the next one repeats. It writes nothing, and reads what that one wrote."""
        return replace(self, mode="read" if self.mode == "read" else "off", counts=self.counts.copy())

    def _key(self, name: str) -> str:
        return f"{name}/{self.counts[name]}"
