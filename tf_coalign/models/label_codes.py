"""Labels as inputs, in a width that does not grow with the number of classes."""

import numpy as np
from numpy.typing import NDArray

MOST_WIDTH = 64


def label_codes(label_width: int) -> NDArray[np.float32]:
    """`[label_width, width]`: the identity, or for many classes a fixed random unit vector for each."""
    if label_width <= MOST_WIDTH:
        return np.eye(label_width, dtype=np.float32)
    signs = np.random.RandomState(0).randint(2, size=(label_width, MOST_WIDTH))  # its stream never changes
    return ((2 * signs - 1) / np.sqrt(MOST_WIDTH)).astype(np.float32)
