"""Decides which of a wide table's number columns make one vector."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

MAX_SEPARATE_NUMBERS = 32
MAX_SCALE_RATIO = 10
MIN_VALUES = 10  # fewer, as of a rare word, do not show a column's scale
MOSTLY_FLAGS = 0.9


def vector_groups(numbers: Mapping[str, NDArray[np.float64]]) -> list[list[str]]:
    """The columns of each vector. Those in no group stay numbers.

    A mostly zero vector is scaled by row and not by column, so an income among flags would drown them.
    """
    if len(numbers) <= MAX_SEPARATE_NUMBERS:
        return []
    misfits = _misfits(numbers)
    if not misfits:
        return [list(numbers)]
    rest = {name: values for name, values in numbers.items() if name not in misfits}
    return vector_groups(rest) + vector_groups(misfits)


def _misfits(numbers: Mapping[str, NDArray[np.float64]]) -> dict[str, NDArray[np.float64]]:
    """If most values are zero: the columns on another scale, and the measurements among 0/1 flags."""
    present = np.array([len(values) - np.count_nonzero(np.isnan(values)) for values in numbers.values()])
    filled = present - [np.count_nonzero(values == 0) for values in numbers.values()]
    sparse = (filled > 0) & (2 * filled < present)
    if 2 * filled.sum() >= present.sum() or not sparse.any():
        return {}
    scale, flag = np.ones(len(numbers)), np.ones(len(numbers), bool)
    for position, values in enumerate(numbers.values()):
        sizes = np.abs(values[values != 0])
        if ((sizes < 1) | (sizes > 1)).any():
            scale[position], flag[position] = np.nanmedian(sizes), False
    ratio = scale / np.quantile(scale[sparse], 0.5, method="lower")
    odd = (np.maximum(ratio, 1 / ratio) > MAX_SCALE_RATIO) & (filled >= np.clip(present / 2, 1, MIN_VALUES))
    if flag[sparse & ~odd].mean() >= MOSTLY_FLAGS:
        odd |= ~sparse & ~flag
    return {name: values for (name, values), is_odd in zip(numbers.items(), odd, strict=True) if is_odd}
