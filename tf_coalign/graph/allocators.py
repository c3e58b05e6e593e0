"""Trades memory for speed, by the size of the graph."""

import os

import pyarrow as pa

from tf_coalign.data.tables import Tables

POOLED_UP_TO = 3_000_000  # nodes and edges


def suit_allocators(tables: Tables) -> None:
    """Returns what reading the files left over, and lets TensorFlow keep its buffers if the graph is small.

    Without that pool the system zeroes a step's memory anew at every step, which takes up to a third of its
    time. But the pool never shrinks. TensorFlow reads the setting once, at its first operation.
    """
    pa.default_memory_pool().release_unused()
    if tables.node_count + sum(len(relation.source) for relation in tables.relations) <= POOLED_UP_TO:
        os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")
