"""Packs a piece of a graph into a GraphTensor.

Node sets and edge sets carry the user's names. Edge sets are bundled (see `bundles`). The rest are auxiliary:

| Set | Holds |
|---|---|
| `_features/<type>` | Sparse features, as weighted edges from a node set of features, in both layouts |
| `_content/<type>` | Edges from each node's nearest neighbours by content |
| `_ring<hops>/<set>` | In a sampled batch, the nodes that near to a seed, and the edges into them |
| `_readout` | The nodes to score, with their labels |
"""

from collections.abc import Container, Mapping
from itertools import count
from typing import Any

import numpy as np
import scipy.sparse as sp
import tensorflow as tf
from numpy.typing import NDArray

from tf_coalign.graph._tfgnn import tfgnn
from tf_coalign.graph.batches.subgraph import Edges, Readout, Subgraph, entry_rows
from tf_coalign.graph.spec import GraphSpec
from tf_coalign.ops.ell_layout import (
    EDGE_BUNDLE,
    FEATURE_BUNDLE,
    RING_BUNDLE,
    Arrays,
    bundle_edges,
    bundled_length,
)
from tf_coalign.ops.sparse_adjacency import rows

FEATURES, CONTENT, READOUT = "_features/", "_content/", "_readout"
RING = "_ring{}/{}"

Packed = dict[str, dict[str, Arrays]]  # "nodes" or "edges", then set, then feature
Lengths = dict[tuple[str, str], int]  # by ("nodes" or "edges", set)


def _edge_matrices(piece: Subgraph) -> dict[str, tuple[sp.csr_array, int]]:
    sparse = {name: matrix for name, matrix in piece.features.items() if sp.issparse(matrix)}
    return {
        **{name: (edges.matrix, EDGE_BUNDLE) for name, edges in piece.edges.items()},
        **{CONTENT + name: (edges.matrix, EDGE_BUNDLE) for name, edges in (piece.content or {}).items()},
        **{FEATURES + name: (matrix, FEATURE_BUNDLE) for name, matrix in sparse.items()},
        **{
            RING.format(hops, name): (edges.matrix[: ring[edges.target_type]], RING_BUNDLE)
            for hops, ring in enumerate(piece.rings)
            for name, edges in piece.edges.items()
        },
    }


def _ring_sizes(piece: Subgraph) -> dict[str, int]:
    return {RING.format(hops, name): ring[name] for hops, ring in enumerate(piece.rings) for name in ring}


def needed_lengths(piece: Subgraph) -> Lengths:
    """The least length of each set."""
    return {
        **{("nodes", name): max(size, 1) for name, size in (piece.sizes | _ring_sizes(piece)).items()},
        **{("edges", name): bundled_length(*bundled) for name, bundled in _edge_matrices(piece).items()},
    }


def _padded(values: NDArray[Any], length: int, fill: int = 0) -> NDArray[Any]:
    if len(values) == length:
        return values
    padded = np.full((length, *values.shape[1:]), fill, values.dtype)
    padded[: len(values)] = values
    return padded


def _returning(edges: Edges, piece: Subgraph) -> NDArray[np.float32]:
    """For each edge, the total weight of the edges that lead straight back from its target to its source."""
    total = np.zeros(edges.matrix.nnz, np.float32)
    for back in piece.edges.values():
        if len(total) and (back.source_type, back.target_type) == (edges.target_type, edges.source_type):
            total += back.matrix[edges.matrix.indices, entry_rows(edges.matrix)]
    return total


def pack(piece: Subgraph, lengths: Lengths, *, transposed: bool = True) -> Packed:
    """Every set but the readout as arrays, padded to the given lengths. Only gradients need `transposed`."""
    nodes: dict[str, Arrays] = {}
    for name, size in piece.sizes.items():
        length = lengths["nodes", name]
        nodes[name] = {
            "present": _padded(np.ones(size, np.float32), length),
            "known": _padded(piece.known[name], length, fill=-1),
            "omitted": _padded(piece.omitted.get(name, np.zeros(size, np.float32)), length),
        }
        if not sp.issparse(piece.features[name]):
            nodes[name]["features"] = _padded(piece.features[name], length)
    for name, size in _ring_sizes(piece).items():
        nodes[name] = {"present": _padded(np.ones(size, np.float32), lengths["nodes", name])}
    extras = {
        name: {"rank": edges.rank, "returning": _returning(edges, piece)}
        for name, edges in piece.edges.items()
        if edges.rank is not None
    }
    edges = {
        name: bundle_edges(
            matrix, bundle, length=lengths["edges", name], extras=extras.get(name), transposed=transposed
        )
        for name, (matrix, bundle) in _edge_matrices(piece).items()
    }
    for name, arrays in edges.items():
        if transposed and name.startswith(FEATURES):
            arrays |= {f"back_{key}": arrays[key][arrays["by_source"]] for key in ("target", "weight")}
    return {"nodes": nodes, "edges": edges}


def pack_readout(readout: Readout, length: int) -> Arrays:
    return {
        "node": _padded(readout.node.astype(np.int32), length),
        "label": _padded(readout.label, length, fill=-1),
        "weight": _padded(readout.weight.astype(np.float32), length),
    }


def ring_count(spec: GraphSpec, node_sets: Container[str]) -> int:
    return next(hops for hops in count() if RING.format(hops, spec.labelled[0]) not in node_sets)


def assemble(spec: GraphSpec, packed: Mapping[str, Any], readout: Mapping[str, Any]) -> tfgnn.GraphTensor:
    """The GraphTensor of packed arrays or tensors. Its shapes are static if theirs are."""
    packed, readout = tf.nest.map_structure(tf.convert_to_tensor, (packed, readout))

    def node_set(features: Mapping[str, tf.Tensor], size: Any) -> tfgnn.NodeSet:
        return tfgnn.NodeSet.from_fields(features=features, sizes=tf.reshape(size, [1]))

    node_sets = {name: node_set(nodes, rows(nodes["present"])) for name, nodes in packed["nodes"].items()}
    node_sets[READOUT] = node_set(readout, rows(readout["node"]))
    ends = {edge_set.name: (edge_set.source_type, edge_set.target_type) for edge_set in spec.edge_sets}
    for hops in range(ring_count(spec, node_sets)):
        for way in spec.edge_sets:
            ends[RING.format(hops, way.name)] = way.source_type, RING.format(hops, way.target_type)
    for name, width in spec.widths.items():
        ends[CONTENT + name], ends[FEATURES + name] = (name, name), (FEATURES + name, name)
        if FEATURES + name in packed["edges"]:
            node_sets[FEATURES + name] = node_set({}, width)
    edge_sets = {
        name: tfgnn.EdgeSet.from_fields(
            features={key: value for key, value in edges.items() if key not in ("source", "target")},
            sizes=tf.reshape(rows(edges["source"]), [1]),
            adjacency=tfgnn.Adjacency.from_indices(
                (ends[name][0], edges["source"]), (ends[name][1], edges["target"])
            ),
        )
        for name, edges in packed["edges"].items()
    }
    # The signature travels as a feature's name, so that a model can check it while tracing.
    context = tfgnn.Context.from_fields(features={spec.signature: tf.ones([1])})
    return tfgnn.GraphTensor.from_pieces(context=context, node_sets=node_sets, edge_sets=edge_sets)
