"""The unlinked pairs that are worth scoring: a few for each node, so never all pairs."""

import numpy as np
import scipy.sparse as sp
from sparse_dot_topn import sp_matmul_topn

from tf_coalign.audit.context import AuditContext
from tf_coalign.graph.batches.subgraph import entry_rows
from tf_coalign.graph.content_knn.knn import top_per_row
from tf_coalign.io.tables import Relation
from tf_coalign.tasks.base import Array

WALK_ENDS = 24  # the likeliest ends of the walks from a node that are kept, for each length
MOST_PAIRS = 3_000_000  # a large graph keeps only each node's strongest walks
BLOCK = 20_000  # nodes at a time


def _step(walks: sp.csr_array, steps: sp.csr_array) -> sp.csr_array:
    return sp.csr_array(sp_matmul_topn(sp.csr_matrix(walks), sp.csr_matrix(steps), WALK_ENDS))


def candidate_pairs(context: AuditContext, relation: Relation, sources: Array) -> tuple[Array, Array]:
    """Pairs from these nodes to the ends of short walks, over edges and nearest neighbours by content."""
    damping = sp.diags_array(np.maximum(context.degree, 1).astype(np.float32) ** -0.5)
    steps = sp.csr_array(damping @ context.sampled_adjacency @ damping + 0.2 * context.knn_adjacency)
    span, keys = context.tables.span(relation.target_type), [np.zeros(0, np.int64)]
    last, each = steps[:, span], max(1, MOST_PAIRS // len(sources))
    for start in range(0, len(sources), BLOCK):
        block = sources[start : start + BLOCK]
        first = steps[block]
        found = last[block] + _step(first, last) + _step(_step(first, steps), last)
        source, target = block[entry_rows(found)], found.indices + np.int64(span.start)
        found.data *= (source != target) & ~context.linked(source, target)
        found.eliminate_zeros()
        found = top_per_row(found, each)
        source, target = block[entry_rows(found)], found.indices + np.int64(span.start)
        if relation.symmetric:
            source, target = np.minimum(source, target), np.maximum(source, target)
        keys.append(source * context.count + target)
    return np.divmod(np.unique(np.concatenate(keys)), context.count)
