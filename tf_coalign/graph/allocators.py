"""Trades memory for speed on a small graph, and speed for memory on a large one."""

import ctypes
import gc
import os
import platform

import pyarrow as pa

from tf_coalign.io.tables import Tables

SMALL = 3_000_000  # nodes and edges


def _is_small(tables: Tables) -> bool:
    return tables.node_count + sum(len(relation.source) for relation in tables.relations) <= SMALL


def pool_buffers(tables: Tables) -> None:
    """Lets TensorFlow keep its buffers, if the graph is small. It reads this once, at its first operation.

    Otherwise the system zeroes a step's memory anew at every step, which takes up to a third of its time.
    """
    if _is_small(tables):
        os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")


def release_memory(tables: Tables) -> None:
    """Returns freed memory to the system, if the graph is large. Call it before a pass over all nodes."""
    if not _is_small(tables):
        gc.collect()
        pa.default_memory_pool().release_unused()
        if platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).malloc_trim(0)
