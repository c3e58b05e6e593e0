"""Dense matrices that may be larger than memory, and a place on disk for them."""

import atexit
import tempfile
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tf_coalign.files import cache_folder
from tf_coalign.resources import total_memory

LARGE_BYTES = total_memory() / 8  # a run holds a smaller matrix several times over
BLOCK_VALUES = 2**22  # the most values that work in blocks holds at once, besides its input and output


def is_large(matrix: Any) -> bool:
    """Whether it is a dense matrix that must stay on disk, and be read in blocks."""
    return isinstance(matrix, np.ndarray) and matrix.nbytes > LARGE_BYTES


def row_blocks(matrix: Any) -> Iterator[NDArray[Any]]:
    return iter(np.array_split(matrix, max(1, min(len(matrix), matrix.size // BLOCK_VALUES))))


def stack_rows(blocks: Iterable[NDArray[Any]], shape: tuple[int, int]) -> NDArray[np.float32]:
    """The blocks as one matrix. A large one is mapped from a file that vanishes with it."""
    if 4 * shape[0] * shape[1] <= LARGE_BYTES:
        return np.concatenate(list(blocks))
    with tempfile.TemporaryFile(dir=writable_folder(cache_folder())) as file:
        for block in blocks:  # written, not assigned: on a full disk, a write to a mapping kills the process
            file.write(np.ascontiguousarray(block, np.float32).data)
        file.flush()
        return np.memmap(file, np.float32, "r", shape=shape)


def writable_folder(wanted: Path) -> Path:
    """`wanted`, made if need be. If it is read-only, a temporary folder that goes when the process ends."""
    try:
        wanted.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=wanted).close()
    except OSError:
        return Path(_stand_in(wanted).name)
    return wanted


@cache
def _stand_in(folder: Path) -> tempfile.TemporaryDirectory[str]:
    temporary = tempfile.TemporaryDirectory(prefix="tf_coalign-")
    atexit.register(temporary.cleanup)
    return temporary
