"""The plain verdict: what was read, what was repaired, and whether the edges helped."""

from dataclasses import dataclass

import numpy as np

from tf_coalign.audit.context import AuditContext, at_most
from tf_coalign.audit.labels import graph_features, own_features
from tf_coalign.audit.linear import ridge
from tf_coalign.io.summary import summary_rows
from tf_coalign.training.verdict import judge_edges

PROBED_NODES = 3000
MOST_LINES = 40


@dataclass(frozen=True)
class Findings:
    """`edges` is empty where the run's own verdict says whether they helped."""

    edges: str
    data: list[tuple[str, str]]
    repairs: tuple[str, ...]


def probe(context: AuditContext) -> tuple[float, float]:
    """The validation quality of a linear model on content alone, and of one that also reads the edges."""
    train, val = (at_most(PROBED_NODES, context.graph.nodes(split)) for split in ("train", "val"))
    known = context.tables.labels.dense(train).astype(np.float32)
    truth = context.tables.labels.matrix[val]
    alone, linked = (
        context.graph.spec.task.quality(
            truth,
            features(context, val) @ ridge(features(context, train), known),
            context.graph.spec.task.metrics[0],
        )
        for features in (own_features, graph_features)
    )
    return alone, linked


def _estimate(context: AuditContext) -> str:
    alone, linked = probe(context)
    nodes = min(PROBED_NODES, len(context.graph.nodes("val")))
    return (
        f"{judge_edges(linked - alone, nodes)}: a quick "
        f"linear model scores {linked:.1%} on validation with them and {alone:.1%} without. "
        "For a proper measurement, run tf-coalign compare."
    )


def findings(context: AuditContext) -> Findings:
    tables = context.tables
    known = context.run.metrics["edge_gain"] is not None or not context.links.nnz
    return Findings(
        "" if known else _estimate(context), summary_rows(tables)[:MOST_LINES], tables.notes[:MOST_LINES]
    )
