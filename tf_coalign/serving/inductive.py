"""Inductive inference: the view of new nodes, which read their neighbours' cached states and change none."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp
import tensorflow as tf

from tf_coalign.errors import InputError
from tf_coalign.graph.content_knn.cosine import similarity_rank
from tf_coalign.graph.content_knn.knn import CONTENT_NEIGHBOURS, LEAST_COSINE
from tf_coalign.graph.graph import Graph
from tf_coalign.graph.spec import EdgeSetSpec
from tf_coalign.graph.view.embedding_cache import EmbeddingCache
from tf_coalign.graph.view.view import DerivedEdges, GraphView, merged
from tf_coalign.ops.feature_matrix import DenseFeatures, Features, SparseFeatures
from tf_coalign.ops.sparse_adjacency import SparseAdjacency
from tf_coalign.serving.index import build_index, host_variable, unit_length

MOST_WEIGHT = 1e12  # in units of the typical one; keeps sums of weights finite


class EdgesFromStoredNodes(SparseAdjacency):
    """Edges into new nodes. The new nodes' own states in place of the sources' would give wrong answers."""

    def pool(self, values: Any) -> tf.Tensor:
        return super().pool(_cached(values))

    def at_source(self, values: Any) -> tf.Tensor:
        return super().at_source(_cached(values))


def _cached(values: Any) -> tf.Variable:
    if not isinstance(values, tf.Variable):
        raise InputError(
            "The model cannot be exported, because it sends states along edges without caching them. Pass "
            "`graph.source_states(states)`, unchanged, to an adjacency's operations in place of `states`."
        )
    return values


class NewNodeViews:
    """Attaches new nodes of one type to a stored graph.

    Args:
        stored: The tables of the embedding cache, as variables.
        content: Whether the model reads content neighbours and similarities. Only then is an index kept.
    """

    def __init__(self, graph: Graph, node_type: str, stored: dict[str, Any], *, content: bool) -> None:
        self.spec, self.type, self.stored = graph.spec, node_type, stored
        self.encoder, self.sparse = graph.encoders[node_type], sp.issparse(graph.features[node_type])
        self.starts = {name: graph.tables.span(name).start for name in graph.tables.nodes}
        self.index = None
        if content and node_type in graph.spec.content_types:
            self.index = build_index(graph.unit_rows[node_type])
            self.to_tfidf = host_variable(self.encoder.to_tfidf)

    def view(
        self, columns: Mapping[str, tf.Tensor], given: Mapping[str, SparseAdjacency], count: Any
    ) -> GraphView:
        """The view of `count` new nodes.

        Args:
            columns: Their raw columns.
            given: By edge set, the edges into them: sources by row within their type, and weights as given.
        """
        features = self._features(columns, count)
        query = None if self.index is None else unit_length(features.scale_columns(self.to_tfidf))
        by_set = {way: given.get(way.name, SparseAdjacency.empty(count)) for way in self.spec.edge_sets}
        edge_sets = tuple(self._flat(way, edges) for way, edges in by_set.items())
        derived = DerivedEdges(
            self._content(query),
            tuple(self._rank(way, edges, query) for way, edges in by_set.items()),
            tuple(tf.zeros_like(edges.weight) for edges in edge_sets),
        )
        return GraphView(
            spec=self.spec,
            sizes={self.type: count},
            features={self.type: features},
            edge_sets=edge_sets,
            adjacency=merged(edge_sets, SparseAdjacency, count),
            labels=tf.fill([count, 1], np.nan),
            present=tf.ones([count]),
            omitted=tf.zeros([count]),
            derive=lambda: derived,
            cache=EmbeddingCache("read", self.stored),
        )

    def _features(self, columns: Mapping[str, tf.Tensor], count: Any) -> Features:
        matrix = self.encoder(columns, rows=count)
        if self.sparse:
            return SparseFeatures.from_tensor(matrix)
        return DenseFeatures(tf.ensure_shape(tf.sparse.to_dense(matrix), [None, self.encoder.width]))

    def _flat(self, way: EdgeSetSpec, edges: SparseAdjacency) -> SparseAdjacency:
        weight = tf.minimum(edges.weight / way.unit, MOST_WEIGHT)
        source = edges.source + self.starts[way.source_type]
        return EdgesFromStoredNodes(source, edges.target, weight, edges.targets)

    def _content(self, query: Any) -> SparseAdjacency | None:
        if self.index is None:
            return None
        nodes, cosines = self.index.search(query, CONTENT_NEIGHBOURS)
        source = tf.reshape(nodes, [-1]) + self.starts[self.type]
        weight = tf.cast(tf.reshape(cosines, [-1]) >= LEAST_COSINE, tf.float32)
        target = tf.range(tf.size(source)) // CONTENT_NEIGHBOURS
        return EdgesFromStoredNodes(source, target, weight, query.count)

    def _rank(self, way: EdgeSetSpec, edges: SparseAdjacency, query: Any) -> tf.Tensor:
        if self.index is None or not way.source_type == way.target_type == self.type:
            return tf.ones_like(edges.weight)
        cosines = self.index.cosines(query, edges.target, edges.source)
        return similarity_rank(cosines, self.spec.similarity_knots[self.type])
