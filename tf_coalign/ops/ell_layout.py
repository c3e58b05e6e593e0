"""The ELL layout: a sparse matrix as a padded edge list that XLA multiplies quickly.

XLA has no sparse product, and its scatter is slow. So each target's edges are padded, with edges of weight
zero, to whole *bundles* of a few edges. A bundle is summed by fused gathers, and only bundles are scattered.
`by_source` lists the same edges in bundles that share a source, which makes the gradient just as quick.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

EDGE_BUNDLE = 4
FEATURE_BUNDLE = 8
HOP_BUNDLE = 2  # most sampled sources have one edge

Arrays = dict[str, NDArray[Any]]


def bundled_length(matrix: sp.csr_array, bundle: int) -> int:
    """The shortest edge list that holds the matrix both ways and ends in a bundle of padding."""
    counts = np.diff(matrix.indptr), np.bincount(matrix.indices)
    return bundle * (1 + max(int((-(-count // bundle)).sum()) for count in counts))


def _slots(indptr: NDArray[Any], bundle: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Where each entry goes when every row is padded to whole bundles, and each row's padded length."""
    counts = np.diff(indptr)
    padded = -(-counts // bundle) * bundle
    shift = np.cumsum(padded) - padded - indptr[:-1]
    return np.arange(indptr[-1], dtype=np.int32) + np.repeat(shift.astype(np.int32), counts), padded


def bundle_edges(
    matrix: sp.csr_array,
    bundle: int,
    *,
    length: int | None = None,
    extras: Mapping[str, NDArray[Any]] | None = None,
    transposed: bool = True,
) -> Arrays:
    """Returns `source`, `target`, `weight`, the extras and, if `transposed`, `by_source`, each `[length]`.

    Args:
        matrix: `[targets, sources]`, holding the weights.
        length: A multiple of `bundle`, at least `bundled_length`.
        extras: Further values, one for each stored entry of the matrix.
    """
    size = length or bundled_length(matrix, bundle)
    slots, padded = _slots(matrix.indptr, bundle)

    def placed(values: NDArray[Any], at: Any, dtype: type, fill: int = 0) -> NDArray[Any]:
        array: NDArray[Any] = np.full(size, fill, dtype)
        array[at] = values
        return array

    targets = np.repeat(np.arange(len(padded), dtype=np.int32), padded)
    values = {"weight": matrix.data, **(extras or {})}
    arrays = {
        "source": placed(matrix.indices, slots, np.int32),
        "target": placed(targets, slice(len(targets)), np.int32),
        **{name: placed(value, slots, np.float32) for name, value in values.items()},
    }
    if transposed:
        back = sp.csr_array((slots, matrix.indices, matrix.indptr), shape=matrix.shape).tocsc()
        arrays["by_source"] = placed(back.data, _slots(back.indptr, bundle)[0], np.int32, fill=size - 1)
    return arrays
