"""Returns freed memory to the system between the passes over a large graph."""

import ctypes
import gc
import platform

import pyarrow as pa

from tf_coalign.io.tables import Tables

LARGE = 1_000_000  # nodes and edges


def release_memory(tables: Tables) -> None:
    """Does nothing for a small graph, where it would cost more time than the memory is worth."""
    if tables.node_count + sum(len(relation.source) for relation in tables.relations) > LARGE:
        gc.collect()
        pa.default_memory_pool().release_unused()
        if platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).malloc_trim(0)
