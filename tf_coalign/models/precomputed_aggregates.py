"""The neighbourhood aggregates that `AggregateMLP` learns from. None of them has a trained weight."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from tf_coalign.graph.spec import GraphSpec
from tf_coalign.graph.view import GraphView
from tf_coalign.ops.sparse_adjacency import SparseAdjacency

HOPS = 4
MOST_EDGE_SETS = 24  # the largest ones are aggregated apart, besides all together
FEW_EDGE_SETS = 4  # each of so few gets a second hop, and the mean of the tabular features

type Pick = Callable[[tf.Tensor], tf.Tensor]  # keeps the rows that are wanted


class Means(NamedTuple):
    """Row-normalised matrices: of all edge sets together, and of some apart, with the hops that they get."""

    merged: SparseAdjacency
    apart: list[tuple[SparseAdjacency, tuple[int, ...]]]


def edge_sets_apart(spec: GraphSpec) -> list[tuple[int, tuple[int, ...]]]:
    """The numbers of the largest edge sets into labelled types, each with the hops over which it is read."""
    into = [i for i, way in enumerate(spec.edge_sets) if way.target_type in spec.labelled]
    kept = sorted(sorted(into, key=lambda i: -spec.edge_sets[i].count)[:MOST_EDGE_SETS])
    deep = [
        i for i in kept if len(kept) <= FEW_EDGE_SETS or spec.edge_sets[i].source_type not in spec.labelled
    ]
    return [(i, (1, 2) if i in deep else (1,)) for i in kept] if len(spec.edge_sets) > 1 else []


def mean_matrices(graph: GraphView) -> Means:
    """In the merged matrix, each of a node's relations counts alike, however many edges it has."""
    each = [edges.row_normalised() for edges in graph.edge_sets]
    merged = each[0].plus(each[1:]) if each else graph.adjacency
    merged = merged.row_normalised() if len(each) > 1 else merged
    return Means(merged, [(each[i], hops) for i, hops in edge_sets_apart(graph.spec)])


def feature_aggregates(
    graph: GraphView, means: Means, bins: tf.Tensor, ranks: tf.Tensor, pick: Pick
) -> list[tf.Tensor]:
    """Degrees, and the means, maxima and minima of the neighbours' tabular features.

    Args:
        bins, ranks: Those of `PiecewiseLinearBins`.
    """
    degree = tf.math.log1p(graph.adjacency.segment_sum())[:, None]
    signal = tf.concat([ranks, degree], axis=1)
    parts, sent = [pick(degree)], []
    for _ in range(HOPS):
        sent.append(graph.source_states(signal, "features"))
        signal = means.merged.pool(sent[-1])
        parts.append(pick(signal))
    extremes = graph.source_states(tf.concat([ranks, 1 - ranks, degree], axis=1), "extremes")
    parts += [
        pick(graph.adjacency.pool_max(extremes)),
        pick(means.merged.pool(graph.source_states(bins, "bins"))),
    ]
    for (number, _), (edges, hops) in zip(edge_sets_apart(graph.spec), means.apart, strict=True):
        parts.append(pick(tf.math.log1p(graph.edge_sets[number].segment_sum())[:, None]))
        parts += [pick(edges.pool(sent[hop - 1])) for hop in hops if len(means.apart) <= 2 * FEW_EDGE_SETS]
    return parts


def label_aggregates(
    graph: GraphView, means: Means, scores: tf.Tensor, labels: tf.Tensor, known: tf.Tensor, pick: Pick
) -> tuple[list[tf.Tensor], list[tf.Tensor]]:
    """Estimates of each node's label from its content and neighbours, and the shares of labels behind them.

    Args:
        scores: `[nodes, 3 * width]`: the linear models' terms for a node alone, for a node beside its
            neighbours, and for it as a neighbour.
        labels, known: `[nodes, width]` label inputs, and `[nodes, 1]`, one where there is a label.

    Returns:
        Estimates `[nodes, width]`, of which the first alone reads no edge; and shares `[nodes, 1]`.
    """
    alone, beside, as_neighbour = tf.split(scores, 3, axis=1)
    joint = beside + means.merged.pool(graph.source_states(as_neighbour, "scores"))
    width, estimates, shares = labels.shape[1], [pick(alone), pick(joint)], []
    sent: list[Any] = []
    signal = tf.concat([known * labels + (1 - known) * joint, labels, known], axis=1)

    def read(pooled: tf.Tensor, *, with_labels: bool) -> None:
        guessed, given, share = tf.split(pick(pooled), [width, width, 1], axis=1)
        estimates.extend([guessed, given / (share + 0.05)] if with_labels else [guessed])
        shares.append(share)

    for hop in range(HOPS):
        source = graph.source_states(signal, "labels")
        sent, signal = [*sent, source][:2], means.merged.pool(source)  # single edge sets read two hops
        read(signal, with_labels=hop < 3)
    for edges, hops in means.apart:
        for hop in hops:
            read(edges.pool(sent[hop - 1]), with_labels=len(means.apart) <= 2 * FEW_EDGE_SETS)
    return estimates, shares
