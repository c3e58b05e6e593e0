"""The edges that are likely wrong, and those that are likely missing."""

import numpy as np
import pandas as pd
from scipy.special import expit

from tf_coalign.audit.candidates import candidate_pairs
from tf_coalign.audit.context import AuditContext, at_most
from tf_coalign.audit.linear import one_thread
from tf_coalign.audit.scorer import EdgeScorer
from tf_coalign.tasks.base import Array

SCORED = np.dtype([("relation", np.int32), ("source", np.int64), ("target", np.int64), ("odds", float)])


def _scored(number: int, source: Array, target: Array, odds: Array) -> Array:
    return np.rec.fromarrays([np.full(len(source), number), source, target, odds], dtype=SCORED)


@one_thread
def score_edges(context: AuditContext, sample: int | None = None) -> Array:
    """Every edge, or a sample of each relation's, with the log odds that it is wrong."""
    found = [np.zeros(0, SCORED)]
    for number, relation in enumerate(context.tables.relations):
        kept = at_most(sample, np.arange(len(relation.source)))
        source, target = (end[kept] for end in context.ends(relation))
        found.append(_scored(number, source, target, -EdgeScorer(context, relation)(source, target)))
    return np.concatenate(found)


@one_thread
def score_candidates(context: AuditContext, sample: int | None = None) -> Array:
    """The candidates of every node, or of a sample of nodes, with the log odds that each is an edge."""
    found = [np.zeros(0, SCORED)]
    for number, relation in enumerate(context.tables.relations):
        if len(relation.source):
            span = context.tables.span(relation.source_type)
            pairs = candidate_pairs(context, relation, at_most(sample, np.arange(span.start, span.stop)))
            found.append(_scored(number, *pairs, EdgeScorer(context, relation, pairs)(*pairs)))
    return np.concatenate(found)


def ranked(context: AuditContext, scored: Array, top: int | None) -> pd.DataFrame:
    """The highest of scored pairs by the user's ids, with their evidence."""
    rows = scored[np.argsort(-scored["odds"], kind="stable")[:top]]
    source, target, relations = rows["source"], rows["target"], context.tables.relations
    similarity = np.zeros(len(rows), np.float32)
    for number, relation in enumerate(relations):
        own = rows["relation"] == number
        similarity[own] = context.content_similarity(relation, source[own], target[own])
    return pd.DataFrame(
        {
            "source": context.ids[source],
            "target": context.ids[target],
            "score": expit(rows["odds"]),
            "relation": pd.Index([relation.key for relation in relations], dtype=str)[rows["relation"]],
            "content_similarity": similarity,
            f"source_{context.task.noun}": context.predicted(source),
            f"target_{context.task.noun}": context.predicted(target),
            "shared_neighbours": context.shared_neighbours(source, target)[0],
        }
    )
