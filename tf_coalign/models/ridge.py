"""Cross-fitted ridge regression from words and vectors to labels, by conjugate gradients in the dual."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

PENALTY = 1.0  # suits rows of length one
STEPS = 12  # stopping early regularises too

type Array = NDArray[np.float32]


class Product:
    """The matrix `left @ features`, multiplied out only if the features are dense."""

    def __init__(self, left: sp.csr_array, features: Any) -> None:
        used = np.unique(left.indices)
        self.width, self.left, self.right = features.shape[1], left[:, used], features[used]
        if not sp.issparse(features):
            self.left, self.right = None, self.left @ self.right

    def times(self, weights: Array) -> Array:
        product = self.right @ weights
        return product if self.left is None else self.left @ product

    def transposed_times(self, values: Array) -> Array:
        return self.right.T @ (values if self.left is None else self.left.T @ values)


def cross_fitted_ridge(blocks: Sequence[Product], targets: Array, included: NDArray[np.bool_]) -> list[Array]:
    """Fits `targets ~ sum of blocks[b] @ weights[b]` once for each column of `included`, all at once.

    Args:
        targets: `[rows, outputs]`, with a mean of zero.
        included: `[rows, fits]`, the rows that each fit learns from.

    Returns:
        For each block, weights `[features, fits, outputs]`.
    """
    mask = np.repeat(included.astype(np.float32), targets.shape[1], axis=1)
    residual = np.tile(targets, included.shape[1]) * mask
    dual, direction, size = np.zeros_like(residual), residual.copy(), _squares(residual)
    for _ in range(STEPS):
        image = (
            sum(block.times(block.transposed_times(direction)) for block in blocks) * mask
            + PENALTY * direction
        )
        step = size / (np.einsum("ij,ij->j", direction, image) + 1e-20)
        dual += step * direction
        residual -= step * image
        before, size = size, _squares(residual)
        direction = residual + size / (before + 1e-20) * direction
    return [
        block.transposed_times(dual).reshape(block.width, included.shape[1], targets.shape[1])
        for block in blocks
    ]


def _squares(values: Array) -> Array:
    return np.einsum("ij,ij->j", values, values)
