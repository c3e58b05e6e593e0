"""Returns freed memory to the system between the passes over a large graph."""

import ctypes
import gc
import platform

import pyarrow as pa

from tf_coalign.io.tables import Tables


def release_memory(tables: Tables) -> None:
    """Does nothing for a small graph, where it would cost more time than the memory is worth."""
    if tables.is_large:
        gc.collect()
        pa.default_memory_pool().release_unused()
        if platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).malloc_trim(0)
