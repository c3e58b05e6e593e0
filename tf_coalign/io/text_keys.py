"""Integers that stand in for millions of strings, as sorting and finding them is several times faster."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tf_coalign.io.raw_table import Cells

BLOCK_ROWS = 1 << 14  # few enough to stay in the processor's cache
LOWER_CASE = np.uint64(0x2020202020202020)


def text_keys(cells: Cells, *, ignore_case: bool = False) -> NDArray[np.uint64]:
    """A hash of each cell's length and of its first, middle and last eight bytes.

    Equal cells have equal keys. Cells with equal keys may differ, so callers compare those whole.
    """
    keys = [np.zeros(0, np.uint64)]
    for batch in pa.table({"cells": cells}).to_batches(BLOCK_ROWS):
        _, offsets, data = (block := batch[0]).buffers()
        width = np.dtype(np.int64 if block.type == pa.large_string() else np.int32)
        ends = np.frombuffer(offsets, width)[block.offset :][: len(block) + 1].astype(np.int64)
        padded = np.append(np.frombuffer(data or b"", np.uint8)[ends[0] : ends[-1]], np.zeros(8, np.uint8))
        words = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))  # the 8 bytes from each position
        starts, sizes = ends[:-1] - ends[0], np.diff(ends)
        spare, unused = np.maximum(sizes - 8, 0), (8 * np.maximum(8 - sizes, 0)).view(np.uint64)
        parts = [words[starts + at] for at in (0, spare // 2, spare)] if spare.any() else [words[starts]] * 3
        key = mix(np.zeros(len(sizes), np.uint64), sizes.view(np.uint64))
        for part in parts:
            key = mix(key, (part | LOWER_CASE if ignore_case else part) << unused)
        keys.append(key)
    return np.concatenate(keys)


def mix(keys: NDArray[np.uint64], more: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Hashes that also depend on `more`."""
    keys = (keys ^ more) * np.uint64(0x9E3779B97F4A7C15)
    return keys ^ (keys >> np.uint64(32))


def repeated_keys(keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    ordered = np.sort(keys)
    return ordered[1:][ordered[1:] == ordered[:-1]]
