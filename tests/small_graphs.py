"""Small, seeded, synthetic graphs."""

import numpy as np
import pandas as pd
import scipy.sparse as sp
import tensorflow as tf

from tf_coalign import read_graph
from tf_coalign.graph._tfgnn import tfgnn
from tf_coalign.graph.graph import Graph
from tf_coalign.io.edges.relation import build_relation
from tf_coalign.io.tables import Column, Labels, NodeTable, Tables
from tf_coalign.tasks import Classification, MultiLabel

TASKS = ("classification", "multilabel", "regression")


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


def task_tables(task, count=90):
    """Nodes and edges in which `y` follows the column `x`, and most edges join nodes of one group."""
    rng = np.random.default_rng(0)
    group, ids = np.arange(count) % 3, np.array([f"n{i}" for i in range(count)])
    x, z = group + rng.normal(size=count) / 2, rng.normal(size=count)
    names = np.array(["a", "b", "c"])[group]
    y = {
        "classification": names,
        "multilabel": np.where(z > 0, np.char.add(names, "|d"), names),
        "regression": 100 + 10 * x + 3 * rng.normal(size=count),
    }[task]
    source = rng.integers(count, size=2 * count)
    target = (source + rng.choice([3, 6, 9, 12, 1], len(source))) % count
    nodes = pd.DataFrame({"id": ids, "x": x, "z": z + rng.normal(size=count) / 2, "y": y})
    return nodes, pd.DataFrame({"source": ids[source], "target": ids[target]}).drop_duplicates()


def task_graph(task):
    graph = read_graph(*task_tables(task), label="y")
    assert graph.spec.task.name == task
    return graph


def tfgnn_tensor(graph, index_dtype=tf.int32):
    """The same graph from TF-GNN's own constructors, without padding."""

    def index(values):
        return tf.constant(values, index_dtype)

    def node_set(name, features):
        own = {"labels": graph.subgraph(content=False).labels[name]}
        if features.shape[1]:
            own[tfgnn.HIDDEN_STATE] = features.toarray() if sp.issparse(features) else features
        return tfgnn.NodeSet.from_fields(features=own, sizes=index([features.shape[0]]))

    def edge_set(way):
        edges = graph.edges[way.name].matrix.tocoo()
        order = np.random.default_rng(0).permutation(edges.nnz)
        ends = (way.source_type, index(edges.col[order])), (way.target_type, index(edges.row[order]))
        return tfgnn.EdgeSet.from_fields(
            features={"weight": np.float32(edges.data[order] * way.unit)},
            sizes=index([edges.nnz]),
            adjacency=tfgnn.Adjacency.from_indices(*ends),
        )

    return tfgnn.GraphTensor.from_pieces(
        node_sets={name: node_set(name, features) for name, features in graph.features.items()},
        edge_sets={way.name: edge_set(way) for way in graph.spec.edge_sets},
    )
