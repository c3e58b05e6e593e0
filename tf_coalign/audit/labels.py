"""The training labels that the rest of the data speaks against."""

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from tf_coalign.audit.context import Array, AuditContext, at_most
from tf_coalign.audit.linear import left_out, one_thread
from tf_coalign.tasks.classes.base import join_labels

MODEL_SHARE = 0.25  # small, since a model that has few labels learns each by heart


def own_features(context: AuditContext, nodes: Array) -> Array:
    """What a linear model reads of the nodes themselves."""
    return np.c_[np.ones(len(nodes), np.float32), context.topics[nodes]]


def graph_features(context: AuditContext, nodes: Array) -> Array:
    """Those, with the topics one and two edges away, and the training labels of the neighbours."""
    first, train = context.few_links[nodes], context.graph.nodes("train")
    reached = np.unique(first.indices)
    far = first[:, reached] @ (context.few_links[reached] @ context.topics)
    votes = first[:, train] @ sp.csr_array(context.tables.labels.matrix[train], dtype=np.float32)
    around = [first @ context.topics, far, votes.toarray()[:, : len(context.graph.spec.classes)]]
    return np.hstack([own_features(context, nodes), *map(normalize, around)])


@one_thread
def doubted(context: AuditContext, top: int | None, sample: int | None = None) -> pd.DataFrame:
    """Training nodes, ranked. Each is judged by the model, and by a linear one that never saw its label."""
    nodes, spec = at_most(sample, context.graph.nodes("train")), context.graph.spec
    given, beliefs = context.tables.labels.dense(nodes), context.beliefs[nodes]
    second_opinion = np.clip(left_out(graph_features(context, nodes), given.astype(np.float32)), 0, 1)
    opinion = MODEL_SHARE * beliefs + (1 - MODEL_SHARE) * second_opinion
    if not spec.task.exclusive:
        score, suggested = np.abs(opinion - given).max(axis=1), opinion > 0.5
    else:
        score = (1 + np.where(given, 0, opinion).max(axis=1) - (opinion * given).sum(axis=1)) / 2
        suggested = np.eye(len(spec.classes), dtype=bool)[opinion.argmax(axis=1)]
    rows = np.argsort(-score, kind="stable")[:top]
    label, probability = join_labels(spec.classes, given[rows], beliefs[rows])
    return pd.DataFrame(
        {
            "id": context.ids[nodes[rows]],
            "label": label,
            "score": score[rows],
            "suggested": join_labels(spec.classes, suggested[rows], opinion[rows])[0],
            "predicted": context.predicted(nodes[rows]),
            "label_probability": probability,
            "type": context.types(nodes[rows]),
        }
    )
