"""Cross-fitted ridge regression from words and vectors to labels, by conjugate gradients in the dual."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

PENALTIES = (16.0, 4.0, 1.0, 0.25)  # for rows of length one
STEPS = 5  # for each penalty
LEAST_GAIN = 0.01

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

    The penalty is lowered for as long as the error on the left-out rows falls.

    Args:
        targets: `[rows, outputs]`, with a mean of zero.
        included: `[rows, fits]`, the rows that each fit learns from.

    Returns:
        For each block, weights `[features, fits, outputs]`.
    """
    shape = included.shape[1], targets.shape[1]
    mask, targets = np.repeat(included.astype(np.float32), shape[1], axis=1), np.tile(targets, shape[0])
    dual, fitted, least = np.zeros_like(targets), np.zeros_like(targets), float("inf")
    for penalty in PENALTIES:  # each solution starts from the one before
        before, residual = dual.copy(), (targets - fitted) * mask - penalty * dual
        direction, size = residual.copy(), _squares(residual)
        for _ in range(STEPS):
            product = sum(block.times(block.transposed_times(direction)) for block in blocks)
            image = product * mask + penalty * direction
            step = size / (np.einsum("ij,ij->j", direction, image) + 1e-20)
            dual += step * direction
            fitted += step * product
            residual -= step * image
            last, size = size, _squares(residual)
            direction = residual + size / (last + 1e-20) * direction
        if (error := float(_squares((targets - fitted) * (1 - mask)).sum())) > (1 - LEAST_GAIN) * least:
            dual = before if error > least else dual
            break
        least = error
    return [block.transposed_times(dual).reshape(block.width, *shape) for block in blocks]


def _squares(values: Array) -> Array:
    return np.einsum("ij,ij->j", values, values)
