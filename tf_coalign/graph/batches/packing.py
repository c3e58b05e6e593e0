"""Packs a subgraph into a GraphTensor whose shapes XLA can rely on.

Node sets and edge sets carry the user's names. Edge sets are in the ELL layout. The rest are auxiliary:

| Set | Holds |
|---|---|
| `_features/<type>` | Sparse features, as weighted edges from a node set of features, in both layouts |
| `_content/<type>` | Edges from each node's nearest neighbours by content |
| `_hops<k>/<set>` | In a sampled batch, the nodes within `k` hops of a seed, and the edges into them |
| `_readout`, `_readout/seed/<type>` | The nodes to score and their targets, as TF-GNN's structured readout |
"""

from collections.abc import Container, Mapping
from itertools import count, pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp
import tensorflow as tf
from numpy.typing import NDArray

from tf_coalign.graph._tfgnn import tfgnn
from tf_coalign.graph.batches.subgraph import EdgeMatrix, Readout, Subgraph, entry_rows
from tf_coalign.graph.spec import GraphSpec
from tf_coalign.ops.ell_layout import (
    EDGE_BUNDLE,
    FEATURE_BUNDLE,
    HOP_BUNDLE,
    Arrays,
    bundle_edges,
    bundled_length,
)
from tf_coalign.ops.sparse_adjacency import rows

FEATURES, CONTENT, READOUT = "_features/", "_content/", "_readout"
READOUT_EDGES = "_readout/seed/"
LABELS = "labels"  # the node feature that holds `Subgraph.labels`
HOP_BLOCK = "_hops{}/{}"

type Packed = dict[str, dict[str, Arrays]]  # "nodes" or "edges", then set, then feature
type Lengths = dict[tuple[str, str], int]  # by ("nodes" or "edges", set)


def _edge_matrices(subgraph: Subgraph) -> dict[str, tuple[sp.csr_array, int]]:
    sparse = {name: matrix for name, matrix in subgraph.features.items() if sp.issparse(matrix)}
    return {
        **{name: (edges.matrix, EDGE_BUNDLE) for name, edges in subgraph.edges.items()},
        **{CONTENT + name: (edges.matrix, EDGE_BUNDLE) for name, edges in (subgraph.content or {}).items()},
        **{FEATURES + name: (matrix, FEATURE_BUNDLE) for name, matrix in sparse.items()},
        **{
            HOP_BLOCK.format(hops, name): (edges.matrix[: sizes[edges.target_type]], HOP_BUNDLE)
            for hops, sizes in enumerate(subgraph.hop_sizes)
            for name, edges in subgraph.edges.items()
        },
    }


def _block_sizes(subgraph: Subgraph) -> dict[str, int]:
    return {
        HOP_BLOCK.format(hops, name): sizes[name]
        for hops, sizes in enumerate(subgraph.hop_sizes)
        for name in sizes
    }


def needed_lengths(subgraph: Subgraph) -> Lengths:
    """The least length of each set."""
    return {
        **{("nodes", name): max(size, 1) for name, size in (subgraph.sizes | _block_sizes(subgraph)).items()},
        **{("edges", name): bundled_length(*bundled) for name, bundled in _edge_matrices(subgraph).items()},
    }


def _padded(values: NDArray[Any], length: int, fill: float = 0) -> NDArray[Any]:
    if len(values) == length:
        return values
    padded = np.full((length, *values.shape[1:]), fill, values.dtype)
    padded[: len(values)] = values
    return padded


def _reverse_weight(edges: EdgeMatrix, subgraph: Subgraph) -> NDArray[np.float32]:
    """For each edge, the total weight of the edges that lead straight back from its target to its source."""
    total = np.zeros(edges.matrix.nnz, np.float32)
    for back in subgraph.edges.values():
        if len(total) and (back.source_type, back.target_type) == (edges.target_type, edges.source_type):
            total += back.matrix[edges.matrix.indices, entry_rows(edges.matrix)]
    return total


def pack(subgraph: Subgraph, lengths: Lengths, *, transposed: bool = True) -> Packed:
    """Every set but the readout as arrays, padded to the given lengths. Only gradients need `transposed`."""
    nodes: dict[str, Arrays] = {}
    for name, size in subgraph.sizes.items():
        length = lengths["nodes", name]
        nodes[name] = {
            "present": _padded(np.ones(size, np.float32), length),
            LABELS: _padded(subgraph.labels[name], length, fill=np.nan),
            "omitted": _padded(subgraph.omitted.get(name, np.zeros(size, np.float32)), length),
        }
        if not sp.issparse(subgraph.features[name]):
            nodes[name]["features"] = _padded(subgraph.features[name], length)
    for name, size in _block_sizes(subgraph).items():
        nodes[name] = {"present": _padded(np.ones(size, np.float32), lengths["nodes", name])}
    extras = {
        name: {"rank": edges.rank, "reverse_weight": _reverse_weight(edges, subgraph)}
        for name, edges in subgraph.edges.items()
        if edges.rank is not None
    }
    edges = {
        name: bundle_edges(
            matrix, bundle, length=lengths["edges", name], extras=extras.get(name), transposed=transposed
        )
        for name, (matrix, bundle) in _edge_matrices(subgraph).items()
    }
    for name, arrays in edges.items():
        if transposed and name.startswith(FEATURES):
            arrays |= {f"back_{key}": arrays[key][arrays["by_source"]] for key in ("target", "weight")}
    return {"nodes": nodes, "edges": edges}


def pack_readout(
    spec: GraphSpec, readout: Readout, sizes: Mapping[str, int], length: int | None = None
) -> dict[str, Arrays]:
    """The readout of each labelled type, padded to `length`. `sizes` are those behind its flat indices."""
    bounds, packed = dict(zip(sizes, pairwise(np.cumsum([0, *sizes.values()])), strict=True)), {}
    for name in filter(spec.labelled.__contains__, sizes):
        own = readout.take(np.arange(*np.searchsorted(readout.node, bounds[name])))
        padded = len(own.node) if length is None else length
        packed[name] = {
            "row": _padded((own.node - bounds[name][0]).astype(np.int32), padded),
            "target": _padded(own.target, padded, fill=np.nan),
            "weight": _padded(own.weight.astype(np.float32), padded),
        }
    return packed


def with_class_weights(dataset: tf.data.Dataset, weights: NDArray[np.float32]) -> tf.data.Dataset:
    """The same batches, in which each seed weighs in the loss what its class does."""

    def reweigh(graph: tfgnn.GraphTensor) -> tfgnn.GraphTensor:
        target = graph.node_sets[READOUT]["target"]
        weight = tf.gather(weights, tf.cast(tf.where(tf.math.is_nan(target), 0.0, target)[:, 0], tf.int32))
        return graph.replace_features(node_sets={READOUT: {"target": target, "weight": weight}})

    changed = dataset.map(reweigh)
    if hasattr(dataset, "whole_graph"):
        changed.whole_graph = reweigh(dataset.whole_graph)
    return changed


def hop_block_count(spec: GraphSpec, node_sets: Container[str]) -> int:
    return next(hops for hops in count() if HOP_BLOCK.format(hops, spec.labelled[0]) not in node_sets)


def assemble(spec: GraphSpec, packed: Mapping[str, Any], readout: Mapping[str, Any]) -> tfgnn.GraphTensor:
    """The GraphTensor of packed arrays or tensors. Its shapes are static if theirs are."""
    packed, readout = tf.nest.map_structure(tf.convert_to_tensor, (packed, readout))

    def node_set(features: Mapping[str, tf.Tensor], size: Any) -> tfgnn.NodeSet:
        return tfgnn.NodeSet.from_fields(features=features, sizes=tf.reshape(size, [1]))

    node_sets = {name: node_set(nodes, rows(nodes["present"])) for name, nodes in packed["nodes"].items()}
    by_type = {name: readout[name] for name in spec.widths if name in readout}
    scored = {key: tf.concat([own[key] for own in by_type.values()], 0) for key in ("target", "weight")}
    node_sets[READOUT] = node_set(scored, rows(scored["weight"]))
    ends = {edge_set.name: (edge_set.source_type, edge_set.target_type) for edge_set in spec.edge_sets}
    for hops in range(hop_block_count(spec, node_sets)):
        for way in spec.edge_sets:
            ends[HOP_BLOCK.format(hops, way.name)] = way.source_type, HOP_BLOCK.format(hops, way.target_type)
    all_edges, start = dict(packed["edges"]), 0
    for name, own in by_type.items():
        ends[READOUT_EDGES + name], stop = (name, READOUT), start + rows(own["row"])
        all_edges[READOUT_EDGES + name], start = {"source": own["row"], "target": tf.range(start, stop)}, stop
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
        for name, edges in all_edges.items()
    }
    # The signature travels as a feature's name, so that a model can check it while tracing.
    context = tfgnn.Context.from_fields(features={spec.signature: tf.ones([1])})
    return tfgnn.GraphTensor.from_pieces(context=context, node_sets=node_sets, edge_sets=edge_sets)
