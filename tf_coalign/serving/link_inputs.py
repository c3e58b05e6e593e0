"""The raw cells of a linked column as lists of neighbours, in TensorFlow ops."""

import tensorflow as tf

from tf_coalign.io.shapes.link_cells import LinkCells
from tf_coalign.serving.neighbour_lists import DELIMITER, ESCAPES

_BETWEEN = "\x1f"  # stands for a separator while the values are escaped


def neighbour_lists(cells: tf.Tensor, link: LinkCells | None) -> tf.Tensor:
    """The values that `LinkCells.values` finds in each cell. Without a `link`, cells are lists already."""
    if link is None:
        return cells
    steps = [(link.wrapping, ""), (link.separator, _BETWEEN)]
    steps += [(f"[{character}]", escaped) for character, escaped in ESCAPES.items()]
    for pattern, replacement in [*steps, (_BETWEEN, DELIMITER)]:
        cells = tf.strings.regex_replace(cells, pattern, replacement) if pattern else cells
    return cells
