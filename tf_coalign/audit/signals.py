"""What speaks for an edge between two nodes. A pair that is linked is seen as if it were not."""

import numpy as np
import scipy.sparse as sp

from tf_coalign.audit.context import AuditContext
from tf_coalign.graph.batches.subgraph import entry_rows
from tf_coalign.io.tables import Relation
from tf_coalign.tasks.base import Array


def _neighbours(context: AuditContext, nodes: Array, other_ends: Array) -> sp.csr_array:
    """Each node's row of the adjacency matrix, without the other end of its pair."""
    rows = context.sampled_adjacency[nodes]
    rows.data[rows.indices == other_ends[entry_rows(rows)]] = 0
    rows.eliminate_zeros()
    return rows


def _cosines(left: Array, right: Array) -> Array:
    squares = np.einsum("ij,ij->i", left, left) * np.einsum("ij,ij->i", right, right)
    return np.einsum("ij,ij->i", left, right) / np.sqrt(squares + 1e-12)


def pair_signals(context: AuditContext, relation: Relation, source: Array, target: Array) -> Array:
    """`[pairs, signals]`: similarity of content, short paths between the ends, and isolation.

    Similarity is taken between the ends, between each end and the other's neighbours, and between the two
    neighbourhoods. The last two also work across node types, and for nodes without content.
    """
    around_source, around_target = _neighbours(context, source, target), _neighbours(context, target, source)
    shared, rare = context.shared_neighbours(source, target)
    paths = ((around_source @ context.sampled_adjacency) * around_target).sum(axis=1)  # of three edges
    degrees = np.diff([around_source.indptr, around_target.indptr])
    room = np.sqrt(np.maximum(degrees.prod(axis=0), 1))
    cosine = np.nan_to_num(context.content_similarity(relation, source, target))
    signals = [cosine, np.sqrt(np.maximum(cosine, 0)), shared > 0, np.log1p(shared), np.sqrt(rare)]
    signals += [paths > 0, np.log1p(paths), np.sqrt(paths / room)]
    sided = [degrees == 0]
    for states in (context.components, context.content_histograms):
        own, near = (states[source], states[target]), (around_source @ states, around_target @ states)
        signals += [_cosines(*own), _cosines(*near)]
        sided.append(np.array([_cosines(own[0], near[1]), _cosines(near[0], own[1])]))
    for both in sided:
        signals.extend(np.sort(both, axis=0) if relation.symmetric else both)
    return np.column_stack(signals).astype(np.float32)
