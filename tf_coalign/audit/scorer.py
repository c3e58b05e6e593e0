"""Learns what one relation's edges look like, from the graph itself and without examples of faults."""

import numpy as np

from tf_coalign.audit.context import CHUNK, AuditContext, at_most
from tf_coalign.audit.linear import logistic_regression
from tf_coalign.audit.signals import pair_signals
from tf_coalign.io.tables import Relation
from tf_coalign.tasks.base import Array

EXAMPLES = 6000  # of each kind of pair

type Pairs = tuple[Array, Array]


class EdgeScorer:
    """The log odds that a pair is an edge of the relation and not an unlinked pair, from even prior odds.

        score = logistic regression on `pair_signals` + log(p_source . mixing . p_target)

    `p` is a node's predicted histogram: its classes, or the bins of its value. `mixing` says how much more
    often than by chance the relation joins each two bins, so an edge between unlike nodes is suspect only
    where such edges are rare. That term is added, not fitted: the predictions were shaped by the given edges,
    and a fit would learn that every given edge is right.

    Args:
        hard_negatives: Unlinked pairs to tell the edges from, besides random ones.
    """

    def __init__(
        self, context: AuditContext, relation: Relation, hard_negatives: Pairs | None = None
    ) -> None:
        self.context, self.relation = context, relation
        edges = _sample(context.ends(relation))
        others = [
            random_pairs(context, relation, EXAMPLES),
            *([_sample(hard_negatives)] if hard_negatives else []),
        ]
        source, target = np.hstack([edges, *others])
        real = np.arange(len(source)) < len(edges[0])
        self.fit = None
        if real.any() and not real.all():
            self.fit = logistic_regression(pair_signals(context, relation, source, target), real)
        joined = self._shares(edges[0]).T @ self._shares(edges[1])
        joined = joined + joined.T if relation.symmetric else joined
        by_chance = np.outer(joined.sum(axis=1), joined.sum(axis=0)) / max(joined.sum(), 1e-9)
        self.mixing = (joined + 1) / (by_chance + 1)

    def __call__(self, source: Array, target: Array) -> Array:
        scores = np.zeros(len(source))
        for start in range(0, len(source), CHUNK):
            part = slice(start, start + CHUNK)
            ratio = ((self._shares(source[part]) @ self.mixing) * self._shares(target[part])).sum(axis=1)
            scores[part] = np.log(np.where(ratio > 0, ratio, 1))  # zero where an end has no prediction
            if self.fit is not None:
                signals = pair_signals(self.context, self.relation, source[part], target[part])
                scores[part] += signals @ self.fit[0] + self.fit[1]
        return scores

    def _shares(self, nodes: Array) -> Array:
        histograms = self.context.histograms[nodes]
        return histograms / np.maximum(histograms.sum(axis=1, keepdims=True), 1e-9)


def random_pairs(context: AuditContext, relation: Relation, count: int) -> Pairs:
    """Up to `count` unlinked pairs of the relation's node types."""
    rng, spans = (
        np.random.default_rng(0),
        map(context.tables.span, (relation.source_type, relation.target_type)),
    )
    source, target = (rng.integers(span.start, span.stop, count) for span in spans)
    unlinked = (source != target) & ~context.linked(source, target)
    return source[unlinked], target[unlinked]


def _sample(pairs: Pairs) -> Pairs:
    kept = at_most(EXAMPLES, np.arange(len(pairs[0])))
    return pairs[0][kept], pairs[1][kept]
