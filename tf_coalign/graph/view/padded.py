"""The view of a GraphTensor from `Graph.dataset` or `Graph.tensor`. `batches/packing.py` has its layout."""

from dataclasses import replace

import tensorflow as tf

from tf_coalign.errors import InputError
from tf_coalign.graph._tfgnn import tfgnn
from tf_coalign.graph.batches.hop_blocks import HopBlock
from tf_coalign.graph.batches.packing import (
    CONTENT,
    FEATURES,
    HOP_BLOCK,
    LABELS,
    READOUT,
    READOUT_EDGES,
    hop_block_count,
)
from tf_coalign.graph.spec import GraphSpec
from tf_coalign.graph.view.view import DerivedEdges, GraphView, Seeds, first_index, flat_adjacency, merged
from tf_coalign.ops.ell_adjacency import EllAdjacency
from tf_coalign.ops.ell_layout import EDGE_BUNDLE, FEATURE_BUNDLE, HOP_BUNDLE
from tf_coalign.ops.feature_matrix import DenseFeatures, Features, SparseFeatures
from tf_coalign.ops.sparse_adjacency import Size, SparseAdjacency, rows


def is_padded(graph: tfgnn.GraphTensor) -> bool:
    return READOUT in graph.node_sets and any(name.startswith("spec_") for name in graph.context.features)


def padded_view(graph: tfgnn.GraphTensor, spec: GraphSpec) -> GraphView:
    if spec.signature not in graph.context.features:  # XLA would clamp a bad index silently
        raise InputError(
            "This graph has other types, features or classes than the graph that the model was made for. "
            "Read it with `read_graph(..., like=graph)`, which encodes it in the same way."
        )
    nodes, edge_sets = [graph.node_sets[name] for name in spec.widths], graph.edge_sets
    sizes = {name: rows(graph.node_sets[name]["present"]) for name in spec.widths}

    def flat(name: str) -> SparseAdjacency:
        ends = edge_sets[name].adjacency
        return flat_adjacency(
            _ell(edge_sets[name], EDGE_BUNDLE), ends.source_name, sizes, ends.target_name, sizes
        )

    def hop_block(hops: int) -> HopBlock:
        return HopBlock(
            {name: rows(graph.node_sets[HOP_BLOCK.format(hops, name)]["present"]) for name in spec.widths},
            tuple(_ell(edge_sets[HOP_BLOCK.format(hops, way.name)], HOP_BUNDLE) for way in spec.edge_sets),
        )

    def features(name: str) -> Features:
        if FEATURES + name not in edge_sets:
            return DenseFeatures(graph.node_sets[name]["features"])
        packed = edge_sets[FEATURES + name]
        entries = _ell(packed, FEATURE_BUNDLE, sizes[name], spec.widths[name])
        if entries.by_source is None:
            return SparseFeatures(entries)
        back = replace(entries.transposed(), source=packed["back_target"], weight=packed["back_weight"])
        return SparseFeatures(replace(entries, transpose=back))

    def derive() -> DerivedEdges | None:
        given = [edge_sets[way.name].features for way in spec.edge_sets]
        knn = [flat(CONTENT + name) for name in spec.content_types if CONTENT + name in edge_sets]
        if len(knn) < len(spec.content_types) or any("rank" not in own for own in given):
            return None
        rank, returning = (tuple(own[key] for own in given) for key in ("rank", "reverse_weight"))
        return DerivedEdges(knn[0].plus(knn[1:]) if knn else None, rank, returning)

    adjacencies = tuple(flat(way.name) for way in spec.edge_sets)
    seeds = [
        edge_sets[READOUT_EDGES + name].adjacency.source + first_index(name, sizes)
        for name in filter(spec.labelled.__contains__, sizes)
    ]
    return GraphView(
        spec=spec,
        sizes=sizes,
        features={name: features(name) for name in spec.widths},
        edge_sets=adjacencies,
        adjacency=merged(adjacencies, EllAdjacency, sum(sizes.values())),
        labels=tf.concat([part[LABELS] for part in nodes], 0),
        present=tf.concat([part["present"] for part in nodes], 0),
        omitted=tf.concat([part["omitted"] for part in nodes], 0),
        derive=derive,
        seeds=Seeds(
            tf.concat(seeds, 0), graph.node_sets[READOUT]["target"], graph.node_sets[READOUT]["weight"]
        ),
        hop_blocks=tuple(map(hop_block, range(hop_block_count(spec, graph.node_sets)))),
    )


def _ell(edges: tfgnn.EdgeSet, bundle: int, targets: Size = None, sources: Size = None) -> EllAdjacency:
    target, by_source = edges.adjacency.target[::bundle], edges.features.get("by_source")
    return EllAdjacency(edges.adjacency.source, target, edges["weight"], targets, sources, bundle, by_source)
