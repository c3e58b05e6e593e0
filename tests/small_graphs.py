"""Small seeded graphs for the tests of equations."""

import numpy as np
import pandas as pd
import scipy.sparse as sp

from tf_coalign.graph.graph import Graph
from tf_coalign.io.edges.relation import build_relation
from tf_coalign.io.tables import Column, Labels, NodeTable, Tables
from tf_coalign.tasks import Classification, MultiLabel


def node_table(rng, count, width, *, sparse):
    ids = pd.Index([f"n{i}" for i in range(count)])
    if not width:
        return NodeTable(ids)
    values = rng.normal(size=(count, width)).astype(np.float32)
    if sparse:
        values = sp.csr_array(np.abs(values) * (rng.random((count, width)) < 0.12))
    return NodeTable(ids, {"x": Column("vector", values)})


def relation(rng, nodes, source_type, name, target_type, count, *, directed=False):
    """Random weighted edges. The last node of each type stays isolated."""
    source, target = (rng.integers(len(nodes[end]) - 1, size=count) for end in (source_type, target_type))
    return build_relation(
        source_type, name, target_type, source, target, rng.uniform(0.5, 2, count), directed=directed
    )


def with_labels(rng, nodes, relations, *, multi_label=False):
    """Three classes on the first type, half of whose nodes train."""
    name, total = next(iter(nodes)), sum(map(len, nodes.values()))
    count = len(nodes[name])
    matrix, split = np.zeros((total, 3), bool), np.zeros(total, np.int8)
    matrix[np.arange(count), np.arange(count) // 4 % 3] = True
    if multi_label:
        matrix[:count] |= rng.random((count, 3)) < 0.3
    split[:count] = np.resize([1, 1, 2, 3], count)
    return Graph(
        Tables(
            nodes,
            tuple(relations),
            Labels(
                (name,),
                (MultiLabel if multi_label else Classification)(("a", "b", "c")),
                sp.csr_array(matrix),
                split,
            ),
        )
    )


def plain_graph(count=40, *, sparse=True, multi_label=False, seed=0):
    rng = np.random.default_rng(seed)
    nodes = {"node": node_table(rng, count, 30, sparse=sparse)}
    return with_labels(
        rng, nodes, [relation(rng, nodes, "node", "edge", "node", 2 * count)], multi_label=multi_label
    )


def typed_graph(count=36, *, seed=0):
    """Sparse, dense and absent features; undirected, directed and empty relations."""
    rng = np.random.default_rng(seed)
    nodes = {
        "paper": node_table(rng, count, 30, sparse=True),
        "author": node_table(rng, count // 2, 5, sparse=False),
        "venue": node_table(rng, 4, 0, sparse=False),
    }
    relations = [
        relation(rng, nodes, "paper", "cites", "paper", 2 * count, directed=True),
        relation(rng, nodes, "author", "writes", "paper", count),
        relation(rng, nodes, "author", "knows", "author", count // 2),
        relation(rng, nodes, "paper", "in", "venue", count // 2),
        relation(rng, nodes, "author", "edits", "venue", 0),
    ]
    return with_labels(rng, nodes, relations)
