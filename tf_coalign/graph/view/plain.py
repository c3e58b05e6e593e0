"""The spec and the view of a GraphTensor that was built with TF-GNN's own constructors.

Node features are `tfgnn.HIDDEN_STATE`, `[nodes, width]`. Edges may have a `weight`, and messages flow from
source to target, as in TF-GNN. A node feature `labels` may hold label inputs, in the form of `Task.pack`.
"""

from dataclasses import replace

import numpy as np
import tensorflow as tf

from tf_coalign.errors import InputError
from tf_coalign.graph._tfgnn import tfgnn
from tf_coalign.graph.batches.packing import LABELS
from tf_coalign.graph.content_knn.cosine import similarity_knots, similarity_rank, unit_vectors
from tf_coalign.graph.content_knn.knn import CONTENT_NEIGHBOURS, LEAST_COSINE
from tf_coalign.graph.quantile_bins import quantile_bins
from tf_coalign.graph.spec import EdgeSetSpec, GraphSpec
from tf_coalign.graph.view.view import DerivedEdges, GraphView, Seeds, first_index, flat_adjacency, merged
from tf_coalign.ops.feature_matrix import DenseFeatures, Features
from tf_coalign.ops.sparse_adjacency import SparseAdjacency, rows

KNN_BLOCK = 512  # rows whose cosines with all nodes are held at once


def plain_spec(graph: tfgnn.GraphTensor | tfgnn.GraphTensorSpec) -> GraphSpec:
    """Node sets are in the order of their names. Statistics of content need a tensor with values."""
    shapes = getattr(graph, "spec", graph)
    widths = {
        name: state.shape[-1] if (state := nodes.features_spec.get(tfgnn.HIDDEN_STATE)) else 0
        for name, nodes in sorted(shapes.node_sets_spec.items())
        if not tfgnn.get_aux_type_prefix(name)
    }
    edge_sets = tuple(
        EdgeSetSpec(name, edges.adjacency_spec.source_name, edges.adjacency_spec.target_name)
        for name, edges in sorted(shapes.edge_sets_spec.items())
        if not tfgnn.get_aux_type_prefix(name)
    )
    spec = GraphSpec(widths, edge_sets, labelled=tuple(widths))
    if shapes is graph or not tf.executing_eagerly():
        return spec
    view = plain_view(graph, spec)
    values = {name: view.features[name].to_numpy() for name in spec.content_types if view.sizes[name]}
    return replace(
        spec,
        node_count=int(view.count),
        similarity_knots={name: similarity_knots(unit_vectors(x)) for name, x in values.items()},
        bins={
            name: quantile_bins(x, [name] * x.shape[1], np.ones(x.shape[1], bool))
            for name, x in values.items()
        },
        log_lengths={name: float(np.log1p((x != 0).sum(axis=1)).mean()) for name, x in values.items()},
    )


def plain_view(graph: tfgnn.GraphTensor, spec: GraphSpec) -> GraphView:
    graph = graph.merge_batch_to_components() if graph.rank else graph
    absent = [name for name in spec.widths if name not in graph.node_sets]
    if absent := absent + [way.name for way in spec.edge_sets if way.name not in graph.edge_sets]:
        raise InputError(f"This GraphTensor lacks {absent}, which the spec of the layer or model has.")
    features: dict[str, Features] = {
        name: _features(graph, name, width) for name, width in spec.widths.items()
    }
    sizes = {name: own.count for name, own in features.items()}

    def adjacency(way: EdgeSetSpec) -> SparseAdjacency:
        edges = graph.edge_sets[way.name]
        source, target = (tf.cast(end, tf.int32) for end in (edges.adjacency.source, edges.adjacency.target))
        weight = tf.cast(edges.features.get("weight", tf.ones_like(source)), tf.float32)
        own = SparseAdjacency(source, target, tf.reshape(weight, [-1]) / way.unit, None)
        return flat_adjacency(own, way.source_type, sizes, way.target_type, sizes)

    edge_sets, count = tuple(map(adjacency, spec.edge_sets)), sum(sizes.values())
    given = {
        name: graph.node_sets[name][LABELS] for name in sizes if LABELS in graph.node_sets[name].features
    }
    width = next((labels.shape[1] for labels in given.values()), 1)
    labels = [tf.cast(given.get(name, tf.fill([sizes[name], width], np.nan)), tf.float32) for name in sizes]
    nodes = tf.concat([first_index(n, sizes) + tf.range(sizes[n]) for n in sizes if n in spec.labelled], 0)
    single = graph.spec.total_num_components == 1 and isinstance(count, int)
    view = GraphView(
        spec=spec,
        sizes=sizes,
        features=features,
        edge_sets=edge_sets,
        adjacency=merged(edge_sets, SparseAdjacency, count),
        labels=tf.concat(labels, 0),
        present=tf.ones([count]),
        omitted=tf.zeros([count]),
        component=None if single else tf.concat([_component(graph, name) for name in sizes], 0),
        seeds=Seeds(nodes, None, None),
    )
    return replace(view, derive=lambda: _edge_features(view), search_knn=lambda: _knn_graph(graph, view))


def blank_view(spec: GraphSpec) -> GraphView:
    """One node of each type, with zeros for features and no edges."""
    count = len(spec.widths)
    empty, none = SparseAdjacency.empty(count), (tf.zeros([0]),) * len(spec.edge_sets)
    return GraphView(
        spec=spec,
        sizes=dict.fromkeys(spec.widths, 1),
        features={name: DenseFeatures(tf.zeros([1, width])) for name, width in spec.widths.items()},
        edge_sets=(empty,) * len(spec.edge_sets),
        adjacency=empty,
        labels=tf.fill([count, 1], np.nan),
        present=tf.ones([count]),
        omitted=tf.zeros([count]),
        derive=lambda: DerivedEdges(None, none, none),
        seeds=Seeds(tf.range(count), None, None),
    )


def _features(graph: tfgnn.GraphTensor, name: str, width: int) -> DenseFeatures:
    nodes = graph.node_sets[name]
    if not width:
        size = tf.get_static_value(nodes.total_size)
        return DenseFeatures(
            tf.zeros([tf.cast(nodes.total_size, tf.int32) if size is None else int(size), 0])
        )
    state = nodes.features.get(tfgnn.HIDDEN_STATE)
    if state is None or state.shape[1:] != [width]:
        found = "none" if state is None else state.shape
        raise InputError(
            f"Node set {name!r} needs a {tfgnn.HIDDEN_STATE!r} of shape [nodes, {width}]. It has {found}."
        )
    return DenseFeatures(tf.cast(state, tf.float32))


def _component(graph: tfgnn.GraphTensor, name: str) -> tf.Tensor:
    sizes = graph.node_sets[name].sizes
    return tf.repeat(tf.range(tf.size(sizes)), sizes)


def _unit_rows(view: GraphView) -> dict[str, tf.Tensor]:
    """Each type's features as TF-IDF, in rows of length one."""
    return {
        name: tf.math.l2_normalize(
            tf.stop_gradient(own.values) * view.spec.weightings.get(name, (1, 1))[1], axis=1
        )
        for name, own in view.features.items()
        if isinstance(own, DenseFeatures) and own.width
    }


def _edge_features(view: GraphView) -> DerivedEdges:
    spec, sizes, unit = view.spec, view.sizes, _unit_rows(view)

    def rank(way: EdgeSetSpec, edges: SparseAdjacency) -> tf.Tensor:
        name, start = way.target_type, first_index(way.target_type, sizes)
        if way.source_type != name or name not in spec.similarity_knots:
            return tf.ones_like(edges.weight)
        within = replace(edges, source=edges.source - start, target=edges.target - start)
        return similarity_rank(within.sddmm(unit[name], unit[name]), spec.similarity_knots[name])

    def reverse_weight(edges: SparseAdjacency) -> tf.Tensor:
        both = view.adjacency.transposed().plus([edges.weighted(tf.zeros_like(edges.weight))])
        pairs, slot = tf.unique(tf.cast(both.source, tf.int64) * 2**31 + tf.cast(both.target, tf.int64))
        sums = tf.math.unsorted_segment_sum(both.weight, slot, tf.size(pairs))
        return tf.gather(sums, slot[rows(view.adjacency.weight) :])

    ranks = tuple(map(rank, spec.edge_sets, view.edge_sets, strict=True))
    return DerivedEdges(None, ranks, tuple(map(reverse_weight, view.edge_sets)))


def _knn_graph(graph: tfgnn.GraphTensor, view: GraphView) -> SparseAdjacency | None:
    unit, sizes = _unit_rows(view), view.sizes
    knn = [
        flat_adjacency(_knn(unit[name], _component(graph, name)), name, sizes, name, sizes)
        for name in view.spec.content_types
    ]
    return knn[0].plus(knn[1:]) if knn else None


def _knn(unit: tf.Tensor, component: tf.Tensor) -> SparseAdjacency:
    """Each node's nearest neighbours within its component, from all pairs, in blocks of rows."""
    count = rows(unit)

    def search(block: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        allowed = (tf.gather(component, block)[:, None] == component) & (block[:, None] != tf.range(count))
        cosines = tf.where(allowed, tf.matmul(tf.gather(unit, block), unit, transpose_b=True), 0.0)
        best = tf.math.top_k(tf.pad(cosines, [[0, 0], [0, CONTENT_NEIGHBOURS]]), CONTENT_NEIGHBOURS)
        return best.values, best.indices

    blocks = tf.minimum(tf.range(0, count, KNN_BLOCK)[:, None] + tf.range(KNN_BLOCK), count - 1)
    found = tf.map_fn(search, blocks, fn_output_signature=(tf.float32, tf.int32))
    nearest, source = (tf.reshape(part, [-1])[: count * CONTENT_NEIGHBOURS] for part in found)
    target = tf.range(count * CONTENT_NEIGHBOURS) // CONTENT_NEIGHBOURS
    return SparseAdjacency(
        tf.minimum(source, count - 1), target, tf.cast(nearest >= LEAST_COSINE, tf.float32), None
    )
