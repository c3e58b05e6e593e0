"""The training labels that the rest of the data speaks against."""

import numpy as np
import pandas as pd

from tf_coalign.audit.context import AuditContext, at_most
from tf_coalign.audit.linear import leave_one_out, one_thread, unit_length
from tf_coalign.models.aggregate_mlp import AggregateMLP
from tf_coalign.models.residual import ResidualGNN
from tf_coalign.tasks.base import Array

MODEL_SHARE = 0.25  # small, since a model that has few labels learns each by heart
READ_OWN_LABEL = (AggregateMLP, ResidualGNN)  # a training node's label is an input of its own prediction


def own_features(context: AuditContext, nodes: Array) -> Array:
    """What a linear model reads of the nodes themselves."""
    return np.c_[np.ones(len(nodes), np.float32), context.components[nodes]]


def graph_features(context: AuditContext, nodes: Array) -> Array:
    """`own_features`, the content one and two hops away, and the training labels of the neighbours."""
    first, train = context.sampled_adjacency[nodes], context.graph.nodes("train")
    reached = np.unique(first.indices)
    far = first[:, reached] @ (context.sampled_adjacency[reached] @ context.components)
    voters = np.intersect1d(reached, train, assume_unique=True)
    votes = first[:, voters] @ context.task.histogram(context.tables.labels.matrix[voters])
    around = [first @ context.components, far, votes]
    return np.hstack([own_features(context, nodes), *map(unit_length, around)])


@one_thread
def doubted(context: AuditContext, top: int | None, sample: int | None = None) -> pd.DataFrame:
    """Training nodes, the most doubtful first.

    Each is judged by a linear model that never saw its label, and by the run's model unless that reads it.
    """
    nodes = at_most(sample, context.graph.nodes("train"))
    targets = context.tables.labels.matrix[nodes]
    linear = leave_one_out(graph_features(context, nodes), context.task.histogram(targets))
    reads_label = any(isinstance(member, READ_OWN_LABEL) for member in context.members)
    modelled = linear if reads_label else context.histograms[nodes]
    estimate = MODEL_SHARE * modelled + (1 - MODEL_SHARE) * linear
    frame = pd.DataFrame({"id": context.ids[nodes], **context.task.doubts(targets, estimate, modelled)})
    frame = frame.sort_values("score", ascending=False, kind="stable")[:top]
    nodes = nodes[frame.index]
    frame.insert(4, "predicted", context.predicted(nodes))
    return frame.assign(type=context.types(nodes)).reset_index(drop=True)
