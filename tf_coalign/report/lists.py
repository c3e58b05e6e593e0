"""The top of each audit list, with a snippet of the nodes' text."""

from typing import Any

import numpy as np
import pandas as pd

from tf_coalign.audit.context import AuditContext
from tf_coalign.audit.edges import ranked, score_candidates
from tf_coalign.audit.labels import doubted
from tf_coalign.io.columns.kinds import column_kind
from tf_coalign.tasks.base import Array

ROWS = 8
SAMPLED_EDGES = 10_000
SAMPLED_NODES = 1000  # whose missing edges are looked for
SAMPLED_LABELS = 5000


def per_relation(context: AuditContext, budget: int) -> int:
    """A budget shared among the relations. The models that read content train longer, and can afford more."""
    budget *= 3 if context.run.model.reads_content else 1
    return max(budget // max(len(context.tables.relations), 1), 1)


def _snippet(context: AuditContext, node_type: str, node: str) -> str:
    """The first text that the node has."""
    table = context.tables.nodes[node_type]
    columns = [column for column in table.columns.values() if column_kind(column.kind).free_text]
    row = np.argmax(table.ids == node)  # a scan is quicker than building the index's hash table
    return next(filter(None, (column.values.iloc[row] for column in columns)), "")


def _edge_rows(context: AuditContext, frame: pd.DataFrame) -> list[dict[str, Any]]:
    relations, rows = (
        {relation.key: relation for relation in context.tables.relations},
        frame.to_dict("records"),
    )
    for row in rows:
        relation = relations[row["relation"]]
        for end, node_type in [("source", relation.source_type), ("target", relation.target_type)]:
            row[f"{end}_text"] = _snippet(context, node_type, row[end])
            row[f"{end}_tag"] = row[f"{end}_{context.task.noun}"]
        row["relation"] = relation.name if len(relations) > 1 else ""
        row["content_similarity"] = None if np.isnan(row["content_similarity"]) else row["content_similarity"]
    return rows


def audit_lists(context: AuditContext, scored_edges: Array) -> dict[str, Any]:
    """The rows of `wrong`, `missing` and `labels`, and whether any of them came from a `sample`."""
    tables, nodes = context.tables, per_relation(context, SAMPLED_NODES)
    wrong = ranked(context, scored_edges, ROWS)
    labels = doubted(context, ROWS, SAMPLED_LABELS)
    labels = labels[labels["score"] > 0.5].to_dict("records")
    return {
        "wrong": _edge_rows(context, wrong),
        "missing": _edge_rows(context, ranked(context, score_candidates(context, nodes), ROWS)),
        "labels": [{**row, "text": _snippet(context, row["type"], row["id"])} for row in labels],
        "sample": len(scored_edges) < sum(len(relation.source) for relation in tables.relations)
        or any(len(tables.nodes[relation.source_type]) > nodes for relation in tables.relations)
        or len(context.graph.nodes("train")) > SAMPLED_LABELS,
    }
