"""From checked tables to edge sets, and the spec that describes them."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from tf_coalign.arrays import row_blocks
from tf_coalign.encoders import NodeEncoder
from tf_coalign.graph.batches.subgraph import EdgeMatrix, Matrix
from tf_coalign.graph.content_knn.cosine import similarity_knots
from tf_coalign.graph.quantile_bins import quantile_bins
from tf_coalign.graph.spec import EdgeSetSpec, GraphSpec
from tf_coalign.io.tables import Labels, Relation, Tables

DENSE_FROM = 0.2  # the share of non-zero features from which the dense product is the faster


def fastest_form(features: Matrix) -> Matrix:
    """The features as a dense or a sparse matrix, whichever multiplies faster."""
    if sp.issparse(features) and features.nnz >= DENSE_FROM * np.prod(features.shape, dtype=float):
        return features.toarray()
    return features


def _directions(relation: Relation) -> list[EdgeSetSpec]:
    """Messages flow both ways. Unless the relation is symmetric, each way is an edge set of its own."""
    unit = float(np.median(relation.weight)) if len(relation.weight) else 1.0
    forward = EdgeSetSpec(relation.key, relation.source_type, relation.target_type, unit=unit)
    if relation.symmetric:
        return [replace(forward, symmetric=True)]
    back = replace(forward, source_type=relation.target_type, target_type=relation.source_type, reverse=True)
    return [forward, back]


def build_edges(tables: Tables, edge_set: EdgeSetSpec) -> EdgeMatrix:
    relation = next(relation for relation in tables.relations if relation.key == edge_set.relation)
    source, target = edge_set.ends(relation)
    shape = len(tables.nodes[edge_set.target_type]), len(tables.nodes[edge_set.source_type])
    matrix = sp.csr_array((relation.weight / np.float32(edge_set.unit), (target, source)), shape=shape)
    return EdgeMatrix(
        edge_set.source_type, edge_set.target_type, matrix + matrix.T if edge_set.symmetric else matrix
    )


def label_fields(labels: Labels) -> dict[str, Any]:
    """The fields of a spec that depend on the split."""
    train = labels.targets("train")
    return {"task": labels.task.fitted(train, labels.targets("val")), "train_count": train.shape[0]}


def _log_length(rows: Matrix) -> float:
    blocks = [rows] if sp.issparse(rows) else row_blocks(rows)
    return float(np.log1p(np.concatenate([(block != 0).sum(axis=1) for block in blocks])).mean())


def build_spec(
    tables: Tables,
    encoders: Mapping[str, NodeEncoder],
    features: Mapping[str, Matrix],
    unit: Mapping[str, Matrix],
) -> GraphSpec:
    """Takes the spec from a graph. `unit` holds the unit-length rows of every type with features."""

    def with_degree(edge_set: EdgeSetSpec, relation: Relation) -> EdgeSetSpec:
        ends = edge_set.ends(relation)
        targets = np.concatenate(ends) if edge_set.symmetric else ends[1]
        return replace(
            edge_set,
            count=len(targets),
            degree=max(1.0, len(targets) / max(1, int(np.count_nonzero(np.bincount(targets))))),
        )

    labels = tables.labels
    return GraphSpec(
        widths={name: encoders[name].width for name in tables.nodes},
        edge_sets=tuple(
            with_degree(way, relation) for relation in tables.relations for way in _directions(relation)
        ),
        labelled=labels.types,
        similarity_knots={name: similarity_knots(rows) for name, rows in unit.items()},
        log_lengths={name: _log_length(rows) for name, rows in unit.items()},
        bins={
            name: quantile_bins(features[name], encoders[name].columns, encoders[name].numeric)
            for name in unit
        },
        vocabulary=zlib.crc32(json.dumps([encoders[name].names for name in tables.nodes]).encode()),
        node_count=tables.node_count,
        **label_fields(labels),
        weightings={
            name: np.stack([encoder.to_counts, encoder.to_tfidf]) for name, encoder in encoders.items()
        },
    )
