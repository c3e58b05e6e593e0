"""Hop blocks: the nodes of a sampled batch that are near its seeds. Later layers need no others."""

from collections.abc import Mapping
from dataclasses import dataclass

import tensorflow as tf

from tf_coalign.ops.sparse_adjacency import Size, SparseAdjacency

type Sizes = Mapping[str, Size]  # the number of rows of each node type, in flat order


@dataclass(frozen=True)
class HopBlock:
    """The nodes up to some number of hops from the seeds. They are the first ones of each type.

    Attributes:
        edge_sets: The edges into them, in the order of `spec.edge_sets`, by row within each end's type.
    """

    sizes: Sizes
    edge_sets: tuple[SparseAdjacency, ...]


def split(states: tf.Tensor, sizes: Sizes) -> dict[str, tf.Tensor]:
    """Flat states by node type."""
    if len(sizes) == 1:
        return dict.fromkeys(sizes, states)
    return dict(zip(sizes, tf.split(states, list(sizes.values()), num=len(sizes)), strict=True))


def resized(states: tf.Tensor, old: Sizes, new: Sizes) -> tf.Tensor:
    """Flat states, with each type's rows cut off or padded with zeros."""
    if old is new:
        return states
    parts = [
        tf.pad(part[: new[name]], [[0, max(new[name] - old[name], 0)], [0, 0]])
        for name, part in split(states, old).items()
    ]
    return tf.concat(parts, 0)
