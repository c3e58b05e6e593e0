"""The plain verdict: what was read, what was repaired, and whether the edges helped."""

import math
from dataclasses import dataclass

from tf_coalign.audit.context import AuditContext, at_most
from tf_coalign.audit.labels import graph_features, own_features
from tf_coalign.audit.linear import ridge
from tf_coalign.io.summary import summary_rows
from tf_coalign.training.verdict import judge_edges, metric_name

PROBED_NODES = 3000
MOST_LINES = 40


@dataclass(frozen=True)
class Findings:
    """`edges` is empty where the run's own verdict says whether they helped."""

    edges: str
    data: list[tuple[str, str]]
    repairs: tuple[str, ...]


def probe(context: AuditContext, metric: str) -> tuple[float, float]:
    """The validation quality of a linear model on content alone, and of one that also reads the edges."""
    train, val = (at_most(PROBED_NODES, context.graph.nodes(split)) for split in ("train", "val"))
    task, targets = context.task, context.tables.labels.matrix
    known = task.histogram(targets[train])
    alone, linked = (
        task.validate(
            targets[val],
            features(context, val) @ ridge(features(context, train), known) @ task.bin_outputs,
            metric,
        ).quality
        for features in (own_features, graph_features)
    )
    return alone, linked


def _estimate(context: AuditContext) -> str:
    metric = context.task.choose_metric(context.run.metrics.get("metric"))
    alone, linked = probe(context, metric)
    nodes = math.ceil(
        context.task.effective_nodes(min(PROBED_NODES, len(context.graph.nodes("val"))), metric)
    )
    return (
        f"{judge_edges(linked - alone, nodes)}: a quick linear "
        f"model's validation {metric_name(metric)} is {linked:.3f} with them and {alone:.3f} without. "
        "For a proper measurement, run tf-coalign compare."
    )


def findings(context: AuditContext) -> Findings:
    tables = context.tables
    known = context.run.metrics.get("edge_gain") is not None or not context.adjacency.nnz
    return Findings(
        "" if known else _estimate(context), summary_rows(tables)[:MOST_LINES], tables.notes[:MOST_LINES]
    )
